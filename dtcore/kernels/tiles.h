/* Taking a tile's pixels to Winograd's points, and back. Points hold channels in whole vectors. */
#include "convolution.h"

#define INLINE static inline __attribute__((always_inline))
#define NO_INLINE static __attribute__((noinline)) /* So that a function has all the registers. */
#define EACH(index, count) _Pragma("GCC unroll 8") for (int index = 0; index < (count); index++)
#define KEEP(address) __asm__("" : "+r"(address)) /* Stops GCC from precomputing addresses. */
#define POINTS (TALL(6) * 6)
#define VECTORS(channels) (((channels) + LANES - 1) / LANES)

#include <immintrin.h>

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int Mask __attribute__((vector_size(4 * LANES)));
typedef void Transform(const Vector *in, Vector *out, int stride);
typedef struct { Vector *data; long point, vector; } Block; /* [point, vector, tile] */

/* The last vector of a pixel may use only some lanes, and one outside the image uses none. */
#if LANES == 16
typedef unsigned short Lanes;
#define FIRST(n) ((Lanes)((1 << (n)) - 1))
#define LOAD(from, lanes) ((Vector)_mm512_maskz_loadu_ps(lanes, from))
#define STORE(to, value, lanes) _mm512_mask_storeu_ps(to, lanes, value)
#define ONLY(value, lanes) ((Vector)_mm512_maskz_mov_ps(lanes, value))
#define LARGER(a, b) ((Mask)_mm512_max_epi32((__m512i)(a), (__m512i)(b)))
#else
typedef Mask Lanes;
#define FIRST(n) ((Mask){0, 1, 2, 3, 4, 5, 6, 7} < (int)(n))
#define LOAD(from, lanes) ((Vector)_mm256_maskload_ps((const void *)(from), (__m256i)(lanes)))
#define STORE(to, value, lanes) _mm256_maskstore_ps((void *)(to), (__m256i)(lanes), value)
#define ONLY(value, lanes) ((Vector)((Mask)(value) & (lanes)))
#define LARGER(a, b) ((Mask)_mm256_max_epi32((__m256i)(a), (__m256i)(b)))
#endif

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

INLINE int inside(long at, long size) { return (size_t)at < (size_t)size; }

/* Transform a tile into a block. A side of 6 includes the border. */
INLINE void read_tile(Transform *transform, int side, const Convolution *job, const float *image,
                      long channels, Tile tile, Block block) {
    const long border = (side - 4) / 2, above = DIMENSIONS == 2 ? border : 0;
    const long height = job->height, width = job->width;
    image += (tile.corner - above * width - border) * channels;
    Lanes columns[6];
    EACH(x, side) columns[x] = FIRST(inside(tile.left + x - border, width) ? LANES : 0);
    for (long c = 0; c < channels; c += LANES, block.data += block.vector) {
        if (channels - c < LANES) EACH(x, side) columns[x] &= FIRST(channels - c);
        Vector half[6][6], line[6], *to = block.data;
        const float *row = image + c;
        EACH(y, TALL(side)) {
            if (DIMENSIONS == 1 || inside(tile.top + y - above, height)) {
                EACH(x, side) line[x] = LOAD(row + x * channels, columns[x]);
                transform(line, half[y], 1);
            } else EACH(x, 6) half[y][x] = (Vector){0};
            row += width * channels;
            KEEP(row);
        }
        EACH(x, 6) {
            if (DIMENSIONS == 2) {
                Vector column[6];
                EACH(y, side) column[y] = half[y][x];
                transform(column, line, 1);
                EACH(y, 6) to[6 * y * block.point] = line[y];
            } else *to = half[0][x];
            to += block.point;
            KEEP(to);
        }
    }
}

NO_INLINE void read_image(const Convolution *job, const Tile *tile, const Block *block, long row) {
    Block at_row = {block->data + row, block->point, block->vector};
    read_tile(input_to_points, 6, job, job->image, job->inputs, *tile, at_row);
}

NO_INLINE void read_partner(const Convolution *job, const Tile *tile, const Block *block,
                            long row) {
    Block at_row = {block->data + row, block->point, block->vector};
    read_tile(output_to_points, 4, job, job->partner, job->outputs, *tile, at_row);
}

/* The largest number and the largest change in each lane. Read as integers, absolute values
 * keep their order, and NaN is the largest of all. */
typedef struct { Mask size, change; } Extremes;
#define SIZE(value) ((Mask)(value) & 0x7fffffff)

INLINE float largest(Mask sizes) {
    int most = 0;
    for (int lane = 0; lane < LANES; lane++) most = sizes[lane] > most ? sizes[lane] : most;
    return ((union { int bits; float value; }){most}).value;
}

/* Write four pixels, `step` numbers apart. Unless the line is whole, `lanes` masks each pixel. */
INLINE void write_line(const Convolution *job, Vector *pixels, long at, long step, int is_whole,
                       const Lanes *lanes, Extremes *seen) {
#define AT(image, i) \
    (is_whole ? *(const Vector *)(image + at + i * step) : LOAD(image + at + i * step, lanes[i]))
    if (job->added) EACH(i, 4) pixels[i] += AT(job->added, i);
    if (job->relu && job->partner)
        EACH(i, 4) pixels[i] = (Vector)((Mask)pixels[i] & ~(AT(job->partner, i) <= 0));
    else if (job->relu) /* NaN stays NaN. */
        EACH(i, 4) pixels[i] = (Vector)((Mask)pixels[i] & ~(pixels[i] <= 0));
    if (seen) EACH(i, 4) {
        Vector value = is_whole ? pixels[i] : ONLY(pixels[i], lanes[i]);
        seen->size = LARGER(seen->size, SIZE(value));
        seen->change = LARGER(seen->change, SIZE(value - AT(job->out, i)));
    }
    EACH(i, 4) {
        if (is_whole) *(Vector *)(job->out + at + i * step) = pixels[i];
        else STORE(job->out + at + i * step, pixels[i], lanes[i]);
    }
}

/* Transform a tile back from a block, column by column. `all` gets each vector's extremes. */
INLINE void write_tile(const Convolution job, Tile tile, Block block, Extremes *all) {
    const long channels = job.outputs, step = DIMENSIONS == 2 ? job.width * channels : channels;
    const long length = DIMENSIONS == 2 ? job.height - tile.top : job.width - tile.left;
    for (long c = 0; c < channels; c += LANES, block.data += block.vector) {
        Extremes extremes = {0}, *seen = all ? &extremes : 0;
        Vector half[6][4], line[6], *from = block.data;
        EACH(y, TALL(6)) {
            EACH(x, 6) line[x] = from[x * block.point];
            points_to_output(line, half[y], 1);
            from += 6 * block.point;
            KEEP(from);
        }
        long at = tile.corner * channels + c, used = LEAST(LANES, channels - c);
        Lanes lanes[4];
        EACH(i, 4) lanes[i] = FIRST(i < length ? used : 0);
        for (long x = 0; x < TALL(LEAST(4, job.width - tile.left)); x++, at += channels) {
            Vector pixels[4];
            if (DIMENSIONS == 2) {
                EACH(y, 6) line[y] = half[y][x];
                points_to_output(line, pixels, 1);
            } else EACH(i, 4) pixels[i] = half[0][i];
            if (LANES == 8 && length >= 4 && used == LANES) /* AVX2 may be slow to mask a store. */
                write_line(&job, pixels, at, step, 1, lanes, seen);
            else write_line(&job, pixels, at, step, 0, lanes, seen);
        }
        if (all) all[c / LANES] = extremes;
    }
}

NO_INLINE void write_out(const Convolution *job, const Tile *tile, const Block *block, long row) {
    write_tile(*job, *tile, (Block){block->data + row, block->point, block->vector}, 0);
}

/* Whether a channel changed by more than the rounding of its sum, in which each input has a
 * term of up to its gain times its largest number in the tile. */
NO_INLINE int any_channel_moved(const Convolution *job, Tile tile, const Extremes *seen,
                                const TileList *listed) {
    const long inputs = job->inputs, vectors = VECTORS(job->outputs);
    Mask sizes[VECTORS(inputs)], moved = {0};
    for (long c = 0; c < inputs; c += LANES) {
        Mask size = {0};
        for (long y = 0; y < LEAST(4, job->height - tile.top); y++)
            for (long x = 0; x < LEAST(4, job->width - tile.left); x++) {
                const float *pixel = job->image + (tile.corner + y * job->width + x) * inputs;
                size = LARGER(size, SIZE(LOAD(pixel + c, FIRST(LEAST(LANES, inputs - c)))));
            }
        sizes[c / LANES] = size;
    }
    for (long v = 0; v < vectors; v++) {
        Vector terms = (Vector)seen[v].size;
        for (long c = 0; c < inputs; c++)
            terms += ((const Vector *)listed->gains)[c * vectors + v]
                     * ((Vector)sizes[c / LANES])[c % LANES];
        moved |= (Vector)seen[v].change > listed->tolerance * terms;
    }
    return largest(moved & (Mask)((Vector){0} + 1)) > 0;
}

/* Like write_out, but returns whether the tile moved. A tile that is not finite always has. */
NO_INLINE int write_over(const Convolution *job, const Tile *tile, const Block *block, long row,
                         const TileList *listed) {
    Extremes seen[VECTORS(job->outputs)], all = {0};
    write_tile(*job, *tile, (Block){block->data + row, block->point, block->vector}, seen);
    for (long v = 0; v < VECTORS(job->outputs); v++)
        all = (Extremes){LARGER(all.size, seen[v].size), LARGER(all.change, seen[v].change)};
    float change = largest(all.change);
    if (!(change <= listed->tolerance * LEAST(largest(all.size), 3e38f))) return 1;
    return change > 0 && any_channel_moved(job, *tile, seen, listed);
}
