// An index of regions of memory, which finds those that may meet a given one without looking at the others.
//
// It tells apart the rows of a table, and its columns too. Its answers include every region that shares a
// byte with the query, and may include more, so callers test what they get. It allocates nothing, and takes
// no lock.
#ifndef WEFT_RUNTIME_ARRAYS_REGIONS_H
#define WEFT_RUNTIME_ARRAYS_REGIONS_H

#include "backend/backend.h"
#include "backend/view.h"

// The addresses from `low` up to `high` that lie in the first `width` of every `period`, counted from `low`.
// With a period of 0, it is all of them, and `width` is their number.
typedef struct region {
    uintptr_t low, high;
    size_t period, width;
} region;

static inline region region_between(uintptr_t low, uintptr_t high) {
    return (region){low, high, 0, high - low};
}
static inline region region_at(uintptr_t address) { return region_between(address, address + 1); }
// A region that has all bytes of the view.
region region_of_view(const view *v);

// Part of the caller's record.
typedef struct region_node {
    struct region_node *left, *right;
    region own, subtree;
} region_node;

// A zeroed index is empty.
typedef struct region_index {
    region_node *root;
} region_index;

void regions_add(region_index *index, region_node *node, region r);
void regions_remove(region_index *index, region_node *node);
// Empties the index, and calls `release` with each node.
void regions_clear(region_index *index, void (*release)(region_node *node));

// These give nodes by ascending `low`, and then NULL. `after` is NULL at first, and then the last answer,
// which may have been removed meanwhile.
region_node *regions_next_meeting(const region_index *index, region r, const region_node *after);
// Those with the same `low` and `high`.
region_node *regions_next_alike(const region_index *index, const region *r, const region_node *after);
region_node *regions_next(const region_index *index, const region_node *after);

#endif
