// The value types of NanoVDB, and the sizes and offsets that follow from each.
#include "volume/nanovdb.h"

typedef struct grid_type {
    const char *name;
    weft_scalar scalar;
    int length;             // 0 if the leaves are special; the other nodes then hold one `scalar`
    int statistic_bytes;    // of the mean, and of the deviation
    int special_leaf_bytes; // 0 with no length: the leaves have no one size
    vdb_numbering numbering;
} grid_type;

// By their codes.
static const grid_type TYPES[] = {
    {"?"},
    {"float", WEFT_FLOAT32, 1, 4},
    {"double", WEFT_FLOAT64, 1, 8},
    {"int16", WEFT_INT16, 1, 4},
    {"int32", WEFT_INT32, 1, 4},
    {"int64", WEFT_INT64, 1, 8},
    {"Vec3f", WEFT_FLOAT32, 3, 4},
    {"Vec3d", WEFT_FLOAT64, 3, 8},
    {"Mask", WEFT_BOOL, 0, 1, 96},
    {"Half", WEFT_FLOAT16, 1, 4},
    {"uint32", WEFT_UINT32, 1, 4},
    {"bool", WEFT_BOOL, 0, 1, 160},
    {"RGBA8", WEFT_UINT8, 4, 4},
    {"Float4", WEFT_FLOAT32, 0, 4, 352},
    {"Float8", WEFT_FLOAT32, 0, 4, 608},
    {"Float16", WEFT_FLOAT32, 0, 4, 1120},
    {"FloatN"},
    {"Vec4f", WEFT_FLOAT32, 4, 4},
    {"Vec4d", WEFT_FLOAT64, 4, 8},
    {"Index", WEFT_UINT64, 0, 8, 96, VDB_BY_TILES},
    {"OnIndex", WEFT_UINT64, 0, 8, 96, VDB_BY_VOXELS},
    {"IndexMask", WEFT_UINT64, 0, 8, 160, VDB_BY_TILES},
    {"OnIndexMask", WEFT_UINT64, 0, 8, 160, VDB_BY_VOXELS},
    {"PointIndex", WEFT_UINT64, 0, 8, 1120},
    {"Vec3u8", WEFT_UINT8, 3, 4},
    {"Vec3u16", WEFT_UINT16, 3, 4},
    {"uint8", WEFT_UINT8, 1, 4},
};

static const grid_type *type_of(unsigned code) { return &TYPES[code < COUNT_OF(TYPES) ? code : 0]; }

const char *vdb_type_name(unsigned code) { return type_of(code)->name; }

const weft_type *vdb_value_type(unsigned code) {
    const grid_type *t = type_of(code);
    if (!t->length) return NULL;
    return t->length == 1 ? weft_type_scalar(t->scalar) : weft_type_vector(t->scalar, t->length);
}

unsigned vdb_type_code(const weft_type *type) {
    for (unsigned code = 1; code < COUNT_OF(TYPES); code++) {
        if (vdb_value_type(code) == type) return code;
    }
    return 0;
}

static int aligned(int offset, int unit) { return (int)round_up((size_t)offset, (size_t)unit); }

// A minimum, a maximum, a mean and a deviation from `start`, and the padding after them.
static int after_statistics(const grid_type *t, int value_bytes, int start) {
    return aligned(aligned(start + 2 * value_bytes, t->statistic_bytes) + 2 * t->statistic_bytes, 32);
}

weft_status vdb_layout_of(unsigned code, vdb_layout *out) {
    const grid_type *t = type_of(code);
    if (t == TYPES) return VDB_DAMAGED("%u is not the code of a value type", code);
    if (!t->length && !t->special_leaf_bytes)
        return FAIL(WEFT_UNIMPLEMENTED, "Weft cannot read NanoVDB grids of type %s; save it as float",
                    t->name);
    int unit = (int)weft_type_scalar(t->scalar)->size_bytes, value = unit * (t->length ? t->length : 1);
    *out = (vdb_layout){value, aligned(value, 8), aligned(28, unit), aligned(20, unit),
                        .numbering = t->numbering};
    out->entry = aligned(out->entry_value + value, 32);
    out->node[VDB_ROOT] = after_statistics(t, value, out->background + value);
    for (int level = VDB_LOWER; level <= VDB_UPPER; level++) {
        out->table[level] = after_statistics(t, value, vdb_child_mask(level) + vdb_slots(level) / 8);
        out->node[level] = out->table[level] + vdb_slots(level) * out->slot;
    }
    out->table[VDB_LEAF] = after_statistics(t, value, offsetof(vdb_leaf, first_index));
    out->node[VDB_LEAF] = t->length ? out->table[VDB_LEAF] + 512 * value : t->special_leaf_bytes;
    return WEFT_OK;
}
