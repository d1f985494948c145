// Places items on the curve, and gives the sorted ones their levels, on the CPU.
#include "geometry/tree/cpu.h"

enum { BYTE_VALUES = 256 };

typedef struct placing {
    const tree_job *job;
    box bounds[WEFT_MAX_THREADS]; // of the doubled centres that each worker has seen
    tree_curve curve;
    uint32_t spread[3][2][BYTE_VALUES]; // the bits of the key for each axis, byte of the coordinate and value
} placing;

static void find_bounds(void *context, int worker, int64_t begin, int64_t end) {
    placing *p = context;
    const tree_job j = *p->job;
    box bounds = p->bounds[worker];
    for (int64_t i = begin; i < end; i++) {
        box b = load_guide(&j, i);
        floats centre = b.lower + b.upper;
        ((floats *)j.spare)[i] = centre;
        bounds = box_union(bounds, (box){centre, centre});
    }
    p->bounds[worker] = bounds;
}

// Counts within the lowest eight bits of `mask`, and returns the other bits.
static uint32_t spread_byte(uint32_t mask, uint32_t out[BYTE_VALUES]) {
    uint32_t rest = mask, value = 0;
    for (int bit = 0; bit < 8; bit++) rest &= rest - 1;
    for (int i = 0; i < BYTE_VALUES; i++, value = (value - (mask ^ rest)) & (mask ^ rest)) out[i] = value;
    return rest;
}

static void place_items(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const placing *p = context;
    const tree_job j = *p->job;
    floats origin = load_point(p->curve.origin), scales = load_point(p->curve.scales);
    floats limits = load_point(p->curve.limits);
    for (int64_t i = begin; i < end; i++) {
        uint32_t key = 0;
        if (!j.splits_groups) {
            floats place = least(greatest((((floats *)j.spare)[i] - origin) * scales, splat(0)), limits);
            ints cell = __builtin_convertvector(place, ints);
#pragma GCC unroll 3
            for (int a = 0; a < 3; a++) key |= p->spread[a][0][cell[a] & 255] | p->spread[a][1][cell[a] >> 8];
        }
        set_key(&j, (int)i, key);
    }
}

weft_status tree_make_keys(const void *job) {
    placing p;
    p.job = job;
    p.curve = (tree_curve){0};
    int threads = pool_size();
    if (!p.job->splits_groups) {
        for (int i = 0; i < threads; i++) p.bounds[i] = empty_box();
        pool_run(find_bounds, &p, p.job->item_count, ITEM_GRAIN, threads);
        for (int i = 1; i < threads; i++) p.bounds[0] = box_union(p.bounds[0], p.bounds[i]);
        float lower[3], upper[3];
        store_point(lower, p.bounds[0].lower);
        store_point(upper, p.bounds[0].upper);
        p.curve = curve_through(lower, upper);
        for (int a = 0; a < 3; a++)
            spread_byte(spread_byte(p.curve.masks[a], p.spread[a][0]), p.spread[a][1]);
    }
    pool_run(place_items, &p, p.job->item_count, ITEM_GRAIN, threads);
    return WEFT_OK;
}

static void level_items(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const tree_job j = *(const tree_job *)context;
    for (int i = (int)begin; i < end; i++) {
        read_key(&j, i);
        tree_range run = run_from(&j, i);
        if (run.end > run.begin)
            j.ranges[__atomic_fetch_add(&j.counters[RANGE_COUNT], 1, __ATOMIC_RELAXED)] = run;
    }
}

weft_status tree_make_levels(const void *job) {
    const tree_job *j = job;
    memset(j->levels - LEVEL_MARGIN, 0, LEVEL_MARGIN);
    memset(j->levels + j->item_count - 1, 0, LEVEL_MARGIN);
    pool_run(level_items, (void *)j, j->item_count, 4 * (int64_t)ITEM_GRAIN, pool_size());
    return WEFT_OK;
}
