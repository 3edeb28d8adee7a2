/* Winograd's F(4, 3) convolution (Lavin and Gray 2016, arXiv 1509.09308), in float32.
 *
 * An image is cut into tiles of 4x4 pixels, and a string into tiles of 4. A tile and its border are
 * transformed to 6x6 points (or 6), where the convolution is one matrix product for each point:
 * a quarter (or half) of the multiplications. A block of tiles goes through all of that while it
 * is in the cache. A tile's result depends on neither its block nor the number of threads.
 *
 * Images are [batch, height, width, channels]. Everything else holds its channels in whole vectors.
 * winograd.py compiles this file, and defines DIMENSIONS, LANES, P and Q.
 */
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))
#define EACH(index, count) _Pragma("GCC unroll 8") for (int index = 0; index < (count); index++)
#define TALL(side) (DIMENSIONS == 2 ? (side) : 1)
#define POINTS (TALL(6) * 6)
#define ROWS (LANES / 2) /* Of a product, at a time: three vectors of each fill the registers. */
#define WHOLE (LANES == 8 ? 12 : 8) /* A multiple of the rows that any product takes. */
#define VECTORS(channels) (((channels) + LANES - 1) / LANES)
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int Mask __attribute__((vector_size(4 * LANES)));
typedef Vector Patch[6][6];
typedef void Transform(const Vector *in, Vector *out, int stride);

/* The last vector of a pixel may have fewer channels than lanes. */
#if LANES == 16
#define LOAD_SOME(from, n) __builtin_ia32_loadups512_mask(from, (Vector){0}, (1 << (n)) - 1)
#define STORE_SOME(to, value, n) __builtin_ia32_storeups512_mask(to, value, (1 << (n)) - 1)
#else
#define FIRST(n) ((Mask){0, 1, 2, 3, 4, 5, 6, 7} < (int)(n))
#define LOAD_SOME(from, n) __builtin_ia32_maskloadps256((const void *)(from), FIRST(n))
#define STORE_SOME(to, value, n) __builtin_ia32_maskstoreps256((void *)(to), FIRST(n), value)
#endif
#define LOAD(from, n) ((n) == LANES ? *(const Vector *)(from) : (Vector)LOAD_SOME(from, n))

/* The paper's B', A' and A, along one axis, for the points 0, P, -P, Q, -Q and infinity. */

INLINE void input_to_points(const Vector *d, Vector *out, int s) {
    Vector p_even = d[4 * s] - Q * Q * d[2 * s], p_odd = d[3 * s] - Q * Q * d[s];
    Vector q_even = d[4 * s] - P * P * d[2 * s], q_odd = d[3 * s] - P * P * d[s];
    out[0] = P * P * Q * Q * d[0] + (p_even - P * P * d[2 * s]);
    out[s] = p_even + P * p_odd;
    out[2 * s] = p_even - P * p_odd;
    out[3 * s] = q_even + Q * q_odd;
    out[4 * s] = q_even - Q * q_odd;
    out[5 * s] = d[5 * s] - Q * Q * d[3 * s] - P * P * p_odd;
}

INLINE void points_to_output(const Vector *m, Vector *out, int s) {
    Vector p_even = m[s] + m[2 * s], p_odd = m[s] - m[2 * s];
    Vector q_even = m[3 * s] + m[4 * s], q_odd = m[3 * s] - m[4 * s];
    out[0] = m[0] + p_even + q_even;
    out[s] = P * p_odd + Q * q_odd;
    out[2 * s] = P * P * p_even + Q * Q * q_even;
    out[3 * s] = m[5 * s] + P * P * P * p_odd + Q * Q * Q * q_odd;
}

INLINE void output_to_points(const Vector *y, Vector *out, int s) {
    Vector p_even = y[0] + P * P * y[2 * s], p_odd = y[s] + P * P * y[3 * s];
    Vector q_even = y[0] + Q * Q * y[2 * s], q_odd = y[s] + Q * Q * y[3 * s];
    out[0] = y[0];
    out[s] = p_even + P * p_odd;
    out[2 * s] = p_even - P * p_odd;
    out[3 * s] = q_even + Q * q_odd;
    out[4 * s] = q_even - Q * q_odd;
    out[5 * s] = y[3 * s];
}

INLINE void along_each_axis(Transform *transform, Patch in, int side_in, Patch out, int side_out) {
    Patch half;
    EACH(y, TALL(side_in)) transform(in[y], DIMENSIONS == 2 ? half[y] : out[y], 1);
    if (DIMENSIONS == 2) EACH(x, side_out) transform((Vector *)half + x, (Vector *)out + x, 6);
}

/* out = image convolved with kernel, plus added, through a ReLU. The last two are optional.
 *
 * kernel is already transformed: [POINTS, VECTORS(outputs), inputs, LANES]. Given a partner of
 * out's shape, this is a backward pass: it adds to `gradient` that of sum(convolution * partner),
 * and the ReLU is the partner's, so it clears out wherever the partner is not positive.
 */
typedef struct {
    const float *image, *added, *partner;
    float *out;
    const Vector *kernel;
    Vector *gradient;
    long relu, batch, height, width, inputs, outputs, threads;
} Convolution;

typedef struct { long top, left, corner; } Tile; /* corner counts the pixels before it. */
typedef struct { Vector *data; long point, vector; } Block; /* [point, vector, tile] */

INLINE int inside(long at, long size) { return (size_t)at < (size_t)size; }

/* n channels of a tile, from c on. A side of 6 includes the border. */
INLINE void read_vector(Transform *transform, int side, const Convolution *job, const float *image,
                        long channels, Tile tile, long c, long n, Vector *to, long point) {
    long border = (side - 4) / 2, above = DIMENSIONS == 2 ? border : 0, width = job->width;
    const float *row = image + (tile.corner - above * width - border) * channels + c;
    Patch pixels, points;
    EACH(y, TALL(side)) {
        int is_inside = DIMENSIONS == 1 || inside(tile.top + y - above, job->height);
        EACH(x, side) pixels[y][x] = is_inside && inside(tile.left + x - border, width)
                                         ? LOAD(row + x * channels, n) : (Vector){0};
        row += width * channels;
    }
    along_each_axis(transform, pixels, side, points, 6);
    EACH(x, 6) EACH(y, TALL(6)) to[(6 * y + x) * point] = points[y][x];
}

INLINE void read_tile(Transform *transform, int side, const Convolution *job, const float *image,
                      long channels, Tile tile, Block block, long row) {
    Vector *to = block.data + row;
    long c = 0;
    for (; c + LANES <= channels; c += LANES, to += block.vector)
        read_vector(transform, side, job, image, channels, tile, c, LANES, to, block.point);
    long left = channels % LANES;
    if (left) read_vector(transform, side, job, image, channels, tile, c, left, to, block.point);
}

INLINE void write_vector(const Convolution *job, Tile tile, long c, long n, const Vector *from,
                         long point) {
    Patch pixels, points;
    EACH(y, TALL(6)) EACH(x, 6) points[y][x] = from[(6 * y + x) * point];
    along_each_axis(points_to_output, points, 6, pixels, 4);
    EACH(y, TALL(4)) if (DIMENSIONS == 1 || tile.top + y < job->height)
        EACH(x, 4) if (tile.left + x < job->width) {
            long at = (tile.corner + y * job->width + x) * job->outputs + c;
            Vector value = pixels[y][x];
            if (job->added) value += LOAD(job->added + at, n);
            if (job->relu) { /* NaN stays NaN. */
                Vector sign = job->partner ? LOAD(job->partner + at, n) : value;
                value = (Vector)((Mask)value & ~(sign <= 0));
            }
            if (n == LANES) *(Vector *)(job->out + at) = value;
            else STORE_SOME(job->out + at, value, n);
        }
}

INLINE void write_tile(const Convolution *job, Tile tile, Block block, long row) {
    const Vector *from = block.data + row;
    long c = 0;
    for (; c + LANES <= job->outputs; c += LANES, from += block.vector)
        write_vector(job, tile, c, LANES, from, block.point);
    if (c < job->outputs) write_vector(job, tile, c, job->outputs % LANES, from, block.point);
}

/* Ask for a tile's pixels ahead of their use. An address outside the image does no harm. */
INLINE void fetch(const Convolution *job, const float *image, long channels, long corner) {
    if (image) EACH(y, TALL(4)) for (long c = 0; c < 4 * channels; c += 16)
        __builtin_prefetch(image + (corner + y * job->width) * channels + c, 0, 2);
}

/* sums += the outer product of a few numbers and a few vectors, all in registers.
 * It is assembly because GCC moves the sums about, and loads a vector again for each use. */
INLINE void add_product(Vector sums[8][3], const float *numbers, long apart, int rows,
                        const Vector *b, long b_apart, int vectors) {
    Vector line[3];
    EACH(j, vectors) line[j] = b[j * b_apart];
    EACH(i, rows) EACH(j, vectors) {
#if LANES == 16 /* Fewer instructions, but more loads. */
        if (vectors == 1 || (vectors == 2 && i % 4)) {
            __asm__("vfmadd231ps %1%{1to16%}, %2, %0"
                    : "+v"(sums[i][j]) : "m"(numbers[i * apart]), "v"(line[j]));
            continue;
        }
#endif
        __asm__("vfmadd231ps %1, %2, %0"
                : "+v"(sums[i][j]) : "v"(numbers[i * apart] - (Vector){0}), "v"(line[j]));
    }
}

/* A few vectors of the result at one point: the tiles times the kernel. */
INLINE void multiply(Block in, const Vector *kernel, Vector *out, long tiles, long inputs,
                     int vectors) {
    const int rows = LANES == 8 && vectors < 3 ? 6 : ROWS;
    const Vector *next = kernel + vectors * inputs; /* Each pass fetches a part of what follows. */
    for (long row = 0; row < tiles; row += rows) {
        Vector sums[8][3];
        EACH(i, rows) EACH(j, vectors) sums[i][j] = (Vector){0};
        const float *a = (float *)(in.data + row);
        long c = 0;
        for (; c + 8 <= inputs; c += 8, a += c % LANES ? 8 : (in.vector - 1) * LANES + 8)
            EACH(d, 8) {
                if (LANES == 16 || d % 2) __builtin_prefetch(next + c + d);
                add_product(sums, a + d, LANES, rows, kernel + c + d, inputs, vectors);
            }
        for (; c < inputs; c++) add_product(sums, a++, LANES, rows, kernel + c, inputs, vectors);
        if (row < (vectors - 1) * rows) next += inputs;
        EACH(j, vectors) EACH(i, rows) out[j * in.vector + row + i] = sums[i][j];
    }
}

/* A few vectors of the kernel's gradient at one point: a sum over the tiles. */
INLINE void correlate(Block in, const Vector *partner, Vector *gradient, long tiles, long inputs,
                      int vectors) {
    for (long c = 0; c < inputs; c += ROWS) {
        const float *a = (float *)(in.data + c / LANES * in.vector) + c % LANES;
        Vector sums[8][3];
        EACH(i, ROWS) EACH(j, vectors) {
            sums[i][j] = (Vector){0};
            __builtin_prefetch(gradient + j * inputs + c + i);
        }
#pragma GCC unroll 4
        for (long row = 0; row < tiles; row++)
            add_product(sums, a + row * LANES, 1, ROWS, partner + row, in.vector, vectors);
        EACH(i, ROWS) if (c + i < inputs)
            EACH(j, vectors) gradient[j * inputs + c + i] += sums[i][j];
    }
}

__attribute__((noinline)) static void at_point(const Convolution *job, long point, Block in,
                                               Vector *out, long tiles) {
    long inputs = job->inputs, all = VECTORS(job->outputs);
    in.data += point * in.point;
    for (long first = 0, vectors; first < all; first += vectors) {
        long at = (point * all + first) * inputs;
        Vector *own = out + first * in.vector;
        vectors = all - first == 4 ? 2 : LEAST(3, all - first);
        EACH(less, 3) if (vectors == 3 - less) {
            if (job->partner) correlate(in, own, job->gradient + at, tiles, inputs, 3 - less);
            multiply(in, job->kernel + at, own, tiles, inputs, 3 - less);
        }
    }
}

/* Returns 0 if there is no memory. */
int convolve(const Convolution *given) {
    const Convolution job = *given;
    long tiles = job.batch * ((job.height + 3) / 4) * ((job.width + 3) / 4);
    long vectors = VECTORS(job.inputs > job.outputs ? job.inputs : job.outputs);
    /* A narrow block should fit the cache. A wide one must repay reading the kernel from memory. */
    long most = job.inputs * POINTS > 2304 ? 96 : DIMENSIONS == 2 ? 24 : 48;
    long point = vectors * most + 1; /* Odd, so that the points fall in all sets of the cache. */
    /* Alone, a point's result can take the place of the point before, which is still in cache. */
    long ahead = job.partner || job.threads > 1 ? POINTS : 1;
    Vector *room = aligned_alloc(64, (ahead + POINTS + 1) * point * sizeof(Vector) / 64 * 64);
    if (!room) return 0;
    int is_large = DIMENSIONS == 2 && job.height * job.width * vectors * LANES > 1 << 17;
    Block result = {room, point, most}, in = {room + ahead * point, point, most};

#pragma omp parallel num_threads(job.threads) if (job.threads > 1)
    {
        unsigned mode = __builtin_ia32_stmxcsr();
        __builtin_ia32_ldmxcsr(mode | 0x8040); /* Numbers under 1e-38 are slow, so count as 0. */
        Tile placed[96], next = {0};
        for (long first = 0, band = 0; first < tiles; first += most) {
            long count = LEAST(most, tiles - first), rows = (count + WHOLE - 1) / WHOLE * WHOLE;
            for (long row = 0; row < count; row++) {
                placed[row] = next, next.left += 4;
                if (next.left >= job.width) {
                    band += LEAST(4, job.height - next.top);
                    next.left = 0, next.top = next.top + 4 < job.height ? next.top + 4 : 0;
                }
                next.corner = band * job.width + next.left;
            }
#pragma omp for
            for (long row = 0; row < rows; row++) { /* Spare rows repeat the first tile. */
                Tile tile = placed[row < count ? row : 0];
                read_tile(input_to_points, 6, &job, job.image, job.inputs, tile, in, row);
                if (job.partner)
                    read_tile(output_to_points, 4, &job, job.partner, job.outputs, tile, result,
                              row);
            }
#pragma omp for
            for (long at = 0; at < POINTS; at++) {
                /* The rows of a large grid lie too far apart for the CPU to guess the next. */
                long row = at * count / POINTS, end = is_large ? (at + 1) * count / POINTS : 0;
                for (long on = next.corner - placed[0].corner + job.width; row < end; row++) {
                    fetch(&job, job.added, job.outputs, placed[row].corner);
                    fetch(&job, job.out, job.outputs, placed[row].corner);
                    fetch(&job, job.image, job.inputs, placed[row].corner + on);
                }
                at_point(&job, at, in, room + at * point, count);
            }
#pragma omp for
            for (long row = 0; row < count; row++) write_tile(&job, placed[row], result, row);
        }
        __builtin_ia32_ldmxcsr(mode);
    }
    free(room);
    return 1;
}
