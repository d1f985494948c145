// The steps of a build or refit on the CPU, and the boxes that they work with. Each step takes a tree_job.
#ifndef WEFT_GEOMETRY_TREE_CPU_H
#define WEFT_GEOMETRY_TREE_CPU_H

#include "base/pool.h"
#include "geometry/tree/tree_arguments.h"

#include <math.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

// ---- curve.c

weft_status tree_make_keys(const void *job);
weft_status tree_make_levels(const void *job);

// ---- split.c

weft_status tree_split_ranges(const void *job);

// ---- link.c

weft_status tree_link(const void *job);

// ---- fit.c

weft_status tree_fit(const void *job);

// ---- Boxes

enum { ITEM_GRAIN = 2048 };

// The fourth lane is never looked at.
typedef float floats __attribute__((vector_size(16)));
typedef floats loose_floats __attribute__((aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(16)));

typedef struct box {
    floats lower, upper;
} box;

static inline floats splat(float x) { return (floats){x, x, x, x}; }
static inline floats choose(ints mask, floats a, floats b) {
    return (floats)((mask & (ints)a) | (~mask & (ints)b));
}

// `least` and `greatest` give `b` where either is NaN.
#ifdef __SSE2__
static inline floats least(floats a, floats b) { return _mm_min_ps(a, b); }
static inline floats greatest(floats a, floats b) { return _mm_max_ps(a, b); }
static inline bool all_axes(ints mask) { return (_mm_movemask_ps((floats)mask) & 7) == 7; }
#else
static inline floats least(floats a, floats b) { return choose(a < b, a, b); }
static inline floats greatest(floats a, floats b) { return choose(a > b, a, b); }
static inline bool all_axes(ints mask) { return mask[0] & mask[1] & mask[2]; }
#endif

static inline box empty_box(void) { return (box){splat(INFINITY), splat(-INFINITY)}; }
// A NaN in `b` is ignored.
static inline box box_union(box a, box b) {
    return (box){least(b.lower, a.lower), greatest(b.upper, a.upper)};
}

// Three floats that need not be aligned.
static inline floats load_point(const void *data) {
    float z;
    memcpy(&z, (const char *)data + 2 * sizeof z, sizeof z);
#ifdef __SSE2__
    return _mm_movelh_ps((floats)_mm_loadl_epi64(data), _mm_set_ss(z));
#else
    floats point = {0, 0, z};
    memcpy(&point, data, 2 * sizeof z);
    return point;
#endif
}

static inline void store_point(float *dest, floats point) {
    for (int a = 0; a < 3; a++) dest[a] = point[a];
}

static inline int32_t load_int(const char *data) {
    int32_t value;
    memcpy(&value, data, sizeof value);
    return value;
}

// False if the item is invalid. A box repeats its second corner.
static inline bool load_corners(const tree_job *j, int64_t item, floats out[3]) {
    if (j->corner_count == 2) {
        out[0] = load_point(j->source[0] + item * j->strides[0]);
        out[1] = out[2] = load_point(j->source[1] + item * j->strides[1]);
        return all_axes(out[0] <= out[1]);
    }
    ints are_numbers = {-1, -1, -1, -1};
#pragma GCC unroll 3
    for (int c = 0; c < 3; c++) {
        uint32_t index = (uint32_t)load_int(j->source[1] + (3 * item + c) * j->strides[1]);
        if (index >= (uint32_t)j->point_count) {
            __atomic_store_n(&summary_of(j)->has_bad_index, 1, __ATOMIC_RELAXED);
            return false;
        }
        out[c] = load_point(j->source[0] + index * j->strides[0]);
        are_numbers &= out[c] <= splat(INFINITY);
    }
    return all_axes(are_numbers);
}

static inline box box_around(const floats corners[3]) {
    return (box){least(least(corners[0], corners[1]), corners[2]),
                 greatest(greatest(corners[0], corners[1]), corners[2])};
}

// The box that a builder goes by: an empty one, whose centre is NaN, if the item is invalid or out of reach.
static inline box load_guide(const tree_job *j, int64_t item) {
    floats corners[3];
    if (!load_corners(j, item, corners)) return empty_box();
    box b = box_around(corners);
    return all_axes(greatest(-b.lower, b.upper) <= splat(TREE_REACH)) ? b : empty_box();
}

#endif
