// The steps of marching cubes on a dense field. An item is a word. Points are numbered by word, axis and bit.
#ifndef WEFT_GEOMETRY_LEVELS_MARCHING_DEVICE_H
#define WEFT_GEOMETRY_LEVELS_MARCHING_DEVICE_H

#include "geometry/levels/dense_device.h"

typedef struct marching_edges {
    unsigned bits[3];        // for each axis, the edges that have a point
    unsigned char firsts[4]; // for each axis, the word's points on earlier ones
} marching_edges;

typedef struct marching_arguments {
    long long item_count;
    node_grid grid;
    marching_edges *crossed; // set for each word that has a point
    surface_counts *counts;  // one more than there are words
    int *edges;              // for each point, the node and the axis of its edge
    int *indices;
    cube_shape cube;
    cube_triangles triangles;
} marching_arguments;

LEVEL_FUNCTION void marching_count(const marching_arguments *a, long long word) {
    node_word w = look_at_word(&a->grid, word);
    surface_counts counts = {0, 0};
    marching_edges crossed = {{w.crossed[0], w.crossed[1], w.crossed[2]}, {0}};
    if (w.crossed[0] | w.crossed[1] | w.crossed[2]) {
        UNROLLED for (int axis = 0; axis < 3; axis++) {
            crossed.firsts[axis] = (unsigned char)counts.points;
            counts.points += count_bits(w.crossed[axis]);
        }
        a->crossed[word] = crossed;
    }
    for (unsigned cells = w.cells; cells; cells &= cells - 1)
        counts.faces +=
            (long long)(a->triangles.of_case[case_in_word(&w, lowest_bit(cells))] >> TRIANGLE_COUNT_SHIFT);
    a->counts[word + 1] = counts;
}
DEFINE_STEP(marching_count, marching_arguments)

// The point on an edge of the cell at `bit`.
LEVEL_FUNCTION int marching_point(const marching_arguments *a, long long word, int bit, int edge) {
    int place = a->cube.edge_places[edge], axis = place >> 3;
    bit += place >> 2 & 1;
    word += word_of_node(&a->grid, place & 1, place >> 1 & 1, bit);
    const marching_edges *crossed = a->crossed + word;
    return (int)a->counts[word].points + crossed->firsts[axis] +
           count_bits_below(crossed->bits[axis], bit % WORD_NODES);
}

LEVEL_FUNCTION void marching_write(const marching_arguments *a, long long word) {
    surface_counts first = a->counts[word], end = a->counts[word + 1];
    if (first.points == end.points && first.faces == end.faces) return;
    node_word w = look_at_word(&a->grid, word);
    int *edge = a->edges + 4 * first.points, *index = a->indices + 3 * first.faces;
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        for (unsigned bits = w.crossed[axis]; bits; bits &= bits - 1, edge += 4)
            edge[0] = w.i, edge[1] = w.j, edge[2] = w.k + lowest_bit(bits), edge[3] = axis;
    }
    for (unsigned cells = w.cells; cells; cells &= cells - 1) {
        int bit = lowest_bit(cells);
        unsigned long long edges = a->triangles.of_case[case_in_word(&w, bit)];
        for (int left = 3 * (int)(edges >> TRIANGLE_COUNT_SHIFT); left; left--, edges >>= 4)
            *index++ = marching_point(a, word, bit, (int)(edges & 15));
    }
}
DEFINE_STEP(marching_write, marching_arguments)

#endif
