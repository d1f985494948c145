// What the steps of a build or refit are given, and the parts of them that both devices share.
//
// A builder decides two things: the order of the items, and a level for each gap between neighbours. The gap
// with the lowest level in a range is where that range splits. Linking keeps the gaps whose ranges are too
// large for a leaf, and makes a node of each; fitting gives the nodes their boxes.
#ifndef WEFT_GEOMETRY_TREE_ARGUMENTS_H
#define WEFT_GEOMETRY_TREE_ARGUMENTS_H

#include "geometry/tree_device.h"

#ifdef __cplusplus
#define TREE_SHARED static __device__ inline
#else
#define TREE_SHARED static inline
#endif

enum {
    // Level 0 is beyond either end. Then come the bits of the group, those of the place on the curve, and
    // what parts items at one place, up to TREE_MAX_DEPTH.
    LAST_GROUP_LEVEL = 32,
    LAST_CURVE_LEVEL = 64,
    UNSPLIT_LEVEL = 127,
    LEVEL_MARGIN = 32, // zeros before the first level and after the last

    LONGEST_RUN = 16, // of items at one place on the curve that are left in the order that they came in
    CURVE_AXIS_BITS = 16,
    SPLIT_BINS = 16,
    SPLIT_SAMPLES = 256, // a range with twice as many items is judged by this many
    TREE_BLOCK = 256,
    SPLIT_BLOCK = 1024,
    WARP_RANGE = 2048, // a GPU splits longer ranges with a block each
};

// An item that reaches further has no say in the shape of the tree, so areas cannot overflow.
#define TREE_REACH 1e15f

// Positions from `begin` up to `end`, whose first split will have `level`.
typedef struct tree_range {
    int begin, end, level;
} tree_range;

typedef struct tree_job {
    const char *source[2]; // lowers and uppers, or points and indices
    const char *source_groups;
    long long strides[2], group_stride;
    int item_count, point_count, corner_count, leaf_size;

    tree_slot *slots;
    int *order, *parents, *groups, *group_roots;
    float *corners;
    const unsigned long long *is_built; // optional

    // The rest is scratch.
    void *keys;            // the place on the curve, below the group if there are groups; NULL if unsorted
    unsigned char *levels; // of the gap after each position
    int splits_groups;     // top-down splits begin with whole groups, not with runs of equal keys
    int halves;            // they are made in the middle, not by area
    int *counters;         // zeros at first
    void *spare;           // for one step's own use
    tree_range *ranges, *long_ranges[2];
    int round, round_count;
    // For each node, and for the two ends as nodes 0 and node_count + 1.
    int *node_firsts; // the position after its gap
    unsigned char *node_levels;
    int *arrivals;
} tree_job;

// Indices of `counters`.
enum { CURVE_BOUNDS = 0, RANGE_COUNT = 6, RANGES_TAKEN, LONG_RANGE_COUNTS, COUNTER_COUNT = 64 };

TREE_SHARED tree_summary *summary_of(const tree_job *j) { return (tree_summary *)(j->slots + 1); }

TREE_SHARED int has_nothing_to_fit(const tree_job *j) {
    return (j->is_built && !*j->is_built) || !j->slots[0].link;
}

// ---- The curve

// Morton order with each bit given to the axis along which the cells are longest (Vinkler, Bittner and
// Havran, "Extended Morton Codes for High Performance Bounding Volume Hierarchy Construction", 2017).
typedef struct tree_curve {
    float origin[3], scales[3], limits[3];
    unsigned masks[3];
} tree_curve;

TREE_SHARED tree_curve curve_through(const float lower[3], const float upper[3]) {
    tree_curve c = {{0}};
    float sizes[3];
    int bits[3] = {0, 0, 0};
    for (int a = 0; a < 3; a++) sizes[a] = upper[a] > lower[a] ? upper[a] - lower[a] : 0;
    for (int bit = 31; bit >= 0; bit--) {
        int a = sizes[1] > sizes[0] ? 1 : 0;
        if (sizes[2] > sizes[a]) a = 2;
        c.masks[a] |= 1u << bit;
        sizes[a] = ++bits[a] == CURVE_AXIS_BITS ? -1 : sizes[a] / 2;
    }
    for (int a = 0; a < 3; a++) {
        c.origin[a] = lower[a];
        c.scales[a] = upper[a] > lower[a] ? (float)(1 << bits[a]) / (upper[a] - lower[a]) : 0;
        c.limits[a] = (float)((1 << bits[a]) - 1);
    }
    return c;
}

// ---- Levels

TREE_SHARED int leading_zeros(unsigned long long bits) {
#ifdef __cplusplus
    return __clzll((long long)bits);
#else
    return __builtin_clzll(bits);
#endif
}

// Without keys, the items start in the order that they came in.
TREE_SHARED void set_key(const tree_job *j, int i, unsigned place) {
    if (j->groups) {
        unsigned group = (unsigned)*(const int *)(j->source_groups + i * j->group_stride) ^ 1u << 31;
        ((unsigned long long *)j->keys)[i] = (unsigned long long)group << 32 | place;
    } else if (j->keys) {
        ((unsigned *)j->keys)[i] = place;
    } else {
        j->order[i] = i;
    }
}

TREE_SHARED unsigned long long key_at(const tree_job *j, int i) {
    if (!j->keys) return 0;
    return j->groups ? ((const unsigned long long *)j->keys)[i] : ((const unsigned *)j->keys)[i];
}

// Takes the group of a position, and the level of the gap after it, from the sorted keys.
TREE_SHARED void read_key(const tree_job *j, int i) {
    if (j->groups) j->groups[i] = (int)(key_at(j, i) >> 32 ^ 1u << 31);
    if (i + 1 == j->item_count) return;
    unsigned long long difference = key_at(j, i) ^ key_at(j, i + 1);
    int shared_bits = difference ? leading_zeros(difference) : 32 + leading_zeros((unsigned)(i ^ (i + 1)));
    j->levels[i] = (unsigned char)(1 + shared_bits);
}

// The run of equal keys that begins at `i`, if that is to be split top-down; else an empty range.
TREE_SHARED tree_range run_from(const tree_job *j, int i) {
    tree_range run = {i, i, 1 + (j->splits_groups ? LAST_GROUP_LEVEL : LAST_CURVE_LEVEL)};
    int last = i + (j->splits_groups ? j->leaf_size : LONGEST_RUN);
    unsigned long long key = key_at(j, i);
    if (last >= j->item_count || key_at(j, last) != key || (i && key_at(j, i - 1) == key)) return run;
    for (run.end = j->item_count; run.end - last > 1;) {
        int middle = last + (run.end - last) / 2;
        if (key_at(j, middle) == key)
            last = middle;
        else
            run.end = middle;
    }
    return run;
}

// ---- Splitting

#define SMALLEST_SPLIT 1e-30f // the extent of centres below which an axis is not tried
#define UNEVEN_COST 1e-35f    // decides among splits of equal area, as those of points on a line are

// Items with a doubled centre that falls in `bin` or above go to the right.
typedef struct split_plane {
    int axis, bin; // bin 0 says that no plane parts the items
    float origin, scale;
} split_plane;

// One of each `stride` items, in no pattern that a regular mesh would share.
TREE_SHARED int sample_at(int sample, int stride) {
    unsigned scattered = (unsigned)sample * 0x9e3779b9u;
    return sample * stride + (int)((unsigned long long)scattered * (unsigned)stride >> 32);
}

// Whether only halving can still bring the range down to single items within the greatest depth.
TREE_SHARED int must_halve(tree_range r) {
    return r.level + 64 - leading_zeros((unsigned)(r.end - r.begin - 1)) > TREE_MAX_DEPTH;
}

// ---- Linking

// Puts the subtree that lies between the gaps of nodes `left` and `right` under the deeper of the two, and
// returns its slot.
TREE_SHARED int attach(const tree_job *j, int node_count, int left, int right, int link) {
    int left_level = j->node_levels[left], right_level = j->node_levels[right];
    int slot = left_level > right_level ? 2 * left + 1 : right_level ? 2 * right : 0;
    j->slots[slot].link = link;
    j->slots[slot].next = right > node_count ? 0 : 2 * right + 1;
    if (link > 0) j->parents[link / 2] = slot;
    if (j->groups && left_level <= LAST_GROUP_LEVEL && right_level <= LAST_GROUP_LEVEL &&
        (link < 0 || j->node_levels[link / 2] > LAST_GROUP_LEVEL))
        j->group_roots[j->node_firsts[left]] = slot;
    return slot;
}

// Climbs from the leaf that follows node `left`. Of a node's two children the later to arrive goes on
// (Apetrei, "Fast and Simple Agglomerative LBVH Construction", 2014).
TREE_SHARED void link_from_leaf(const tree_job *j, int node_count, int left) {
    int right = left + 1, first = j->node_firsts[left];
    int link = ~(first << TREE_LEAF_BITS | (j->node_firsts[right] - first - 1));
    for (int slot; (slot = attach(j, node_count, left, right, link)); link = slot & ~1) {
        int *arrival = j->arrivals + slot / 2, far_end = 1 + (slot & 1 ? right : left);
#ifdef __cplusplus
        int other_end = atomicExch(arrival, far_end);
#else
        int other_end = __atomic_exchange_n(arrival, far_end, __ATOMIC_RELAXED);
#endif
        if (!other_end) return;
        left = slot & 1 ? other_end - 1 : left;
        right = slot & 1 ? right : other_end - 1;
    }
}

TREE_SHARED void set_node(const tree_job *j, int node, int first, int level) {
    j->node_firsts[node] = first;
    j->node_levels[node] = (unsigned char)level;
    j->arrivals[node] = 0;
}

TREE_SHARED void set_node_count(const tree_job *j, int node_count) {
    summary_of(j)->node_count = node_count;
    set_node(j, 0, 0, 0);
    set_node(j, node_count + 1, j->item_count, 0);
}

#endif
