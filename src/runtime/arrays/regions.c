// A treap in the order of addresses. Each node has a region that covers its subtree, so a search skips the
// subtrees that the query cannot meet. A node's priority is a hash of its own address.
#include "runtime/arrays/regions.h"

#include "base/hash.h"

// ---- Regions

// Of the view's strides, the period is the one that leaves the widest gaps.
region region_of_view(const view *v) {
    size_t size_bytes;
    uintptr_t low = (uintptr_t)view_extent(v, &size_bytes);
    region best = region_between(low, low + size_bytes);
    if (view_is_dense(v)) return best;
    IN_STANDARD_FLOAT_MODE;
    double least_share = 1;
    for (int d = 0; d < v->ndim; d++) {
        int64_t period = llabs(v->strides_bytes[d]);
        if (!period || v->shape[d] < 2) continue;
        int64_t width = view_width_within(v, period);
        double share = (double)width / (double)period;
        if (share >= least_share) continue;
        least_share = share;
        best.period = (size_t)period;
        best.width = (size_t)width;
    }
    return best;
}

// Both regions also repeat with any divisor of their periods.
static size_t common_period(const region *a, const region *b) {
    size_t x = a->period, y = b->period;
    while (y) {
        size_t rest = x % y;
        x = y;
        y = rest;
    }
    return x;
}

static bool may_meet(const region *a, const region *b) {
    if (a->low >= b->high || b->low >= a->high) return false;
    if (a->low > b->low) return may_meet(b, a);
    size_t period = common_period(a, b);
    if (!period) return true;
    size_t phase = (b->low - a->low) % period;
    return phase < a->width || b->width > period - phase;
}

// `later` starts no lower than `first`.
static region cover(const region *first, const region *later) {
    region both = region_between(first->low, first->high > later->high ? first->high : later->high);
    both.period = common_period(first, later);
    if (!both.period) return both;
    size_t reach = (later->low - first->low) % both.period + later->width;
    both.width = first->width > reach ? first->width : reach;
    return both;
}

// ---- Changing the tree

static bool comes_before(const region_node *a, const region_node *b) {
    if (a->own.low != b->own.low) return a->own.low < b->own.low;
    if (a->own.high != b->own.high) return a->own.high < b->own.high;
    return (uintptr_t)a < (uintptr_t)b;
}

static uint64_t priority(const region_node *node) { return hash_mix(hash_mix(0, (uintptr_t)node), 0); }

static region_node *summarize(region_node *node) {
    node->subtree = node->left ? cover(&node->left->subtree, &node->own) : node->own;
    if (node->right) node->subtree = cover(&node->subtree, &node->right->subtree);
    return node;
}

static void split(region_node *tree, const region_node *at, region_node **out_left, region_node **out_right) {
    if (!tree) {
        *out_left = *out_right = NULL;
    } else if (comes_before(tree, at)) {
        split(tree->right, at, &tree->right, out_right);
        *out_left = summarize(tree);
    } else {
        split(tree->left, at, out_left, &tree->left);
        *out_right = summarize(tree);
    }
}

static region_node *join(region_node *left, region_node *right) {
    if (!left || !right) return left ? left : right;
    if (priority(left) > priority(right)) {
        left->right = join(left->right, right);
        return summarize(left);
    }
    right->left = join(left, right->left);
    return summarize(right);
}

static region_node *with_node(region_node *tree, region_node *node) {
    if (!tree || priority(node) > priority(tree)) {
        split(tree, node, &node->left, &node->right);
        return summarize(node);
    }
    region_node **side = comes_before(node, tree) ? &tree->left : &tree->right;
    *side = with_node(*side, node);
    return summarize(tree);
}

static region_node *without_node(region_node *tree, const region_node *node) {
    if (tree == node) return join(tree->left, tree->right);
    region_node **side = comes_before(node, tree) ? &tree->left : &tree->right;
    *side = without_node(*side, node);
    return summarize(tree);
}

void regions_add(region_index *index, region_node *node, region r) {
    node->own = r;
    index->root = with_node(index->root, node);
}

void regions_remove(region_index *index, region_node *node) { index->root = without_node(index->root, node); }

static void release_tree(region_node *tree, void (*release)(region_node *)) {
    if (!tree) return;
    release_tree(tree->left, release);
    release_tree(tree->right, release);
    release(tree);
}

void regions_clear(region_index *index, void (*release)(region_node *node)) {
    region_node *tree = index->root;
    index->root = NULL;
    release_tree(tree, release);
}

// ---- Searching

static region_node *first_meeting(region_node *tree, const region *r, const region_node *after) {
    for (; tree && may_meet(&tree->subtree, r); tree = tree->right) {
        if (after && !comes_before(after, tree)) continue;
        region_node *found = first_meeting(tree->left, r, after);
        if (found) return found;
        if (may_meet(&tree->own, r)) return tree;
    }
    return NULL;
}

region_node *regions_next_meeting(const region_index *index, region r, const region_node *after) {
    return first_meeting(index->root, &r, after);
}

region_node *regions_next(const region_index *index, const region_node *after) {
    region_node *found = NULL;
    for (region_node *tree = index->root; tree;) {
        bool is_later = !after || comes_before(after, tree);
        if (is_later) found = tree;
        tree = is_later ? tree->left : tree->right;
    }
    return found;
}

static region_node *first_from(region_node *tree, const region *r) {
    region_node *found = NULL;
    while (tree) {
        bool is_reached = tree->own.low != r->low ? tree->own.low > r->low : tree->own.high >= r->high;
        if (is_reached) found = tree;
        tree = is_reached ? tree->left : tree->right;
    }
    return found;
}

region_node *regions_next_alike(const region_index *index, const region *r, const region_node *after) {
    region_node *found = after ? regions_next(index, after) : first_from(index->root, r);
    return found && found->own.low == r->low && found->own.high == r->high ? found : NULL;
}
