// Splits ranges top-down on the CPU, by the binned surface area heuristic (Wald, "On fast Construction of
// SAH-based Bounding Volume Hierarchies", 2007).
#include "geometry/tree/cpu.h"

enum { MOST_SHARES = 1024 };

// The item's index is in the fourth lane of its box. As a float it could be denormal, and so slow, were it
// not for this bit.
enum { INDEX_MARK = 1 << 29 };

static floats centre_of(const box *b) { return b->lower + b->upper; }

// Half the areas of three boxes, in the first three lanes.
static inline floats half_areas(const box b[3]) {
    floats p = b[0].upper - b[0].lower, q = b[1].upper - b[1].lower, r = b[2].upper - b[2].lower;
    floats x = {p[0], q[0], r[0]}, y = {p[1], q[1], r[1]}, z = {p[2], q[2], r[2]};
    return x * (y + z) + y * z;
}

// All three axes are swept together, one in each lane.
static inline __attribute__((always_inline)) split_plane best_plane(const box *items, int count,
                                                                    int bin_count, bool halves) {
    box centres = empty_box(), bins[SPLIT_BINS][3];
    for (int i = 0; i < count; i++)
        centres = box_union(centres, (box){centre_of(items + i), centre_of(items + i)});
    floats sizes = centres.upper - centres.lower, counts[SPLIT_BINS];
    floats scales = choose(sizes > splat(SMALLEST_SPLIT), splat((float)bin_count) / sizes, splat(0));
    int32_t tallies[SPLIT_BINS][4];
    for (int b = 0; b < bin_count; b++) bins[b][0] = bins[b][1] = bins[b][2] = empty_box();
    memset(tallies, 0, (size_t)bin_count * sizeof *tallies);
    for (int i = 0; i < count; i++) {
        floats place = greatest((centre_of(items + i) - centres.lower) * scales, splat(0));
        ints at = __builtin_convertvector(least(place, splat((float)bin_count - 1)), ints);
#pragma GCC unroll 3
        for (int a = 0; a < 3; a++) {
            bins[at[a]][a] = box_union(items[i], bins[at[a]][a]);
            tallies[at[a]][a]++;
        }
    }

    box sweep[3] = {empty_box(), empty_box(), empty_box()};
    floats right_costs[SPLIT_BINS], right_count = splat(0), all = splat((float)count);
    for (int b = bin_count - 1; b > 0; b--) {
        ints tally;
        memcpy(&tally, tallies[b], sizeof tally);
#pragma GCC unroll 3
        for (int a = 0; a < 3; a++) sweep[a] = box_union(bins[b][a], sweep[a]);
        counts[b] = right_count += __builtin_convertvector(tally, floats);
        right_costs[b] = half_areas(sweep) * right_count;
    }
    sweep[0] = sweep[1] = sweep[2] = empty_box();
    floats best = splat(INFINITY), best_bins = splat(0);
    for (int b = 1; b < bin_count; b++) {
#pragma GCC unroll 3
        for (int a = 0; a < 3; a++) sweep[a] = box_union(bins[b - 1][a], sweep[a]);
        floats left_count = all - counts[b], excess = greatest(left_count, counts[b]);
        floats cost =
            halves ? excess : half_areas(sweep) * left_count + right_costs[b] + excess * splat(UNEVEN_COST);
        ints is_better = (cost < best) & (excess < all);
        best = choose(is_better, cost, best);
        best_bins = choose(is_better, splat((float)b), best_bins);
    }
    if (halves) best = -sizes;
    int axis = best[1] < best[0];
    if (best[2] < best[axis]) axis = 2;
    return (split_plane){axis, (int)best_bins[axis], centres.lower[axis], scales[axis]};
}

static split_plane choose_plane(const box *items, int count, bool halves) {
    if (count <= 12) return best_plane(items, count, 4, halves);
    if (count <= 64) return best_plane(items, count, 8, halves);
    if (count < 2 * SPLIT_SAMPLES) return best_plane(items, count, SPLIT_BINS, halves);
    box samples[SPLIT_SAMPLES];
    for (int i = 0; i < SPLIT_SAMPLES; i++) samples[i] = items[sample_at(i, count / SPLIT_SAMPLES)];
    return best_plane(samples, SPLIT_SAMPLES, SPLIT_BINS, halves);
}

// Returns how many are on the left. It swaps every item, which is faster than a branch.
static int partition(box *items, int count, split_plane p) {
    box *right = items;
    for (box *item = items; item < items + count; item++) {
        box moved = *item;
        float place = (item->lower[p.axis] + item->upper[p.axis] - p.origin) * p.scale;
        *item = *right;
        *right = moved;
        right += !(place >= (float)p.bin);
    }
    return (int)(right - items);
}

// Shortens `*r` to its left part, and returns the right.
static tree_range split(const tree_job *j, tree_range *r) {
    box *items = (box *)j->spare + r->begin;
    int count = r->end - r->begin;
    split_plane p = count == 2 || must_halve(*r) ? (split_plane){0} : choose_plane(items, count, j->halves);
    int middle = r->begin + (p.bin ? partition(items, count, p) : count / 2);
    j->levels[middle - 1] = (unsigned char)r->level++;
    tree_range right = {middle, r->end, r->level};
    r->end = middle;
    return right;
}

static void finish(const tree_job *j, tree_range r) {
    while (r.end - r.begin > j->leaf_size) finish(j, split(j, &r));
    for (int i = r.begin; i < r.end; i++) j->order[i] = ((ints)((box *)j->spare)[i].lower)[3] ^ INDEX_MARK;
}

static void prepare(const tree_job *job, tree_range r, int64_t begin, int64_t end) {
    const tree_job j = *job;
    for (int64_t i = r.begin + begin; i < r.begin + end; i++) {
        box b = load_guide(&j, j.order[i]);
        ints lower = (ints)b.lower;
        lower[3] = j.order[i] | INDEX_MARK;
        ((box *)j.spare)[i] = (box){(floats)lower, b.upper};
        if (i + 1 < r.end) j.levels[i] = UNSPLIT_LEVEL;
    }
}

// ---- Threads

// The parts of one long range. It is split until every thread can have several.
typedef struct sharing {
    const tree_job *job;
    int longest; // of a range that one thread takes alone
    int count;
    tree_range parts[MOST_SHARES];
} sharing;

static void prepare_share(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const sharing *s = context;
    prepare(s->job, s->parts[0], begin, end);
}

static void split_shares(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    sharing *s = context;
    for (tree_range *r = s->parts + begin; r < s->parts + end; r++) {
        if (r->end - r->begin <= s->longest) continue;
        tree_range right = split(s->job, r);
        s->parts[__atomic_fetch_add(&s->count, 1, __ATOMIC_RELAXED)] = right;
    }
}

static void finish_shares(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const sharing *s = context;
    for (int64_t i = begin; i < end; i++) finish(s->job, s->parts[i]);
}

static void do_short_ranges(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const sharing *s = context;
    for (const tree_range *r = s->job->ranges + begin; r < s->job->ranges + end; r++) {
        if (r->end - r->begin > s->longest) continue;
        prepare(s->job, *r, 0, r->end - r->begin);
        finish(s->job, *r);
    }
}

weft_status tree_split_ranges(const void *job) {
    const tree_job *j = job;
    int threads = pool_size(), range_count = j->counters[RANGE_COUNT];
    sharing s;
    s.job = j;
    s.longest = (int)max_i64(ITEM_GRAIN / 2, j->item_count / (8 * threads));
    pool_run(do_short_ranges, &s, range_count, 1, j->item_count > ITEM_GRAIN / 2 ? threads : 1);
    for (const tree_range *r = j->ranges; r < j->ranges + range_count; r++) {
        if (r->end - r->begin <= s.longest) continue;
        s.parts[0] = *r;
        s.count = 1;
        pool_run(prepare_share, &s, r->end - r->begin, ITEM_GRAIN, threads);
        for (int before = 0; s.count > before && 2 * s.count <= MOST_SHARES;)
            pool_run(split_shares, &s, before = s.count, 1, threads);
        pool_run(finish_shares, &s, s.count, 1, threads);
    }
    return WEFT_OK;
}
