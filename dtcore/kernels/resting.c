/* One iteration of a net and its head, on the tiles that need it. resting.py says which those are.
 *
 * A map has a byte for each tile, and spare ones all round each image, so that a tile's neighbours
 * can be marked without a look at the edges.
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
    int (*convolve)(const Convolution *, const Chosen *);
    const Layer *layers;
    const Tile *tiles;       /* By their places in a map. A spare place has a negative corner. */
    Tile *chosen;            /* Room for as many. */
    long *chosen_at;         /* Likewise. */
    char *due, *moved;       /* Room for two maps. */
    const signed char *cost; /* How the count of wrong positions changes as a 0 becomes a 1. */
    char *answer;            /* Like cost, it is [batch, height, width, positions in a pixel]. */
    long *wrong;             /* For each example. */
    long count, places, row;
    double tolerance;
} Net;

static inline long next(const char *map, long from, long end) {
    if (from < end && map[from]) return from;
    const char *found = memchr(map + from, 1, end - from);
    return found ? found - map : end;
}

/* The tiles that see one which moved, or all. Returns their number. */
static long choose(const Net *net, const Layer *layer, int all) {
    char *due = net->due;
    long count = 0, row = DIMENSIONS == 2 ? net->row : 0;
    memset(due, all, net->places);
    MARKED(at, layer->image_moved)
        for (long y = 0; y < TALL(3); y++) memset(due + at + (y - 1) * row - 1, 1, 3);
    if (layer->added_moved) MARKED(at, layer->added_moved) due[at] = 1;
    MARKED(at, due) if (net->tiles[at].corner >= 0)
        net->chosen[count] = net->tiles[at], net->chosen_at[count++] = at;
    return count;
}

/* A pixel of the last layer has the logits of class 0 for its positions, and then those of 1. */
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
        Chosen chosen = {net->chosen, net->moved, choose(net, layer, all), net->tolerance,
                         layer->gains};
        if (chosen.count && !net->convolve(&layer->job, &chosen)) return -1;
        memset(layer->moved, 0, net->places);
        for (long each = 0; each < chosen.count; each++) {
            layer->moved[net->chosen_at[each]] = chosen.moved[each];
            if (layer == net->layers + net->count - 1) recount(net, &layer->job, net->chosen[each]);
        }
        total += chosen.count;
    }
    return total;
}
