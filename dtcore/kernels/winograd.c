/* Winograd's F(4, 3) convolution (Lavin and Gray 2016, arXiv 1509.09308), in float32.
 *
 * An image is cut into tiles of 4x4 pixels, and a string into tiles of 4. A tile and its border are
 * transformed to 6x6 points (or 6), where the convolution is one matrix product for each point:
 * a quarter (or half) of the multiplications. A block of tiles goes through all of that while it
 * is in the cache. A tile's result depends on neither its block nor the number of threads.
 *
 * Arrays are [batch, height, width, channels], with a multiple of LANES channels.
 * winograd.py compiles this file, and defines DIMENSIONS, LANES, P and Q.
 */
#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define EACH(index, count) _Pragma("GCC unroll 6") for (int index = 0; index < (count); index++)
#define TALL(side) (DIMENSIONS == 2 ? (side) : 1)
#define POINTS (TALL(6) * 6)
#define GAP 16 /* Between rows, so that they do not all fall in one set of the cache. */

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int Mask __attribute__((vector_size(4 * LANES)));
typedef Vector Patch[6][6];
typedef struct { long height, width, down, across; } Grid; /* In pixels, then in tiles. */
typedef struct { float *data; long channels, row, point; } Block; /* [point, tile, channel] */
typedef void Transform(const Vector *in, Vector *out, int stride);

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

/* Where each pixel of a tile starts, or -1 outside the image. A side of 6 includes the border. */
INLINE void locate(Grid grid, long tile, int side, long channels, long at[6][6]) {
    long border = (side - 4) / 2, band = tile / grid.across, example = band / grid.down;
    long top = DIMENSIONS == 2 ? band % grid.down * 4 - border : 0;
    long left = tile % grid.across * 4 - border;
    long corner = (example * grid.height + top) * grid.width + left;
    EACH(y, TALL(side)) EACH(x, side) {
        int inside = (size_t)(top + y) < (size_t)grid.height &&
                     (size_t)(left + x) < (size_t)grid.width;
        at[y][x] = inside ? (corner + y * grid.width + x) * channels : -1;
    }
}

INLINE void read_tile(Transform *transform, int side, const float *image, Grid grid, long tile,
                      Block block, long row) {
    long at[6][6];
    locate(grid, tile, side, block.channels, at);
    for (long c = 0; c < block.channels; c += LANES) {
        Patch pixels, points;
        float *to = block.data + row * block.row + c;
        EACH(y, TALL(side)) EACH(x, side)
            pixels[y][x] = at[y][x] < 0 ? (Vector){0} : *(Vector *)(image + at[y][x] + c);
        along_each_axis(transform, pixels, side, points, 6);
        EACH(y, TALL(6)) EACH(x, 6) *(Vector *)(to + (6 * y + x) * block.point) = points[y][x];
    }
}

INLINE void write_tile(float *image, const float *added, int relu, Grid grid, long tile,
                       Block block, long row) {
    long at[6][6];
    locate(grid, tile, 4, block.channels, at);
    for (long c = 0; c < block.channels; c += LANES) {
        Patch pixels, points;
        const float *from = block.data + row * block.row + c;
        EACH(y, TALL(6)) EACH(x, 6) points[y][x] = *(Vector *)(from + (6 * y + x) * block.point);
        along_each_axis(points_to_output, points, 6, pixels, 4);
        EACH(y, TALL(4)) EACH(x, 4) if (at[y][x] >= 0) {
            Vector value = pixels[y][x];
            if (added) value += *(Vector *)(added + at[y][x] + c);
            if (relu) value = (Vector)((Mask)value & ~(value < 0)); /* NaN stays NaN. */
            *(Vector *)(image + at[y][x] + c) = value;
        }
    }
}

/* out = a b, or out += a b. Entry (i, d) of a is a[i * a_row + d * a_column]. */
typedef struct {
    const float *a, *b;
    float *out;
    long rows, depth, columns, a_row, a_column, b_row, out_row;
    int accumulates;
} Product;

/* A few columns of the product, four rows at a time, with all the sums in registers. */
INLINE void multiply_strip(Product p, long column, int vectors) {
    const float *b = p.b + column;
    Vector copy[p.b_row > 128 ? p.depth * vectors : 1];
    if (p.b_row > 128) { /* Rows so far apart would evict each other. */
        for (long d = 0; d < p.depth; d++) EACH(j, vectors) {
            __builtin_prefetch(b + d * p.b_row + (vectors + j) * LANES, 0, 2);
            copy[d * vectors + j] = ((Vector *)(b + d * p.b_row))[j];
        }
        b = (float *)copy, p.b_row = vectors * LANES;
    }
    for (long row = 0; row < p.rows; row += 4) {
        const float *a = p.a + row * p.a_row;
        float *out = p.out + row * p.out_row + column;
        Vector sums[4][3];
        EACH(i, 4) EACH(j, vectors) sums[i][j] = (Vector){0};
        for (long d = 0; d < p.depth; d++) {
            Vector line[3];
            EACH(j, vectors) {
                line[j] = ((Vector *)(b + d * p.b_row))[j];
                __asm__("" : "+v"(line[j])); /* In a register: GCC would load it for each use. */
            }
            EACH(i, 4) EACH(j, vectors) sums[i][j] += a[i * p.a_row + d * p.a_column] * line[j];
        }
        EACH(i, 4) EACH(j, vectors) {
            Vector *to = (Vector *)(out + i * p.out_row) + j;
            if (p.accumulates) sums[i][j] += *to;
            *to = sums[i][j];
        }
    }
}

INLINE void multiply(Product p) {
    for (long column = 0, left; (left = (p.columns - column) / LANES);) {
        if (left == 1) multiply_strip(p, column, 1), column += LANES;
        else if (left == 2 || left == 4) multiply_strip(p, column, 2), column += 2 * LANES;
        else multiply_strip(p, column, 3), column += 3 * LANES;
    }
}

static Block new_block(long tiles, long channels) {
    long row = channels > 128 ? channels + GAP : channels, point = tiles * row + GAP;
    size_t bytes = (POINTS * point * sizeof(float) + 63) / 64 * 64;
    return (Block){aligned_alloc(64, bytes), channels, row, point};
}

/* out = image convolved with kernel, plus added, through a ReLU. The last two are optional.
 *
 * kernel is already transformed: [POINTS, channels_in, channels_out]. Given a partner of out's
 * shape, it also adds to kernel_gradient the gradient of sum(convolution * partner).
 * Returns 0 if there is no memory.
 */
int convolve(const float *image, const float *kernel, const float *added, float *out,
             const float *partner, float *kernel_gradient, long relu, long batch, long height,
             long width, long channels_in, long channels_out, long threads) {
    Grid grid = {height, width, (height + 3) / 4, (width + 3) / 4};
    long tiles = batch * grid.down * grid.across, size = channels_in * channels_out;
    /* A narrow block should fit the cache. A wide one must repay reading the kernel from memory. */
    long most = channels_in * POINTS > 2304 ? 96 : DIMENSIONS == 2 ? 24 : 48;
    Block in = new_block(most, channels_in), result = new_block(most, channels_out);
    int has_memory = in.data && result.data;

#pragma omp parallel num_threads(threads) if (threads > 1)
    for (long first = 0; has_memory && first < tiles; first += most) {
        long count = tiles - first < most ? tiles - first : most, rows = (count + 3) / 4 * 4;
#pragma omp for
        for (long row = 0; row < rows; row++) { /* Spare rows repeat the first tile. */
            long tile = first + (row < count ? row : 0);
            read_tile(input_to_points, 6, image, grid, tile, in, row);
            if (partner) read_tile(output_to_points, 4, partner, grid, tile, result, row);
        }
#pragma omp for
        for (long point = 0; point < POINTS; point++) {
            float *ins = in.data + point * in.point, *results = result.data + point * result.point;
            if (partner)
                multiply((Product){
                    .a = ins, .a_row = 1, .a_column = in.row, .b = results, .b_row = result.row,
                    .out = kernel_gradient + point * size, .out_row = channels_out,
                    .rows = channels_in, .depth = count, .columns = channels_out, .accumulates = 1,
                });
            multiply((Product){
                .a = ins, .a_row = in.row, .a_column = 1, .b = kernel + point * size,
                .b_row = channels_out, .out = results, .out_row = result.row,
                .rows = rows, .depth = channels_in, .columns = channels_out,
            });
        }
#pragma omp for
        for (long row = 0; row < count; row++)
            write_tile(out, added, relu, grid, first + row, result, row);
    }
    free(in.data), free(result.data);
    return has_memory;
}
