/* What a transformer layer does between its matrix products, in float32, forward and backward.
 *
 * Arrays are [channels, positions, batch], and the batch is a multiple of LANES. So a vector holds
 * one number of LANES examples, and the code for it is that for a single example, whatever the size
 * of a head or a window. encoder.py compiles this file, and defines LANES, MOST_KEYS and
 * SIZE, the channels of a head.
 */
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))
#define UP_TO(index, count) for (long index = 0; index < (count); index++)
#define PARALLEL _Pragma("omp parallel for num_threads(threads) if (threads > 1)")

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int Ints __attribute__((vector_size(4 * LANES)));
static const Vector ZERO;

INLINE Vector where(Ints first, Vector one, Vector other) {
    return (Vector)((first & (Ints)one) | (~first & (Ints)other));
}

/* For x <= 0, as 2^n times a series in what is left. A NaN stays one. */
INLINE Vector exponential(Vector x) {
    Vector held = where(x < -87.f, ZERO - 87.f, x), shifted = held * 1.44269504f + 12582912.f;
    Vector n = shifted - 12582912.f, r = held - n * 0.693359375f + n * 2.12194440e-4f;
    Vector tail = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)));
    Vector series = 1.f + r * (1.f + r * (0.5f + r * (1.f / 6 + r * tail)));
    return where(x < -60.f, ZERO, series * (Vector)(((Ints)shifted + 127) << 23));
}

/* Return the normal CDF, and store the density (Abramowitz and Stegun, 26.2.17). */
INLINE Vector normal(Vector x, Vector *density) {
    Vector t = 1.f / (1.f + 0.2316419f * where(x < 0.f, -x, x));
    Vector tail = 1.781477937f + t * (-1.821255978f + t * 1.330274429f);
    *density = 0.39894228f * exponential(-0.5f * x * x);
    tail = *density * t * (0.319381530f + t * (-0.356563782f + t * tail));
    return where(x < 0.f, tail, 1.f - tail);
}

int gelu(const Vector *in, Vector *out, long count, long threads) {
    PARALLEL UP_TO(at, count) {
        Vector density;
        out[at] = in[at] * normal(in[at], &density);
    }
    return 1;
}

/* `grad` is the output's gradient, and becomes the input's. */
int gelu_back(const Vector *in, Vector *grad, long count, long threads) {
    PARALLEL UP_TO(at, count) {
        Vector density, below = normal(in[at], &density);
        grad[at] *= below + in[at] * density;
    }
    return 1;
}

/* `moments` gets the columns' means, and then the inverses of their standard deviations. */
int norm(const Vector *in, const float *gain, const float *bias, Vector *out, Vector *moments,
         long channels, long columns, long threads) {
    PARALLEL UP_TO(at, columns) {
        Vector mean = ZERO, scale = ZERO;
        UP_TO(c, channels) mean += in[c * columns + at];
        mean /= (float)channels;
        UP_TO(c, channels) scale += (in[c * columns + at] - mean) * (in[c * columns + at] - mean);
        scale = scale / (float)channels + 1e-5f;
        UP_TO(lane, LANES) scale[lane] = __builtin_sqrtf(scale[lane]);
        moments[at] = mean, moments[columns + at] = scale = 1.f / scale;
        UP_TO(c, channels)
            out[c * columns + at] = (in[c * columns + at] - mean) * scale * gain[c] + bias[c];
    }
    return 1;
}

/* `grad` becomes the input's gradient, plus `added` if there is any. `sums` is [2, channels]. */
int norm_back(const Vector *in, const float *gain, const Vector *moments, const Vector *added,
              Vector *grad, float *sums, long channels, long columns, long threads) {
    PARALLEL UP_TO(c, channels) {
        Vector gain_grad = ZERO, bias_grad = ZERO;
        UP_TO(at, columns) {
            Vector value = grad[c * columns + at];
            gain_grad += value * (in[c * columns + at] - moments[at]) * moments[columns + at];
            bias_grad += value;
        }
        sums[c] = sums[channels + c] = 0;
        UP_TO(lane, LANES) sums[c] += gain_grad[lane], sums[channels + c] += bias_grad[lane];
    }
    PARALLEL UP_TO(at, columns) {
        Vector mean = moments[at], scale = moments[columns + at], level = ZERO, along = ZERO;
        UP_TO(c, channels) {
            Vector value = grad[c * columns + at] * gain[c];
            level += value, along += value * (in[c * columns + at] - mean);
        }
        level /= (float)channels, along *= scale * scale / (float)channels;
        UP_TO(c, channels) {
            long i = c * columns + at;
            Vector back = (grad[i] * gain[c] - level - (in[i] - mean) * along) * scale;
            if (added) back += added[i];
            grad[i] = back;
        }
    }
    return 1;
}

typedef struct {
    const Vector *projected; /* The queries, the keys and the values, one after another. */
    const float *rotations;  /* [positions, size / 2] complex numbers, or none. */
    Vector *mixed;           /* The result, or in the backward pass its gradient. */
    Vector *grads;           /* In the backward pass, the gradients of `projected`. */
    long heads, height, width, groups, causal, window, threads;
} Attention;

/* Copy one head of one group of examples, between an array and [positions, size]. */
INLINE void gather(const Attention *a, const Vector *from, Vector *to) {
    long positions = a->height * a->width;
    UP_TO(c, SIZE) UP_TO(at, positions)
        to[at * SIZE + c] = from[(c * positions + at) * a->groups];
}

INLINE void scatter(const Attention *a, const Vector *from, Vector *to) {
    long positions = a->height * a->width;
    UP_TO(c, SIZE) UP_TO(at, positions)
        to[(c * positions + at) * a->groups] = from[at * SIZE + c];
}

INLINE void rotate(const Attention *a, Vector *pairs, float direction) {
    if (a->rotations) UP_TO(at, a->height * a->width * SIZE / 2) {
        float cosine = a->rotations[2 * at], sine = direction * a->rotations[2 * at + 1];
        Vector x = pairs[2 * at], y = pairs[2 * at + 1];
        pairs[2 * at] = x * cosine - y * sine, pairs[2 * at + 1] = x * sine + y * cosine;
    }
}

/* List the keys that position `at` attends to, each times SIZE. Returns their number. */
INLINE long in_reach(const Attention *a, long at, long *keys) {
    long y = at / a->width, x = at % a->width, w = a->window, count = 0;
    for (long row = y > w ? y - w : 0; row < a->height && row <= y + w; row++)
        for (long column = x > w ? x - w : 0; column < a->width && column <= x + w; column++) {
            if (a->causal && row * a->width + column > at) return count;
            keys[count++] = (row * a->width + column) * SIZE;
        }
    return count;
}

INLINE Vector dot(const Vector *one, const Vector *other, long size) {
    Vector sum = ZERO;
    _Pragma("GCC unroll 16") UP_TO(c, size) sum += one[c] * other[c];
    return sum;
}

/* `scratch` has the queries, keys and values, then the result or its gradient, then their grads. */
INLINE void one_head(const Attention *a, Vector *restrict scratch) {
    long size = SIZE, whole = a->height * a->width * size, keys[MOST_KEYS];
    Vector *k = scratch + whole, *v = k + whole, share[MOST_KEYS], pull[MOST_KEYS];
    float scale = 1 / __builtin_sqrtf(size);
    UP_TO(at, a->height * a->width) {
        Vector *q = scratch + at * size, *out = q + 3 * whole, top = ZERO - 3e38f, sum = ZERO;
        long count = in_reach(a, at, keys);
        UP_TO(n, count) {
            share[n] = dot(q, k + keys[n], size) * scale;
            top = where(share[n] > top, share[n], top);
        }
        UP_TO(n, count) sum += share[n] = exponential(share[n] - top);
        sum = 1.f / sum;
        if (!a->grads) {
            UP_TO(c, size) {
                Vector mixed = ZERO;
                UP_TO(n, count) mixed += share[n] * v[keys[n] + c];
                out[c] = mixed * sum;
            }
            continue;
        }
        Vector mean = ZERO;
        UP_TO(n, count) mean += (share[n] *= sum) * (pull[n] = dot(out, v + keys[n], size));
        UP_TO(n, count) {
            Vector score_grad = share[n] * (pull[n] - mean) * scale;
            _Pragma("GCC unroll 16") UP_TO(c, size) {
                q[4 * whole + c] += score_grad * k[keys[n] + c];
                k[4 * whole + keys[n] + c] += score_grad * q[c];
                v[4 * whole + keys[n] + c] += share[n] * out[c];
            }
        }
    }
}

int attention(const Attention *a) {
    long whole = a->height * a->width * SIZE, stride = a->heads * whole * a->groups;
    long threads = a->threads, failed = 0;
    PARALLEL UP_TO(job, a->heads * a->groups) {
        long first = job / a->groups * whole * a->groups + job % a->groups;
        Vector *scratch = aligned_alloc(sizeof(Vector), 7 * whole * sizeof(Vector));
        if (!scratch) { failed = 1; continue; }
        UP_TO(n, 3) gather(a, a->projected + n * stride + first, scratch + n * whole);
        UP_TO(n, 2) rotate(a, scratch + n * whole, 1);
        if (a->grads) {
            gather(a, a->mixed + first, scratch + 3 * whole);
            UP_TO(at, 3 * whole) scratch[4 * whole + at] = ZERO;
        }
        one_head(a, scratch);
        if (a->grads) {
            UP_TO(n, 2) rotate(a, scratch + (4 + n) * whole, -1);
            UP_TO(n, 3) scatter(a, scratch + (4 + n) * whole, a->grads + n * stride + first);
        } else scatter(a, scratch + 3 * whole, a->mixed + first);
        free(scratch);
    }
    return !failed;
}
