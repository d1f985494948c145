// The steps of marching cubes on a list of cells.
//
// The cells are sorted by their place in a dense grid, and `cell` is an index into that order. A node or an
// edge belongs to the first cell that has it. The earlier neighbours of a cell lie in five rows of the grid,
// and a cursor in each row only moves forward. So nothing is hashed, and no result depends on the threads.
#ifndef WEFT_GEOMETRY_LEVELS_CELL_LIST_DEVICE_H
#define WEFT_GEOMETRY_LEVELS_CELL_LIST_DEVICE_H

#include "geometry/levels/cube_device.h"
#include "geometry/levels/steps_device.h"

enum { EARLIER_ROWS = 5 };

// What a cell has in common with a neighbour.
typedef struct cell_contact {
    unsigned short edges; // a bit for each
    unsigned char corners;
    unsigned char corners_there[CORNERS]; // the neighbour's number for each
} cell_contact;

typedef struct cell_state {
    unsigned short own_edges; // a bit for each
    unsigned char own_corners;
    unsigned char set; // its case
} cell_state;

typedef struct cell_point {
    int cell[3], place; // of its edge
    int values[2];      // the indices of those at the edge's ends
} cell_point;

typedef struct cell_list_arguments {
    long long item_count;
    int cell_count, run_length;
    const int *given; // three indices for each cell, in the caller's order
    // The dense grid has a spare cell around the given ones, so no neighbour's key wraps to another row.
    long long grid_start[3], key_strides[3];
    long long *keys;
    int *order; // each cell's place in `given`
    cell_state *states;
    int *first_nodes; // one more than there are cells
    // For each corner of each cell: CORNERS * cell + corner of its owner, and after that its node.
    int *nodes;

    // One of these two is set.
    int *sources;     // for each node, the index of its value among those of the given cells' corners
    float *positions; // for each node, which has the value of its own index
    double origin[3], spacing[3];

    const float *values;
    float threshold;
    surface_counts *counts; // one more than there are cells
    cell_point *points;
    int *edge_points; // for each node and axis; set if that edge has a point
    int *indices;

    cell_contact contacts[EARLIER_ROWS][3]; // in the order of the neighbours' keys
    cube_shape cube;
    cube_triangles triangles;
} cell_list_arguments;

// ---- Nodes

LEVEL_FUNCTION void cell_list_make_key(const cell_list_arguments *a, long long given) {
    long long key = 0;
    UNROLLED for (int d = 0; d < 3; d++) {
        key += (a->given[3 * given + d] - a->grid_start[d]) * a->key_strides[d];
    }
    a->keys[given] = key;
}
DEFINE_STEP(cell_list_make_key, cell_list_arguments)

// The first cell from `low` whose key is at least `key`, or else `high`.
LEVEL_FUNCTION int first_cell_from(const long long *keys, long long key, int low, int high) {
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (keys[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// From the key of a cell to that of its first neighbour in a row.
LEVEL_FUNCTION long long row_offset(const cell_list_arguments *a, int row) {
    return (row / 3 - 1) * a->key_strides[0] + (row % 3 - 1) * a->key_strides[1] - 1;
}

LEVEL_FUNCTION void find_owners(const cell_list_arguments *a, int cell, int cursors[EARLIER_ROWS]) {
    const long long *keys = a->keys;
    int *owners = a->nodes + CORNERS * (long long)cell;
    unsigned corners = (1 << CORNERS) - 1, edges = ALL_EDGES;
    UNROLLED for (int c = 0; c < CORNERS; c++) owners[c] = CORNERS * cell + c;
    UNROLLED for (int row = 0; row < EARLIER_ROWS; row++) {
        long long first_key = keys[cell] + row_offset(a, row);
        while (keys[cursors[row]] < first_key) cursors[row]++;
        for (int other = cursors[row]; other < cell && keys[other] <= first_key + 2;) {
            const cell_contact *contact = &a->contacts[row][keys[other] - first_key];
            for (unsigned found = corners & contact->corners; found; found &= found - 1)
                owners[lowest_bit(found)] = CORNERS * other + contact->corners_there[lowest_bit(found)];
            corners &= ~(unsigned)contact->corners;
            edges &= ~(unsigned)contact->edges;
            bool is_repeated = keys[other + 1] == keys[other];
            other = is_repeated ? first_cell_from(keys, keys[other] + 1, other, cell) : other + 1;
        }
    }
    cell_state state = {(unsigned short)edges, (unsigned char)corners, 0};
    a->states[cell] = state;
    a->first_nodes[cell + 1] = count_bits(corners);
}

// An item is a run of cells.
LEVEL_FUNCTION void cell_list_find_owners(const cell_list_arguments *a, long long run) {
    int first = (int)run * a->run_length, cursors[EARLIER_ROWS];
    UNROLLED for (int row = 0; row < EARLIER_ROWS; row++) {
        cursors[row] = first_cell_from(a->keys, a->keys[first] + row_offset(a, row), 0, first);
    }
    for (int cell = first; cell < first + a->run_length && cell < a->cell_count; cell++)
        find_owners(a, cell, cursors);
}
DEFINE_STEP(cell_list_find_owners, cell_list_arguments)

LEVEL_FUNCTION void cell_list_number_nodes(const cell_list_arguments *a, long long cell) {
    int *nodes = a->nodes + CORNERS * cell;
    UNROLLED for (int c = 0; c < CORNERS; c++) {
        unsigned owner = (unsigned)nodes[c] / CORNERS, corner = (unsigned)nodes[c] % CORNERS;
        nodes[c] = a->first_nodes[owner] + count_bits_below(a->states[owner].own_corners, (int)corner);
    }
    long long given = a->order[cell];
    for (unsigned own = a->states[cell].own_corners; own; own &= own - 1) {
        int c = lowest_bit(own);
        if (a->sources) {
            a->sources[nodes[c]] = (int)(CORNERS * given + c);
            continue;
        }
        UNROLLED for (int d = 0; d < 3; d++) {
            int index = a->given[3 * given + d] + a->cube.corner_offsets[c][d];
            a->positions[3LL * nodes[c] + d] = (float)(a->origin[d] + index * a->spacing[d]);
        }
    }
}
DEFINE_STEP(cell_list_number_nodes, cell_list_arguments)

// ---- Triangles

LEVEL_FUNCTION int value_index(const cell_list_arguments *a, long long cell, int corner) {
    int node = a->nodes[CORNERS * cell + corner];
    return a->sources ? a->sources[node] : node;
}

// Where the number of the point on a cell's edge is kept.
LEVEL_FUNCTION int *edge_point(const cell_list_arguments *a, long long cell, int edge) {
    long long node = a->nodes[CORNERS * cell + a->cube.edge_corners[edge][0]];
    return a->edge_points + 3 * node + (a->cube.edge_places[edge] >> 3);
}

// Edge c joins corner c to the next one round the bottom or top, and edge 8 + c to the one above it.
LEVEL_FUNCTION unsigned own_crossed_edges(cell_state state) {
    unsigned set = state.set, next = (set >> 1 & 0x77) | (set << 3 & 0x88);
    return ((set ^ next) | ((set ^ set >> 4) & 15) << CORNERS) & state.own_edges;
}

LEVEL_FUNCTION void cell_list_count(const cell_list_arguments *a, long long cell) {
    unsigned set = 0;
    UNROLLED for (int c = 0; c < CORNERS; c++) {
        set |= (unsigned)!(a->values[value_index(a, cell, c)] < a->threshold) << c;
    }
    bool is_repeat = cell > 0 && a->keys[cell] == a->keys[cell - 1];
    a->states[cell].set = is_repeat ? 0 : (unsigned char)set;
    surface_counts counts = {count_bits(own_crossed_edges(a->states[cell])),
                             (long long)(a->triangles.of_case[a->states[cell].set] >> TRIANGLE_COUNT_SHIFT)};
    a->counts[cell + 1] = counts;
}
DEFINE_STEP(cell_list_count, cell_list_arguments)

LEVEL_FUNCTION void cell_list_write_points(const cell_list_arguments *a, long long cell) {
    int number = (int)a->counts[cell].points;
    for (unsigned edges = own_crossed_edges(a->states[cell]); edges; edges &= edges - 1, number++) {
        int edge = lowest_bit(edges);
        const unsigned char *ends = a->cube.edge_corners[edge];
        cell_point *point = a->points + number;
        UNROLLED for (int d = 0; d < 3; d++) point->cell[d] = a->given[3LL * a->order[cell] + d];
        point->place = a->cube.edge_places[edge];
        UNROLLED for (int end = 0; end < 2; end++) point->values[end] = value_index(a, cell, ends[end]);
        *edge_point(a, cell, edge) = number;
    }
}
DEFINE_STEP(cell_list_write_points, cell_list_arguments)

LEVEL_FUNCTION void cell_list_write_triangles(const cell_list_arguments *a, long long cell) {
    unsigned long long edges = a->triangles.of_case[a->states[cell].set];
    int *index = a->indices + 3 * a->counts[cell].faces;
    for (int left = 3 * (int)(edges >> TRIANGLE_COUNT_SHIFT); left; left--, edges >>= 4)
        *index++ = *edge_point(a, cell, (int)(edges & 15));
}
DEFINE_STEP(cell_list_write_triangles, cell_list_arguments)

#endif
