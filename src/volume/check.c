// Decides whether bytes are a grid. Kernels follow its offsets unchecked, so each is proved here to lead to
// the start of a node of the next level, and the levels to keep apart, so that no store can change an offset.
#include "volume/nanovdb.h"

_Static_assert(sizeof(vdb_header) == 736 && offsetof(vdb_header, level_offsets) == VDB_TREE, "the header");
_Static_assert(sizeof(vdb_feature) == 288 && sizeof(vdb_leaf) == 96, "the records");

static const char *const LEVEL_NAMES[] = {"leaves", "lower nodes", "upper nodes", "root"};

typedef struct span {
    vdb_word start, end;
} span;

typedef struct checker {
    const char *grid;
    const vdb_header *header;
    vdb_summary *summary;
    span levels[VDB_ROOT + 1];
    vdb_word reached[VDB_ROOT], most_values;
} checker;

weft_status vdb_check_header(const vdb_header *h, size_t size_bytes) {
    if (size_bytes < sizeof *h) return VDB_DAMAGED("%zu bytes are too few for a grid", size_bytes);
    if (memcmp(h->magic, "NanoVDB0", 8) != 0 && memcmp(h->magic, "NanoVDB1", 8) != 0)
        return VDB_DAMAGED("a grid does not start with \"NanoVDB\"");
    if (h->version >> 21 != 32)
        return FAIL(WEFT_IO_ERROR, "expected a grid of NanoVDB 32, but found version %u", h->version >> 21);
    if (h->size_bytes < sizeof *h || h->size_bytes > size_bytes || h->size_bytes % 8)
        return VDB_DAMAGED("a grid claims %llu bytes, where there are %zu", h->size_bytes, size_bytes);
    if (h->grid_index >= h->grid_count || h->grid_count > INT32_MAX)
        return VDB_DAMAGED("a grid claims to be number %u of %u", h->grid_index, h->grid_count);
    return WEFT_OK;
}

// Whether `count` items from `start` lie in the grid, clear of the header and of the levels that are placed.
static bool place(const checker *c, vdb_word start, vdb_word count, vdb_word item_bytes, span *out) {
    vdb_word size = c->header->size_bytes;
    if (!count || !item_bytes) return true;
    if (start < sizeof(vdb_header) || start > size || count > (size - start) / item_bytes) return false;
    span s = {start, start + count * item_bytes};
    for (const span *other = c->levels; other <= c->levels + VDB_ROOT; other++) {
        if (s.start < other->end && other->start < s.end) return false;
    }
    if (out) *out = s;
    return true;
}

static weft_status place_levels(checker *c) {
    const vdb_layout *layout = &c->summary->layout;
    for (int level = VDB_ROOT; level >= 0; level--) {
        vdb_word start = VDB_TREE + c->header->level_offsets[level], bytes = (vdb_word)layout->node[level];
        vdb_word count = level == VDB_ROOT ? 1 : c->header->node_counts[level];
        bool fits = !count || (start % 8 == 0 && place(c, start, count, bytes, NULL));
        if (fits && level == VDB_ROOT)
            bytes += ((const vdb_root *)(c->grid + start))->entry_count * (vdb_word)layout->entry;
        if (!fits || !place(c, start, count, bytes, &c->levels[level]))
            return VDB_DAMAGED("there is no room for the %s at byte %llu", LEVEL_NAMES[level], start);
        // An index grid may also number each slot, and four statistics of each node.
        c->most_values += level == VDB_ROOT ? bytes : count * (vdb_word)(vdb_slots(level) + 4);
    }
    return WEFT_OK;
}

static weft_status check_leaf(checker *c, const vdb_leaf *leaf, const int origin[3]) {
    for (int axis = 0; axis < 3; axis++) {
        if ((leaf->min[axis] & ~7) != origin[axis])
            return VDB_DAMAGED("the leaf at (%d, %d, %d) claims another place", origin[0], origin[1],
                               origin[2]);
    }
    vdb_numbering numbering = c->summary->layout.numbering;
    if (numbering == VDB_BY_PLACE) return WEFT_OK;
    vdb_word count = numbering == VDB_BY_TILES ? 512 : 0;
    bool is_right = true;
    for (int word = 0; numbering == VDB_BY_VOXELS && word < 8; word++) {
        is_right &= !word || (leaf->sums >> 9 * (word - 1) & 511) == count;
        count += (vdb_word)vdb_popcount(leaf->active[word]);
    }
    if (!is_right || (count && (!leaf->first_index || leaf->first_index > c->most_values)))
        return VDB_DAMAGED("the leaf at (%d, %d, %d) has wrong indices", origin[0], origin[1], origin[2]);
    if (count)
        c->summary->index_count = max_i64(c->summary->index_count, (int64_t)(leaf->first_index + count - 1));
    return WEFT_OK;
}

// Counting the nodes that are reached bounds the time, however often the links repeat.
static weft_status check_node(checker *c, int level, vdb_word start, const int origin[3]) {
    const vdb_layout *layout = &c->summary->layout;
    const span *all = &c->levels[level];
    if (start < all->start || start >= all->end || (start - all->start) % (vdb_word)layout->node[level] ||
        ++c->reached[level] > c->header->node_counts[level]) {
        return VDB_DAMAGED("the link to (%d, %d, %d) does not lead to one of the %s", origin[0], origin[1],
                           origin[2], LEVEL_NAMES[level]);
    }
    const char *node = c->grid + start;
    if (level == VDB_LEAF) return check_leaf(c, (const vdb_leaf *)node, origin);
    const vdb_word *children = (const vdb_word *)(node + vdb_child_mask(level));
    for (int word = 0; word < vdb_mask_words(level); word++) {
        for (vdb_word rest = children[word]; rest; rest &= rest - 1) {
            int slot = word * 64 + __builtin_ctzll(rest), corner[3];
            vdb_slot_origin(level, origin, slot, corner);
            vdb_word link = *(const vdb_word *)(node + layout->table[level] + (ptrdiff_t)slot * layout->slot);
            WEFT_TRY(check_node(c, level - 1, start + link, corner));
        }
    }
    return WEFT_OK;
}

static weft_status check_root(checker *c) {
    const vdb_layout *layout = &c->summary->layout;
    span root = c->levels[VDB_ROOT];
    vdb_word least = 0;
    c->summary->has_sorted_root = true;
    for (vdb_word at = root.start + (vdb_word)layout->node[VDB_ROOT]; at < root.end;
         at += (vdb_word)layout->entry) {
        const vdb_entry *entry = (const vdb_entry *)(c->grid + at);
        int origin[3];
        vdb_key_origin(entry->key, origin);
        if (vdb_key_of(origin) != entry->key) return VDB_DAMAGED("the root has the key %#llx", entry->key);
        c->summary->has_sorted_root &= vdb_key_order(entry->key) >= least;
        least = vdb_key_order(entry->key) + 1;
        if (entry->child) WEFT_TRY(check_node(c, VDB_UPPER, root.start + (vdb_word)entry->child, origin));
    }
    for (int level = 0; level < VDB_ROOT; level++) {
        if (c->reached[level] != c->header->node_counts[level])
            return VDB_DAMAGED("the root leads to %llu of %u %s", c->reached[level],
                               c->header->node_counts[level], LEVEL_NAMES[level]);
    }
    return WEFT_OK;
}

static const vdb_feature *feature_record(const char *grid, int index) {
    return (const vdb_feature *)(grid + ((const vdb_header *)grid)->features_offset) + index;
}

weft_volume_feature vdb_describe_feature(const char *grid, int index) {
    const vdb_feature *f = feature_record(grid, index);
    weft_volume_feature out = {f->name, vdb_type_name(f->type), vdb_value_type(f->type)};
    out.offset_bytes = f->value_count ? (size_t)((const char *)f - grid) + (size_t)f->offset : 0;
    out.value_count = (int64_t)f->value_count;
    // Older versions have flags in that field.
    bool has_size = ((const vdb_header *)grid)->version >= VDB_VERSION(6);
    out.value_bytes = has_size ? f->value_bytes : out.type ? out.type->size_bytes : 1;
    return out;
}

static weft_status check_features(const checker *c) {
    const vdb_header *h = c->header;
    if (h->feature_count &&
        (h->features_offset % 8 || h->feature_count > INT32_MAX ||
         !place(c, (vdb_word)h->features_offset, h->feature_count, sizeof(vdb_feature), NULL)))
        return VDB_DAMAGED("there is no room for a list of %u feature arrays", h->feature_count);
    for (int i = 0; i < (int)h->feature_count; i++) {
        weft_volume_feature f = vdb_describe_feature(c->grid, i);
        if (!memchr(f.name, 0, sizeof h->name) || (f.value_count && !f.value_bytes) ||
            !place(c, f.offset_bytes, (vdb_word)f.value_count, f.value_bytes, NULL))
            return VDB_DAMAGED("feature array %d does not fit in its grid", i);
    }
    return WEFT_OK;
}

weft_status vdb_check(const char *grid, size_t size_bytes, vdb_summary *out) {
    checker c = {grid, (const vdb_header *)grid, out};
    *out = (vdb_summary){0};
    WEFT_TRY(vdb_check_header(c.header, size_bytes));
    WEFT_TRY(vdb_layout_of(c.header->type, &out->layout));
    WEFT_TRY(place_levels(&c));
    WEFT_TRY(check_root(&c));
    if (out->layout.numbering == VDB_BY_PLACE)
        out->index_count = 512 * (int64_t)c.header->node_counts[VDB_LEAF];
    return check_features(&c);
}

const char *vdb_name(const char *grid, size_t *out_length) {
    enum { HAS_LONG_NAME = 1, ROLE_NAME = 3 };
    const vdb_header *h = (const vdb_header *)grid;
    for (int i = 0; h->flags & HAS_LONG_NAME && i < (int)h->feature_count; i++) {
        if (feature_record(grid, i)->role != ROLE_NAME) continue;
        weft_volume_feature f = vdb_describe_feature(grid, i);
        *out_length = strnlen(grid + f.offset_bytes, (size_t)f.value_count);
        return grid + f.offset_bytes;
    }
    *out_length = strnlen(h->name, sizeof h->name);
    return h->name;
}
