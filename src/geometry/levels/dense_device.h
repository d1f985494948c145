// A dense field as a bit for each node. All work on it is on words of 32 nodes along the last axis. A node
// owns the cell and the three edges that start at it.
#ifndef WEFT_GEOMETRY_LEVELS_DENSE_DEVICE_H
#define WEFT_GEOMETRY_LEVELS_DENSE_DEVICE_H

#include "geometry/levels/cube_device.h"
#include "geometry/levels/steps_device.h"

enum { WORD_NODES = 32 };

typedef struct node_grid {
    const char *field;
    long long strides_bytes[3];
    float threshold;
    int shape[3];
    long long row_words, word_count;
    unsigned *above; // a bit for each node that is not below the threshold
} node_grid;

typedef struct node_word {
    int i, j, k; // of its first node
    unsigned corners[CORNERS], crossed[3];
    unsigned cells; // those that the surface meets
} node_word;

// The first `count` bits.
LEVEL_FUNCTION unsigned low_bits(int count) { return count >= WORD_NODES ? ~0u : (1u << count) - 1; }

LEVEL_FUNCTION long long word_of_node(const node_grid *g, int i, int j, int k) {
    return ((long long)i * g->shape[1] + j) * g->row_words + k / WORD_NODES;
}

LEVEL_FUNCTION node_word look_at_word(const node_grid *g, long long word) {
    node_word w;
    long long row = word / g->row_words;
    w.i = (int)(row / g->shape[1]);
    w.j = (int)(row - (long long)w.i * g->shape[1]);
    w.k = (int)(word - row * g->row_words) * WORD_NODES;
    // Past the last row, a row stands in for its neighbour.
    long long x = w.i + 1 < g->shape[0] ? g->shape[1] * g->row_words : 0;
    long long y = w.j + 1 < g->shape[1] ? g->row_words : 0, rows[4] = {0, x, x + y, y};
    int left = g->shape[2] - w.k;
    unsigned any = 0, all = ~0u;
    UNROLLED for (int c = 0; c < 4; c++) {
        const unsigned *bits = g->above + word + rows[c];
        w.corners[c] = bits[0];
        w.corners[c + 4] = bits[0] >> 1 | (left > WORD_NODES ? bits[1] << (WORD_NODES - 1) : 0);
        any |= w.corners[c] | w.corners[c + 4];
        all &= w.corners[c] & w.corners[c + 4];
    }
    w.crossed[0] = w.corners[0] ^ w.corners[1];
    w.crossed[1] = w.corners[0] ^ w.corners[3];
    w.crossed[2] = (w.corners[0] ^ w.corners[4]) & low_bits(left - 1);
    w.cells = x && y ? any & ~all & low_bits(left - 1) : 0;
    return w;
}

LEVEL_FUNCTION unsigned case_in_word(const node_word *w, int bit) {
    unsigned set = 0;
    UNROLLED for (int c = 0; c < CORNERS; c++) set |= (w->corners[c] >> bit & 1) << c;
    return set;
}

#endif
