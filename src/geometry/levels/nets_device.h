// The steps of surface nets. An item is a word. Each sheet of a cell has a point, and each crossed edge a
// quad that joins the points of its four cells. Points and quads are numbered by cell.
#ifndef WEFT_GEOMETRY_LEVELS_NETS_DEVICE_H
#define WEFT_GEOMETRY_LEVELS_NETS_DEVICE_H

#include "geometry/levels/dense_device.h"

typedef struct net_point {
    int cell[3];
    int edges; // a bit for each that its sheet meets
} net_point;

typedef struct nets_arguments {
    long long item_count;
    node_grid grid;
    unsigned *occupied;     // for each word, the cells that have a point
    surface_counts *counts; // one more than there are words; the faces are quads
    net_point *points;
    int *indices;
    int indices_per_quad; // 4, or 6 for two triangles
    cube_shape cube;
    cube_sheets sheets;
} nets_arguments;

// ---- Points

LEVEL_FUNCTION bool is_outer_face(const node_grid *g, const int cell[3], int face) {
    return cell[face / 2] == (face % 2 ? g->shape[face / 2] - 2 : 0);
}

// If the sheets on both sides of a face crossed it twice, four quads would meet in one edge of the net. Both
// cells then take the sheets of the opposite case, which part the corners of that face the other way. Such a
// case has no other ambiguous face, so no third cell is concerned.
LEVEL_FUNCTION unsigned long long sheets_of_cell(const nets_arguments *a, const int cell[3], unsigned set) {
    int face = a->sheets.twice_crossed[set];
    if (face != NO_FACE && !is_outer_face(&a->grid, cell, face)) {
        int next[3] = {cell[0], cell[1], cell[2]};
        next[face / 2] += face % 2 ? 1 : -1;
        node_word w = look_at_word(&a->grid, word_of_node(&a->grid, next[0], next[1], next[2]));
        if (a->sheets.twice_crossed[case_in_word(&w, next[2] % WORD_NODES)] == (face ^ 1)) set ^= CASES - 1;
    }
    return a->sheets.of_case[set];
}

// Gives the number of points of the cell at `bit`, and writes them unless `out` is null. A sheet that meets
// only edges on the outside of the grid would be in no quad, and has none.
LEVEL_FUNCTION int points_of_cell(const nets_arguments *a, const node_word *w, int bit, net_point *out) {
    net_point point = {{w->i, w->j, w->k + bit}, 0};
    int inner_edges = ALL_EDGES, count = 0;
    UNROLLED for (int face = 0; face < FACES; face++) {
        if (is_outer_face(&a->grid, point.cell, face)) inner_edges &= ~a->cube.face_edges[face];
    }
    unsigned long long sheets = sheets_of_cell(a, point.cell, case_in_word(w, bit));
    for (; sheets; sheets >>= SHEET_BITS) {
        point.edges = (int)(sheets & ALL_EDGES);
        if (!(point.edges & inner_edges)) continue;
        if (out) out[count] = point;
        count++;
    }
    return count;
}

// The point of the sheet that meets an edge. The search starts where that would be if no cell had more than
// one point.
LEVEL_FUNCTION int point_at_edge(const nets_arguments *a, const int cell[3], int edge) {
    long long word = word_of_node(&a->grid, cell[0], cell[1], cell[2]);
    int point = (int)a->counts[word].points + count_bits_below(a->occupied[word], cell[2] % WORD_NODES);
    while (a->points[point].cell[2] != cell[2] || !(a->points[point].edges >> edge & 1)) point++;
    return point;
}

// ---- Quads

// The crossed edges along `axis` that have four cells.
LEVEL_FUNCTION unsigned quad_edges(const node_grid *g, const node_word *w, int axis) {
    unsigned edges = w->crossed[axis];
    if (axis != 0 && (w->i == 0 || w->i == g->shape[0] - 1)) return 0;
    if (axis != 1 && (w->j == 0 || w->j == g->shape[1] - 1)) return 0;
    if (axis != 2) edges &= low_bits(g->shape[2] - 1 - w->k) & (w->k == 0 ? ~1u : ~0u);
    return edges;
}

LEVEL_FUNCTION void write_quad(const nets_arguments *a, const node_word *w, int bit, int axis, int *out) {
    int u = 1 << (axis + 1) % 3, v = 1 << (axis + 2) % 3;
    int backs[4] = {0, u, u | v, v}; // the axes along which each cell lies behind the edge, counterclockwise
    bool rises = !(w->corners[0] >> bit & 1);
    // The edge's own cell comes first or last. That picks the diagonal, which is the same as in Warp.
    int first = rises == (axis == 2), quad[4];
    UNROLLED for (int n = 0; n < 4; n++) {
        int back = backs[(rises ? first + n : 4 - first - n) & 3];
        int cell[3] = {w->i - (back & 1), w->j - (back >> 1 & 1), w->k + bit - (back >> 2)};
        quad[n] = point_at_edge(a, cell, a->cube.edge_at_place[back | axis << 3]);
    }
    out[0] = quad[0], out[1] = quad[1], out[2] = quad[2];
    if (a->indices_per_quad == 4)
        out[3] = quad[3];
    else
        out[3] = quad[0], out[4] = quad[2], out[5] = quad[3];
}

// ---- Steps

LEVEL_FUNCTION void nets_count(const nets_arguments *a, long long word) {
    node_word w = look_at_word(&a->grid, word);
    surface_counts counts = {0, 0};
    unsigned occupied = 0;
    for (unsigned cells = w.cells; cells; cells &= cells - 1) {
        int bit = lowest_bit(cells), points = points_of_cell(a, &w, bit, 0);
        occupied |= (unsigned)(points > 0) << bit;
        counts.points += points;
    }
    if (occupied) {
        UNROLLED for (int axis = 0; axis < 3; axis++) {
            counts.faces += count_bits(quad_edges(&a->grid, &w, axis));
        }
    }
    a->occupied[word] = occupied;
    a->counts[word + 1] = counts;
}
DEFINE_STEP(nets_count, nets_arguments)

LEVEL_FUNCTION void nets_write_points(const nets_arguments *a, long long word) {
    if (!a->occupied[word]) return;
    node_word w = look_at_word(&a->grid, word);
    net_point *out = a->points + a->counts[word].points;
    for (unsigned cells = a->occupied[word]; cells; cells &= cells - 1)
        out += points_of_cell(a, &w, lowest_bit(cells), out);
}
DEFINE_STEP(nets_write_points, nets_arguments)

LEVEL_FUNCTION void nets_write_quads(const nets_arguments *a, long long word) {
    if (!a->occupied[word]) return;
    node_word w = look_at_word(&a->grid, word);
    unsigned edges[3];
    UNROLLED for (int axis = 0; axis < 3; axis++) edges[axis] = quad_edges(&a->grid, &w, axis);
    int *out = a->indices + a->indices_per_quad * a->counts[word].faces;
    for (unsigned cells = edges[0] | edges[1] | edges[2]; cells; cells &= cells - 1) {
        int bit = lowest_bit(cells);
        UNROLLED for (int axis = 0; axis < 3; axis++) {
            if (!(edges[axis] >> bit & 1)) continue;
            write_quad(a, &w, bit, axis, out);
            out += a->indices_per_quad;
        }
    }
}
DEFINE_STEP(nets_write_quads, nets_arguments)

#endif
