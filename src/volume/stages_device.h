// The stages that build a grid from points and list its voxels. Each is a function of one item, for both
// devices.
//
// A build sorts nothing. A hash set finds the upper nodes, which are few and are ranked by their keys. Then,
// level by level, each point sets a bit in the mask of its node, and a scan of the bit counts numbers the
// children. So the nodes come out in the order of the tree, whatever the order of the points.
#ifndef WEFT_VOLUME_STAGES_DEVICE_H
#define WEFT_VOLUME_STAGES_DEVICE_H

#include "primitives/atomics_device.h"
#include "volume/nanovdb_device.h"

enum { VOLUME_STAGE_BLOCK = 256 };
enum { BUILD_INVALID_POINT = 16 };

// What a build has found. The counts are of the children of each level, so of voxels first, and may pass the
// capacity.
typedef struct build_tally {
    int children[VDB_ROOT + 1], status;
} build_tally;

typedef struct build_node {
    int origin[3], parent;
} build_node;

typedef struct build_point {
    int voxel[3];
    int place; // its slot in the set, and then its node at the latest level; -1 once it is left out
} build_point;

// Scratch for the nodes of one level.
typedef struct build_level {
    build_node *nodes;
    vdb_word *masks; // of children
    int *firsts; // for each word of the masks and one more: its bit count, and after the scan its first child
} build_level;

typedef struct stage_arguments {
    char *grid;
    vdb_layout layout;
    int level; // that a stage works on

    vdb_header header;
    union {
        vdb_word words[VDB_MOST_VALUE_BYTES / 8];
        unsigned halves[VDB_MOST_VALUE_BYTES / 4];
        unsigned char bytes[VDB_MOST_VALUE_BYTES];
    } background;               // the value, over and over
    int capacity[VDB_ROOT + 1]; // for the children of each level
    const void *points;
    const int *point_mask;
    int point_count, in_world_space;
    build_point *located;
    build_tally *tally;
    unsigned *status;
    vdb_word *set;  // the order of each key plus 1, or 0
    int *set_ranks; // plus 1; 0 if the key came too late
    int *set_places, set_bits;
    build_level levels[VDB_ROOT];

    int *out;
    long long out_count;
} stage_arguments;

// ---- Helpers

VDB_FUNCTION int child_count(const stage_arguments *a, int level) {
    return a->tally->children[level] < a->capacity[level] ? a->tally->children[level] : a->capacity[level];
}

VDB_FUNCTION long long node_count(const stage_arguments *a, int level) { return child_count(a, level + 1); }

VDB_FUNCTION vdb_header *header_of(const stage_arguments *a) { return (vdb_header *)a->grid; }

VDB_FUNCTION char *node_at(const stage_arguments *a, int level, long long index) {
    return a->grid + (VDB_TREE + a->header.level_offsets[level]) + index * a->layout.node[level];
}

// False if the point is in no voxel.
VDB_FUNCTION bool voxel_of(const stage_arguments *a, long long point, int out[3]) {
    if (!a->in_world_space) {
        for (int axis = 0; axis < 3; axis++) out[axis] = ((const int *)a->points)[3 * point + axis];
        return true;
    }
    float p[3];
    for (int axis = 0; axis < 3; axis++)
        p[axis] = ((const float *)a->points)[3 * point + axis] - a->header.translation32[axis];
    for (long long axis = 0; axis < 3; axis++) {
        const float *row = a->header.inverse32 + 3 * axis;
        double shifted = (double)(row[0] * p[0] + row[1] * p[1] + row[2] * p[2]) + 0.5;
        if (!(shifted >= -2147483648.0 && shifted < 2147483648.0)) return false;
        out[axis] = (int)shifted - (shifted < (int)shifted);
    }
    return true;
}

// The slot of the set that has the voxel's key, or is given it. It is -1 only once the set is past its
// capacity.
VDB_FUNCTION int add_to_set(const stage_arguments *a, const int voxel[3]) {
    vdb_word key = vdb_key_order(vdb_key_of(voxel)) + 1;
    int size = 1 << a->set_bits, slot = (int)(key * 0x9e3779b97f4a7c15ull >> (64 - a->set_bits));
    for (int tries = 0; tries < size; tries++, slot = (slot + 1) & (size - 1)) {
        vdb_word found = cached_read(&a->set[slot]);
        if (!found) found = shared_read(&a->set[slot]);
        if (!found) {
            if (shared_read_int(&a->tally->children[VDB_ROOT]) > a->capacity[VDB_ROOT]) return -1;
            found = shared_swap(&a->set[slot], 0ull, key);
        }
        if (!found) {
            int place = shared_add(&a->tally->children[VDB_ROOT], 1);
            if (place < a->capacity[VDB_ROOT]) a->set_places[place] = slot;
        }
        if (!found || found == key) return slot;
    }
    return -1;
}

VDB_FUNCTION void empty_bounds(vdb_bounds *b) {
    for (int axis = 0; axis < 3; axis++) b->min[axis] = 0x7fffffff, b->max[axis] = -0x7fffffff - 1;
}

VDB_FUNCTION void widen_parent(const stage_arguments *a, int level, long long index, const vdb_bounds *b) {
    vdb_bounds *outer = (vdb_bounds *)node_at(a, level + 1, a->levels[level].nodes[index].parent);
    for (int axis = 0; axis < 3; axis++) {
        if (b->min[axis] < shared_read_int(&outer->min[axis])) shared_min(&outer->min[axis], b->min[axis]);
        if (b->max[axis] > shared_read_int(&outer->max[axis])) shared_max(&outer->max[axis], b->max[axis]);
    }
}

// ---- Finding the nodes

VDB_FUNCTION void stage_collect(const stage_arguments *a, long long point) {
    build_point *p = &a->located[point];
    p->place = -1;
    if (a->point_mask && !a->point_mask[point]) return;
    if (!voxel_of(a, point, p->voxel)) {
        if (!shared_read_int(&a->tally->status)) shared_or(&a->tally->status, (int)BUILD_INVALID_POINT);
        return;
    }
    p->place = add_to_set(a, p->voxel);
}

VDB_FUNCTION void stage_rank(const stage_arguments *a, long long place) {
    int slot = a->set_places[place], rank = 0, count = child_count(a, VDB_ROOT);
    for (int other = 0; other < count; other++) rank += a->set[a->set_places[other]] < a->set[slot];
    a->set_ranks[slot] = rank + 1;
    build_node *node = &a->levels[VDB_UPPER].nodes[rank];
    vdb_key_origin(vdb_key_order(a->set[slot] - 1), node->origin);
    node->parent = 0;
}

VDB_FUNCTION void stage_mark(const stage_arguments *a, long long point) {
    build_point *p = &a->located[point];
    int level = a->level, node = p->place, voxel[3] = {p->voxel[0], p->voxel[1], p->voxel[2]};
    if (node < 0) return;
    if (level == VDB_UPPER) {
        node = a->set_ranks[node] - 1;
    } else {
        const build_level *above = &a->levels[level + 1];
        int slot = vdb_slot_of(level + 1, voxel);
        long long word = (long long)node * vdb_mask_words(level + 1) + slot / 64;
        bool is_kept = above->masks[word] >> slot % 64 & 1;
        node = is_kept ? above->firsts[word] + vdb_bits_below(above->masks[word], slot % 64) : -1;
    }
    p->place = node;
    if (node < 0) return;
    const build_level *own = &a->levels[level];
    int slot = vdb_slot_of(level, voxel);
    long long word = (long long)node * vdb_mask_words(level) + slot / 64;
    vdb_word bit = 1ull << slot % 64;
    if (!(shared_read(&own->masks[word]) & bit)) shared_or(&own->masks[word], bit);
}

VDB_FUNCTION void stage_count(const stage_arguments *a, long long word) {
    const build_level *own = &a->levels[a->level];
    if (own->masks[word]) own->firsts[word] = vdb_popcount(own->masks[word]);
}

// Places the children of a word of the masks, and drops those for which there is no room.
VDB_FUNCTION void stage_settle(const stage_arguments *a, long long word) {
    int level = a->level, words = vdb_mask_words(level), parent = (int)(word / words);
    const build_level *own = &a->levels[level];
    int child = own->firsts[word];
    vdb_word rest = own->masks[word];
    for (; rest && child < a->capacity[level]; rest &= rest - 1, child++) {
        if (level == VDB_LEAF) continue;
        build_node *node = &a->levels[level - 1].nodes[child];
        vdb_slot_origin(level, own->nodes[parent].origin, (int)(word % words) * 64 + vdb_lowest_bit(rest),
                        node->origin);
        node->parent = parent;
    }
    if (rest) own->masks[word] ^= rest;
}

// ---- Writing the grid, whose bytes start as zeros or as an earlier build

VDB_FUNCTION void stage_start(const stage_arguments *a, long long byte) {
    a->grid[byte] = ((const char *)&a->header)[byte];
    if (byte) return;
    vdb_root *root = (vdb_root *)node_at(a, VDB_ROOT, 0);
    empty_bounds(&root->bounds);
    root->entry_count = (unsigned)node_count(a, VDB_UPPER);
    for (int i = 0; i < a->layout.value; i++)
        ((unsigned char *)root)[a->layout.background + i] = a->background.bytes[i];
}

VDB_FUNCTION void stage_link(const stage_arguments *a, long long item) {
    int level = a->level, slot = (int)(item & (vdb_slots(level) - 1)), bit = slot % 64;
    long long index = item >> 3 * vdb_bits(level);
    const build_level *own = &a->levels[level];
    char *node = node_at(a, level, index),
         *cell = node + a->layout.table[level] + (long long)slot * a->layout.slot;
    vdb_word mask = own->masks[item / 64];
    for (int i = 0; i < a->layout.slot / 8; i++) ((vdb_word *)cell)[i] = a->background.words[i];
    if (mask >> bit & 1)
        *(long long *)cell = node_at(a, level - 1, own->firsts[item / 64] + vdb_bits_below(mask, bit)) - node;
    if (!bit) ((vdb_word *)(node + vdb_child_mask(level)))[slot / 64] = mask;
    if (slot) return;
    empty_bounds((vdb_bounds *)node);
    if (level != VDB_UPPER) return;
    char *root = node_at(a, VDB_ROOT, 0);
    vdb_entry *entry = (vdb_entry *)(root + a->layout.node[VDB_ROOT] + index * a->layout.entry);
    entry->key = vdb_key_of(own->nodes[index].origin);
    entry->child = node - root;
}

VDB_FUNCTION void stage_leaves(const stage_arguments *a, long long index) {
    enum { HAS_BOUNDS = 2 };
    const build_level *own = &a->levels[VDB_LEAF];
    vdb_leaf *leaf = (vdb_leaf *)node_at(a, VDB_LEAF, index);
    bool by_voxels = a->layout.numbering == VDB_BY_VOXELS;
    vdb_word sums = 0, plane = 0;
    int count = 0, used[3] = {0, 0, 0}; // a bit for each coordinate that has an active voxel
    for (int x = 0; x < 8; x++) {
        vdb_word word = leaf->active[x] = by_voxels ? own->masks[8 * index + x] : ~0ull;
        if (x) sums |= (vdb_word)count << 9 * (x - 1);
        count += vdb_popcount(word);
        plane |= word;
        used[0] |= (word != 0) << x;
    }
    for (int y = 0; y < 8; y++) {
        int row = (int)(plane >> 8 * y & 255);
        used[1] |= (row != 0) << y;
        used[2] |= row;
    }
    vdb_bounds b;
    for (int axis = 0; axis < 3; axis++) {
        int low = count ? vdb_lowest_bit((vdb_word)used[axis]) : 0, high = low;
        while (used[axis] >> (high + 1)) high++;
        b.min[axis] = leaf->min[axis] = own->nodes[index].origin[axis] + low;
        b.max[axis] = own->nodes[index].origin[axis] + high;
        leaf->extent[axis] = (unsigned char)(high - low);
    }
    leaf->flags = count ? HAS_BOUNDS : 0;
    if (count) widen_parent(a, VDB_LEAF, index, &b);
    if (a->layout.numbering == VDB_BY_PLACE) return;
    leaf->first_index = 1 + (vdb_word)(by_voxels ? own->firsts[8 * index] : 512 * index);
    leaf->sums = by_voxels ? sums : 0;
}

// Each 16 voxels of a leaf have an item. It writes every 32nd word, so that a warp's stores are adjacent.
VDB_FUNCTION void stage_fill(const stage_arguments *a, long long item) {
    unsigned *words = (unsigned *)(node_at(a, VDB_LEAF, item / 32) + a->layout.table[VDB_LEAF]);
    int period = a->layout.value / (a->layout.value % 4 ? 1 : 4), first = (int)(item % 32);
    for (int at = first, from = first % period, step = 32 % period; at < 128 * a->layout.value; at += 32) {
        words[at] = a->background.halves[from];
        from += step - (from + step < period ? 0 : period);
    }
}

VDB_FUNCTION void stage_widen(const stage_arguments *a, long long index) {
    widen_parent(a, a->level, index, (const vdb_bounds *)node_at(a, a->level, index));
}

VDB_FUNCTION void stage_finish(const stage_arguments *a, long long item) {
    vdb_header *h = header_of(a);
    for (int level = 0; level < VDB_ROOT; level++) h->node_counts[level] = (unsigned)node_count(a, level);
    h->voxel_count = (vdb_word)(a->layout.numbering == VDB_BY_VOXELS ? child_count(a, VDB_LEAF)
                                                                     : 512 * node_count(a, VDB_LEAF));
    if (a->layout.numbering != VDB_BY_PLACE) h->value_count = h->voxel_count + 1;
    const vdb_bounds *b = (const vdb_bounds *)node_at(a, VDB_ROOT, item);
    for (int axis = 0; axis < 3 && h->voxel_count; axis++) {
        double low = h->translation[axis], high = low;
        for (int k = 0; k < 3; k++) {
            double from = h->matrix[3 * axis + k] * b->min[k],
                   to = h->matrix[3 * axis + k] * (b->max[k] + 1.0);
            low += from < to ? from : to;
            high += from < to ? to : from;
        }
        h->world_bounds[axis] = low;
        h->world_bounds[3 + axis] = high;
    }
    // The public bits are for tiles, lower nodes and upper nodes, and then for voxels.
    int status = a->tally->status;
    for (int level = 0; level <= VDB_ROOT; level++) {
        if (a->tally->children[level] > a->capacity[level]) status |= level ? 1 << (level - 1) : 8;
    }
    if (a->status) *a->status = (unsigned)status;
}

// ---- Listing

VDB_FUNCTION void stage_list_tiles(const stage_arguments *a, long long index) {
    const vdb_leaf *leaf = (const vdb_leaf *)node_at(a, VDB_LEAF, index);
    for (int axis = 0; axis < 3 && index < a->out_count; axis++)
        a->out[3 * index + axis] = leaf->min[axis] & ~7;
}

// An item is a row of 8 voxels.
VDB_FUNCTION void stage_list_voxels(const stage_arguments *a, long long item) {
    const vdb_leaf *leaf = (const vdb_leaf *)node_at(a, VDB_LEAF, item / 64);
    int first = (int)(item % 64) * 8, x = first / 64, row = 255;
    long long index =
        a->layout.numbering == VDB_BY_PLACE ? 8 * item : (long long)leaf->first_index - 1 + first;
    if (a->layout.numbering == VDB_BY_VOXELS) {
        row = (int)(leaf->active[x] >> first % 64 & 255);
        if (!row) return;
        index += (x ? (int)(leaf->sums >> 9 * (x - 1) & 511) : 0) +
                 vdb_bits_below(leaf->active[x], first % 64) - first;
    }
    for (int z = 0; z < 8 && index < a->out_count; z++) {
        if (row >> z & 1) vdb_slot_origin(VDB_LEAF, leaf->min, first + z, a->out + 3 * index++);
    }
}

// Each stage, and how many items it has, given the function `NODES` for the nodes of a level.
#define VOLUME_STAGES(X, NODES)                                                                              \
    X(collect, a->point_count)                                                                               \
    X(rank, NODES(a, VDB_UPPER))                                                                             \
    X(mark, a->point_count)                                                                                  \
    X(count, NODES(a, a->level) * vdb_mask_words(a->level))                                                  \
    X(settle, NODES(a, a->level) * vdb_mask_words(a->level))                                                 \
    X(start, (long long)sizeof(vdb_header))                                                                  \
    X(link, NODES(a, a->level) * vdb_slots(a->level))                                                        \
    X(leaves, NODES(a, VDB_LEAF))                                                                            \
    X(fill, NODES(a, VDB_LEAF) * 32)                                                                         \
    X(widen, NODES(a, a->level))                                                                             \
    X(finish, 1)                                                                                             \
    X(list_tiles, NODES(a, VDB_LEAF))                                                                        \
    X(list_voxels, NODES(a, VDB_LEAF) * 64)

// In a build, or else in the grid.
VDB_FUNCTION long long present_nodes(const stage_arguments *a, int level) {
    return a->tally ? node_count(a, level) : header_of(a)->node_counts[level];
}

#endif
