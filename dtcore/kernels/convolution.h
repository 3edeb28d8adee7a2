/* One convolution, as winograd.c takes it. Images are [batch, height, width, channels]. */

#define TALL(side) (DIMENSIONS == 2 ? (side) : 1)
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

/* 4x4 pixels of an image, or 4 of a string. corner counts the pixels before it in the batch. */
typedef struct { long top, left, corner; } Tile;

/* out = image convolved with kernel, plus added, through a ReLU. The last two are optional.
 *
 * kernel is already transformed: [points, vectors of outputs, inputs, lanes]. Given a partner of
 * out's shape, this is a backward pass: it adds to `gradient` that of sum(convolution * partner),
 * and the ReLU is the partner's, so it clears out wherever the partner is not positive.
 */
typedef struct {
    const float *image, *added, *partner;
    float *out;
    const void *kernel;
    void *gradient;
    long relu, batch, height, width, inputs, outputs, threads;
} Convolution;

/* A list of tiles to convolve. The convolution reports whether each moved by more than rounding,
 * by the rule in converged_tiles.py. gains is [inputs, outputs in whole vectors]. */
typedef struct {
    const Tile *tiles;
    char *moved;
    long count;
    float tolerance;
    const float *gains;
} TileList;
