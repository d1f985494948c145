// The steps of one level of an octree. An item is a parent: a cell that the level above has kept.
#ifndef WEFT_GEOMETRY_LEVELS_OCTREE_DEVICE_H
#define WEFT_GEOMETRY_LEVELS_OCTREE_DEVICE_H

#include "geometry/levels/steps_device.h"

enum { OCTANTS = 8 }; // octant n is offset along each axis whose bit is set in n

// Of one parent's children; after the scan, of all before them.
typedef struct octree_counts {
    long long kept, culled;
} octree_counts;

typedef struct octree_arguments {
    long long item_count;
    const int *parents;  // three indices for each
    int child_count;     // of each; the root is the only child of a parent at zero
    const float *values; // at the centers of the children
    float threshold;
    float reach; // how far from the threshold such a value can be if the surface meets the cell
    int last[3]; // the highest indices of a child that is in the grid
    unsigned char *kept_children; // for each parent, a bit for each
    octree_counts *counts;        // one more than there are parents
    int *kept;                    // three indices for each
    float *centers;               // of the octants of each kept cell; null at the last level
    double origin[3];
    double widths[3]; // of a child
} octree_arguments;

// A NaN rules nothing out.
LEVEL_FUNCTION bool may_meet_surface(const octree_arguments *a, float value) {
    return !(fabsf(value - a->threshold) > a->reach);
}

LEVEL_FUNCTION void octree_count(const octree_arguments *a, long long parent) {
    const float *values = a->values + parent * a->child_count;
    const unsigned low_octants[3] = {0x55, 0x33, 0x0f};
    unsigned near = may_meet_surface(a, values[0]), inside = ~0u;
    if (a->child_count == OCTANTS) {
        UNROLLED for (int n = 1; n < OCTANTS; n++) near |= (unsigned)may_meet_surface(a, values[n]) << n;
    }
    UNROLLED for (int d = 0; d < 3; d++) {
        if (2 * a->parents[3 * parent + d] == a->last[d]) inside &= low_octants[d];
    }
    octree_counts counts = {count_bits(near & inside), count_bits(near & ~inside)};
    a->kept_children[parent] = (unsigned char)(near & inside);
    a->counts[parent + 1] = counts;
}
DEFINE_STEP(octree_count, octree_arguments)

LEVEL_FUNCTION void write_octant_centers(const octree_arguments *a, const int cell[3], float *out) {
    UNROLLED for (int d = 0; d < 3; d++) {
        float low = (float)(a->origin[d] + (cell[d] + 0.25) * a->widths[d]);
        float high = (float)(a->origin[d] + (cell[d] + 0.75) * a->widths[d]);
        UNROLLED for (int n = 0; n < OCTANTS; n++) out[3 * n + d] = n >> d & 1 ? high : low;
    }
}

LEVEL_FUNCTION void octree_write(const octree_arguments *a, long long parent) {
    long long at = a->counts[parent].kept;
    for (unsigned children = a->kept_children[parent]; children; children &= children - 1, at++) {
        int n = lowest_bit(children), cell[3];
        UNROLLED for (int d = 0; d < 3; d++) {
            a->kept[3 * at + d] = cell[d] = 2 * a->parents[3 * parent + d] + (n >> d & 1);
        }
        if (a->centers) write_octant_centers(a, cell, a->centers + at * OCTANTS * 3);
    }
}
DEFINE_STEP(octree_write, octree_arguments)

#endif
