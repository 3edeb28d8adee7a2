/* Winograd's F(4, 3) convolution (Lavin and Gray 2016, arXiv 1509.09308), in float32.
 *
 * An image is cut into tiles of 4x4 pixels, and a string into tiles of 4. A tile and its border are
 * transformed to 6x6 points (or 6), where the convolution is one matrix product for each point:
 * a quarter (or half) of the multiplications. A block of tiles goes through all of that while it
 * is in the cache. A tile's result depends on neither its block nor the number of threads.
 *
 * winograd.py compiles this file, and defines DIMENSIONS, LANES, P and Q.
 */
#include <omp.h>
#include <stdlib.h>

#include "tiles.h"

#define ROWS (LANES / 2) /* Rows multiplied at once: three vectors each fill the registers. */
#define WHOLE (LANES == 8 ? 12 : 8) /* A multiple of the rows that any product takes. */
#define MOST 96                     /* Tiles in a block. */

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
                if (vectors > 1 && (LANES == 16 || d % 2)) __builtin_prefetch(next + c + d);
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

NO_INLINE void at_point(const Convolution *job, long point, Block in, Vector *out, long tiles) {
    long inputs = job->inputs, all = VECTORS(job->outputs);
    const Vector *kernel = job->kernel;
    Vector *gradient = job->gradient;
    in.data += point * in.point;
    for (long first = 0, vectors; first < all; first += vectors) {
        long at = (point * all + first) * inputs;
        Vector *result = out + first * in.vector;
        vectors = all - first == 4 ? 2 : LEAST(3, all - first);
        EACH(less, 3) if (vectors == 3 - less) {
            if (job->partner) correlate(in, result, gradient + at, tiles, inputs, 3 - less);
            multiply(in, kernel + at, result, tiles, inputs, 3 - less);
        }
    }
}

/* The tile after this one, row by row and then image by image. */
INLINE Tile after(Tile tile, long height, long width) {
    if (tile.left + 4 < width) return (Tile){tile.top, tile.left + 4, tile.corner + 4};
    long below = tile.corner - tile.left + LEAST(4, height - tile.top) * width;
    return (Tile){tile.top + 4 < height ? tile.top + 4 : 0, 0, below};
}

/* Ask for a tile's pixels ahead of their use. An address outside the image does no harm. */
INLINE void fetch(const Convolution *job, const float *image, long channels, long corner) {
    if (image) EACH(y, TALL(4)) for (long c = 0; c < 4 * channels; c += 16)
        __builtin_prefetch(image + (corner + y * job->width) * channels + c, 0, 2);
}

/* Do one thread's share of every block. The threads wait for each other after each stage. */
static void do_share(const Convolution *job, const TileList *listed, Block in, Block result,
                      long thread, long threads) {
#define SHARE(index, count) \
    for (long index = (count) * thread / threads, end = (count) * (thread + 1) / threads; \
         index < end; index++)
#define BARRIER if (threads > 1) { _Pragma("omp barrier") }
    long all = job->batch * ((job->height + 3) / 4) * ((job->width + 3) / 4), most = in.vector;
    long tiles = listed ? listed->count : all;
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040); /* Numbers under 1e-38 are slow, so count as 0. */
    Tile two[2][MOST], next = {0};
    for (long first = -most, turn = 0; first < tiles; first += most, turn ^= 1) {
        Tile *placed = two[turn], *coming = two[!turn];
        long count = LEAST(most, tiles - first), later = LEAST(most, tiles - first - most);
        for (long row = 0; row < later; row++) {
            coming[row] = listed ? listed->tiles[first + most + row] : next;
            next = after(next, job->height, job->width);
        }
        if (first < 0) continue;
        SHARE(row, (count + WHOLE - 1) / WHOLE * WHOLE) { /* Spare rows repeat the first tile. */
            read_image(job, placed + (row < count ? row : 0), &in, row);
            if (job->partner) read_partner(job, placed + (row < count ? row : 0), &result, row);
        }
        BARRIER
        SHARE(at, POINTS) {
            /* While the products keep the CPU busy, memory brings what is read and written next. */
            for (long row = at * count / POINTS; row < (at + 1) * count / POINTS; row++) {
                fetch(job, job->out, job->outputs, placed[row].corner);
                if (DIMENSIONS == 2) fetch(job, job->added, job->outputs, placed[row].corner);
                if (row >= later) continue;
                fetch(job, job->partner, job->outputs, coming[row].corner);
                if (DIMENSIONS == 2)
                    fetch(job, job->image, job->inputs, coming[row].corner + job->width);
            }
            at_point(job, at, in, result.data + at * result.point, count);
        }
        BARRIER
        SHARE(row, count) {
            if (!listed) write_out(job, placed + row, &result, row);
            else listed->moved[first + row] =
                     write_over(job, placed + row, &result, row, listed);
        }
        BARRIER
    }
    _mm_setcsr(mode);
}

/* Convolve the listed tiles, or all tiles if there is no list. Returns 0 if out of memory. */
int convolve(const Convolution *job, const TileList *listed) {
    long vectors = VECTORS(job->inputs > job->outputs ? job->inputs : job->outputs);
    /* A narrow block should fit the cache. A wide one must repay reading the kernel from memory. */
    long most = job->inputs * POINTS > 2304 ? MOST : DIMENSIONS == 2 ? 24 : 48;
    long point = vectors * most + 1; /* Odd, so that the points fall in all sets of the cache. */
    /* On one thread, a point's result can take the place of the cached point before it. */
    long ahead = job->partner || job->threads > 1 ? POINTS : 1;
    Vector *memory = aligned_alloc(64, (ahead + POINTS + 1) * point * sizeof(Vector) / 64 * 64);
    if (!memory) return 0;
    Block result = {memory, point, most}, in = {memory + ahead * point, point, most};
    if (job->threads == 1) do_share(job, listed, in, result, 0, 1);
    else
#pragma omp parallel num_threads(job->threads)
        do_share(job, listed, in, result, omp_get_thread_num(), omp_get_num_threads());
    free(memory);
    return 1;
}
