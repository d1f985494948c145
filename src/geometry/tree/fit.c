// Copies the items in leaf order and fits the boxes of a tree to them, on the CPU.
#include "geometry/tree/cpu.h"

enum { TOP_DEPTH = 10 };

static box load_box(const tree_slot *slot) { return (box){load_point(slot->lower), load_point(slot->upper)}; }

static void store_box(tree_slot *slot, box b) {
    store_point(slot->lower, b.lower);
    store_point(slot->upper, b.upper);
}

static inline box fit_leaf(const tree_job *j, int link) {
    box bounds = empty_box();
    int64_t first = ~link >> TREE_LEAF_BITS, last = first + (~link & (TREE_MAX_LEAF - 1));
    for (int64_t i = first; i <= last; i++) {
        floats corners[3];
        if (load_corners(j, j->order[i], corners))
            bounds = box_union(bounds, box_around(corners));
        else
            corners[0] = corners[1] = corners[2] = splat(NAN);
        float *dest = j->corners + 3 * i * j->corner_count;
        store_point(dest, corners[0]);
        store_point(dest + 3, corners[1]);
        if (j->corner_count == 3) store_point(dest + 6, corners[2]);
    }
    return bounds;
}

static void fit_subtree(const tree_job *restrict j, tree_slot *slot) {
    if (slot->link < 0) {
        store_box(slot, fit_leaf(j, slot->link));
        return;
    }
    tree_slot *children = j->slots + slot->link;
    fit_subtree(j, children);
    fit_subtree(j, children + 1);
    store_box(slot, box_union(load_box(children), load_box(children + 1)));
}

// The top of the tree is cut off, and threads share out the subtrees below it.
typedef struct fitting {
    const tree_job *job;
    int subtree_count, top_count;
    int subtrees[1 << TOP_DEPTH], top[1 << TOP_DEPTH]; // slots; a child comes before its parent
} fitting;

// The slot has the nodes from `first` up to `end`.
static void cut(fitting *f, int slot, int first, int end, int depth) {
    int link = f->job->slots[slot].link;
    if (end - first < ITEM_GRAIN / 4 || depth == TOP_DEPTH) {
        f->subtrees[f->subtree_count++] = slot;
        return;
    }
    cut(f, link, first, link / 2, depth + 1);
    cut(f, link + 1, link / 2 + 1, end, depth + 1);
    f->top[f->top_count++] = slot;
}

static void fit_subtrees(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const fitting *f = context;
    for (int64_t i = begin; i < end; i++) fit_subtree(f->job, f->job->slots + f->subtrees[i]);
}

weft_status tree_fit(const void *job) {
    const tree_job *j = job;
    if (has_nothing_to_fit(j)) return WEFT_OK;
    fitting f;
    f.job = j;
    f.subtree_count = f.top_count = summary_of(j)->has_bad_index = 0;
    cut(&f, 0, 1, summary_of(j)->node_count + 1, 0);
    pool_run(fit_subtrees, &f, f.subtree_count, 1, pool_size());
    for (int i = 0; i < f.top_count; i++) {
        tree_slot *slot = j->slots + f.top[i], *children = j->slots + slot->link;
        store_box(slot, box_union(load_box(children), load_box(children + 1)));
    }
    return WEFT_OK;
}
