// Copies the items in leaf order and fits the boxes of a tree to them, on the CPU.
#include "geometry/tree/cpu.h"

enum { TOP_DEPTH = 10, LOOK_AHEAD = 32, BATCH_NODES = 127, BATCH_ITEMS = (BATCH_NODES + 1) * TREE_MAX_LEAF };

// These take the link and `next` along in the fourth lanes.
static inline box load_box(const tree_slot *slot) {
    const loose_floats *halves = (const loose_floats *)slot;
    return (box){halves[0], halves[1]};
}

static inline void store_box(tree_slot *slot, box b) {
    loose_floats *halves = (loose_floats *)slot;
    ints axes = {-1, -1, -1, 0};
    halves[0] = choose(axes, b.lower, halves[0]);
    halves[1] = choose(axes, b.upper, halves[1]);
}

static inline void fit_node(tree_slot *slots, int slot) {
    const tree_slot *children = slots + slots[slot].link;
    store_box(slots + slot, box_union(load_box(children), load_box(children + 1)));
}

// Leaf order jumps about in the source, which the processor cannot foresee.
static inline void fetch_ahead(const tree_job *j, int position, const float *dest) {
    int64_t item = j->order[min_i64(position + LOOK_AHEAD, j->item_count - 1)];
    __builtin_prefetch(j->source[1] + (j->corner_count == 3 ? 3 * item : item) * j->strides[1]);
    if (j->corner_count == 2) __builtin_prefetch(j->source[0] + item * j->strides[0]);
    __builtin_prefetch((const void *)((uintptr_t)dest + sizeof(floats) * 3 * LOOK_AHEAD), 1);
}

static inline __attribute__((always_inline)) void copy_items(tree_job j, int corner_count, int first, int end,
                                                             box *out) {
    j.corner_count = corner_count;
    float *dest = j.corners + (int64_t)first * 3 * corner_count;
    for (int i = first; i < end; i++, out++, dest += (ptrdiff_t)3 * corner_count) {
        fetch_ahead(&j, i, dest);
        floats corners[3];
        if (__builtin_expect(load_corners(&j, j.order[i], corners), 1)) {
            *out = box_around(corners);
        } else {
            *out = empty_box();
            corners[0] = corners[1] = corners[2] = splat(NAN);
        }
        // The fourth lane falls on the next corner, which after the last may be another thread's.
        *(loose_floats *)dest = corners[0];
        if (corner_count == 3) *(loose_floats *)(dest + 3) = corners[1];
        if (i + 1 < end)
            *(loose_floats *)(dest + (ptrdiff_t)3 * (corner_count - 1)) = corners[2];
        else
            store_point(dest + (ptrdiff_t)3 * (corner_count - 1), corners[2]);
    }
}

// A small subtree is listed first, so that no branch depends on its shape.
static __attribute__((noinline)) void fit_batch(const tree_job *j, int root) {
    tree_slot *slots = j->slots;
    int inner[BATCH_NODES + 1], leaves[BATCH_NODES + 2], inner_count = slots[root].link > 0;
    int leaf_count = !inner_count, lowest = INT32_MAX, highest = 0;
    inner[0] = leaves[0] = root;
    for (int k = 0; k < inner_count; k++) {
#pragma GCC unroll 2
        for (int side = 0, children = slots[inner[k]].link; side < 2; side++) {
            inner[inner_count] = leaves[leaf_count] = children + side;
            bool is_leaf = slots[children + side].link < 0;
            inner_count += !is_leaf;
            leaf_count += is_leaf;
        }
    }
    for (int k = 0; k < leaf_count; k++) {
        lowest = (int)min_i64(lowest, ~slots[leaves[k]].link);
        highest = (int)max_i64(highest, ~slots[leaves[k]].link);
    }

    box boxes[BATCH_ITEMS];
    int first = lowest >> TREE_LEAF_BITS, end = (highest >> TREE_LEAF_BITS) + highest % TREE_MAX_LEAF + 1;
    if (j->corner_count == 3)
        copy_items(*j, 3, first, end, boxes);
    else
        copy_items(*j, 2, first, end, boxes);
    for (int k = 0, leaf_size = j->leaf_size; k < leaf_count; k++) {
        unsigned leaf = (unsigned)~slots[leaves[k]].link, last = leaf % TREE_MAX_LEAF;
        const box *own = boxes + ((int)(leaf >> TREE_LEAF_BITS) - first);
        box bounds = box_union(own[0], own[last]);
        for (int i = 1; i < leaf_size - 1; i++) bounds = box_union(bounds, own[min_i64(i, last)]);
        store_box(slots + leaves[k], bounds);
    }
    while (inner_count--) fit_node(slots, inner[inner_count]);
}

// The slot has the nodes from `first` up to `end`.
typedef struct subtree {
    int slot, first, end;
} subtree;

static subtree child_of(const tree_job *j, subtree s, int side) {
    int link = j->slots[s.slot].link;
    return side ? (subtree){link + 1, link / 2 + 1, s.end} : (subtree){link, s.first, link / 2};
}

static void fit_subtree(const tree_job *j, subtree s) {
    if (s.end - s.first <= BATCH_NODES) {
        for (int node = s.first; node < min_i64(s.end + BATCH_NODES, j->item_count); node++)
            __builtin_prefetch(j->slots + (ptrdiff_t)2 * node); // its own, and those of the next batch
        fit_batch(j, s.slot);
        return;
    }
    for (int side = 0; side < 2; side++) fit_subtree(j, child_of(j, s, side));
    fit_node(j->slots, s.slot);
}

// The top of the tree is cut off, and threads share out the subtrees below it.
typedef struct fitting {
    const tree_job *job;
    int subtree_count, top_count;
    subtree subtrees[1 << TOP_DEPTH];
    int top[1 << TOP_DEPTH]; // slots; a child comes before its parent
} fitting;

static void cut(fitting *f, subtree s, int depth) {
    if (s.end - s.first < ITEM_GRAIN / 4 || depth == TOP_DEPTH) {
        f->subtrees[f->subtree_count++] = s;
        return;
    }
    for (int side = 0; side < 2; side++) cut(f, child_of(f->job, s, side), depth + 1);
    f->top[f->top_count++] = s.slot;
}

static void fit_subtrees(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const fitting *f = context;
    for (int64_t i = begin; i < end; i++) fit_subtree(f->job, f->subtrees[i]);
}

weft_status tree_fit(const void *job) {
    const tree_job *j = job;
    if (has_nothing_to_fit(j)) return WEFT_OK;
    fitting f;
    f.job = j;
    f.subtree_count = f.top_count = summary_of(j)->has_bad_index = 0;
    cut(&f, (subtree){0, 1, summary_of(j)->node_count + 1}, 0);
    pool_run(fit_subtrees, &f, f.subtree_count, 1, pool_size());
    for (int i = 0; i < f.top_count; i++) fit_node(j->slots, f.top[i]);
    return WEFT_OK;
}
