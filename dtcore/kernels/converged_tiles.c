/* One iteration of a net and its head, skipping converged tiles. See converged_tiles.py.
 *
 * A map has a byte for i tile, and a border around i image, so that a tile's neighbours can
 * be marked without checking for the edges.
 */
#include <string.h>

#include "convolution.h"

#define MARKED(at, map) for (long at = next(map, 0, net->places); at < net->places; \
                             at = next(map, at + 1, net->places))

typedef struct {
    Convolution job;
    const char *image_moved, *added_moved; /* Maps. What is added may be absent, or constant. */
    char *moved;
    const float *gains;
} Layer;

typedef struct {
    int (*convolve)(const Convolution *, const TileList *);
    const Layer *layers;
    const Tile *tiles;       /* One for i place in a map. The border has a negative corner. */
    Tile *listed;            /* Scratch space for the tiles to convolve, */
    long *listed_at;         /* for their places in the map, */
    char *due, *moved;       /* and for two maps. */
    const signed char *cost; /* How the count of wrong positions changes as a 0 becomes a 1. */
    char *answer;            /* Like cost, it is [batch, height, width, positions in a pixel]. */
    long *wrong;             /* For i example. */
    long count, places, row;
    double tolerance;
} Net;

static inline long next(const char *map, long from, long end) {
    if (from < end && map[from]) return from;
    const char *mark = memchr(map + from, 1, end - from);
    return mark ? mark - map : end;
}

/* Choose the tiles that read a tile which moved, or else all. Returns their number. */
static long choose(const Net *net, const Layer *layer, int all) {
    char *due = net->due;
    long count = 0, row = DIMENSIONS == 2 ? net->row : 0;
    memset(due, all, net->places);
    MARKED(at, layer->image_moved)
        for (long y = 0; y < TALL(3); y++) memset(due + at + (y - 1) * row - 1, 1, 3);
    if (layer->added_moved) MARKED(at, layer->added_moved) due[at] = 1;
    MARKED(at, due) if (net->tiles[at].corner >= 0)
        net->listed[count] = net->tiles[at], net->listed_at[count++] = at;
    return count;
}

/* Update the answers and the count of wrong positions. A pixel of the last layer has the logits of
 * class 0 for all its positions, and then those of class 1. */
static void recount(const Net *net, const Convolution *job, Tile tile) {
    const long area = job->outputs / 2, wide = LEAST(4, job->width - tile.left);
    for (long y = 0; y < LEAST(4, job->height - tile.top); y++)
        for (long x = 0, pixel = tile.corner + y * job->width; x < wide; x++, pixel++)
            for (long within = 0, at = pixel * area; within < area; within++, at++) {
                const float *logits = job->out + 2 * pixel * area + within;
                int change = (logits[area] > logits[0]) - net->answer[at];
                if (!change) continue;
                net->answer[at] += change;
                net->wrong[pixel / (job->height * job->width)] += change * net->cost[at];
            }
}

/* Returns how many tiles it convolved, or -1 if there is no memory. */
long iterate(const Net *net, int all) {
    long total = 0;
    for (const Layer *layer = net->layers; layer < net->layers + net->count; layer++) {
        TileList listed = {net->listed, net->moved, choose(net, layer, all), net->tolerance,
                         layer->gains};
        if (listed.count && !net->convolve(&layer->job, &listed)) return -1;
        memset(layer->moved, 0, net->places);
        for (long i = 0; i < listed.count; i++) {
            layer->moved[net->listed_at[i]] = listed.moved[i];
            if (layer == net->layers + net->count - 1) recount(net, &layer->job, net->listed[i]);
        }
        total += listed.count;
    }
    return total;
}
