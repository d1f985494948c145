// The table of the intrinsics for tiles, and the library's own means to write others.
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/tiles/operations.h"

// `for i, j in _elements((rows, columns))` is an `each`. What its body assigns stays in it.
static const value *lower_elements(lowering *l, const value *const *args) {
    value *elements = value_tuple(l, 1);
    elements->kind = VALUE_ELEMENTS;
    elements->items[0] = args[0];
    return elements;
}

static const value *lower_lane_count(lowering *l, const value *const *args) {
    (void)args;
    return value_int(l, use_block(l));
}

// ---- Constants for the library

static const value *lower_log2_up(lowering *l, const value *const *args) {
    int bits = 0;
    while ((int64_t)1 << bits < constant_argument(l, args[0], "a size")) bits++;
    return value_int(l, bits);
}

static const value *lower_least_factor(lowering *l, const value *const *args) {
    int32_t number = constant_argument(l, args[0], "a size"), factor = 2;
    while (factor < number && number % factor) factor++;
    return value_int(l, factor);
}

static const value *lower_is_number(lowering *l, const value *const *args) {
    const weft_type *type = dtype_argument(l, args[0], NULL);
    return value_scalar(l, ir_bool(l->b, type->kind == WEFT_TYPE_SCALAR && type->scalar != WEFT_BOOL));
}

// The identity of `add`, `min` or `max`.
static const value *lower_fold_identity(lowering *l, const value *const *args) {
    ir_op fold = ir_op_named(args[0]->known.text, strlen(args[0]->known.text));
    return value_scalar(l, ir_fold_identity(l->b, fold, dtype_argument(l, args[1], NULL)->scalar));
}

// A letter for each parameter says what it takes: a tile, an array, any value, or optionally any value.
enum { TILE = 't', ARRAY = 'a', OPTIONAL = '?' };

typedef struct tile_intrinsic {
    const char *name, *parameters, *kinds, *expects;
    tile_builtin *lower;
    const value *(*lower_call)(lowering *l, call *c); // instead, where the number of arguments varies
} tile_intrinsic;

#define INTRINSIC(name, parameters, kinds, expects) {#name, parameters, kinds, expects, lower_##name}
#define VARIADIC(name, function, expects) {#name, "", "", expects, NULL, function}
#define ONE_TILE(name) INTRINSIC(name, "a", "t", "a tile")

static const tile_intrinsic intrinsics[] = {
    INTRINSIC(tile, "x,preserve_type", "v?", "a value"),
    ONE_TILE(untile),
    INTRINSIC(tile_zeros, "shape,dtype,storage", "v??", "a constant shape"),
    INTRINSIC(tile_ones, "shape,dtype,storage", "v??", "a constant shape"),
    INTRINSIC(tile_empty, "shape,dtype,storage", "v??", "a constant shape"),
    INTRINSIC(tile_full, "shape,value,dtype,storage", "vv??", "a constant shape and a value"),
    INTRINSIC(tile_from_thread, "shape,value,thread_idx,storage", "vvv?",
              "a constant shape, a value and a lane"),
    VARIADIC(tile_arange, lower_tile_arange, "one to three constant numbers, and the dtype of a number"),
    VARIADIC(tile_randf, lower_random_tile,
             "a constant shape, a uint32 state, and perhaps the least value and the end"),
    VARIADIC(tile_randi, lower_random_tile,
             "a constant shape, a uint32 state, and perhaps the least value and the end"),
    INTRINSIC(tile_stack, "capacity,dtype", "vv", "a constant capacity and a type"),
    INTRINSIC(tile_load, "a,shape,offset,storage,bounds_check,aligned", "av????",
              "an array and a constant shape"),
    INTRINSIC(tile_load_indexed, "a,indices,shape,offset,axis,storage", "atv???",
              "an array, a tile of indices and a constant shape"),
    INTRINSIC(tile_store, "a,t,offset,bounds_check,aligned", "at???", "an array and a tile"),
    INTRINSIC(tile_store_indexed, "a,indices,t,offset,axis", "att??",
              "an array, a tile of indices and a tile"),
    INTRINSIC(tile_atomic_add, "a,t,offset,bounds_check", "at??", "an array and a tile"),
    INTRINSIC(tile_atomic_add_indexed, "a,indices,t,offset,axis", "att??",
              "an array, a tile of indices and a tile"),
    INTRINSIC(tile_view, "t,offset,shape", "tv?", "a tile and an offset"),
    INTRINSIC(tile_slice_indexed, "t,indices", "tv", "a tile and a tile of indices"),
    ONE_TILE(tile_transpose),
    INTRINSIC(tile_reshape, "t,shape", "tv", "a tile and a constant shape"),
    INTRINSIC(tile_squeeze, "t,axis", "t?", "a tile"),
    INTRINSIC(tile_broadcast, "a,shape", "tv", "a tile and a constant shape"),
    VARIADIC(tile_extract, lower_tile_extract, "a tile and an index for each of its axes"),
    VARIADIC(tile_scatter_add, lower_tile_scatter,
             "a tile, an index for each of its axes, a value and whether there is one"),
    VARIADIC(tile_scatter_masked, lower_tile_scatter,
             "a tile, an index for each of its axes, a value and whether there is one"),
    INTRINSIC(tile_astype, "t,dtype", "tv", "a tile and a type"),
    INTRINSIC(tile_assign, "dst,src,offset", "tt?", "two tiles"),
    INTRINSIC(tile_axpy, "alpha,src,dest", "vtt", "a number and two tiles"),
    VARIADIC(tile_map, lower_tile_map, "a function, and tiles or values for its arguments"),
    INTRINSIC(tile_sum, "a,axis", "t?", "a tile"),
    INTRINSIC(tile_reduce, "op,a,axis", "vt?", "a function and a tile"),
    INTRINSIC(tile_dot, "a,b", "tt", "two tiles of one numeric type"),
    ONE_TILE(tile_min),
    ONE_TILE(tile_max),
    ONE_TILE(tile_argmin),
    ONE_TILE(tile_argmax),
    VARIADIC(tile_matmul, lower_tile_matmul, "two tiles, and perhaps one for the result"),
    {"_elements", "shape", "v", "a constant shape", lower_elements},
    {"_lane_count", "", "", "no arguments", lower_lane_count},
    {"_flat", "a", "t", "a tile", lower_flat_tile},
    {"_log2_up", "n", "v", "a constant", lower_log2_up},
    {"_least_factor", "n", "v", "a constant", lower_least_factor},
    {"_is_number", "dtype", "v", "a type", lower_is_number},
    {"_fold_identity", "op,dtype", "vv", "a builtin and a type", lower_fold_identity},
};

static const tile_intrinsic *find_intrinsic(const char *name) {
    for (const tile_intrinsic *entry = intrinsics; entry < intrinsics + COUNT_OF(intrinsics); entry++) {
        if (*entry->name == *name && same_text(entry->name, name)) return entry;
    }
    return NULL;
}

const char *tile_intrinsic_expects(const char *name) {
    const tile_intrinsic *entry = find_intrinsic(name);
    return entry ? entry->expects : NULL;
}

void list_tile_intrinsics(text *t) {
    for (const tile_intrinsic *entry = intrinsics; entry < intrinsics + COUNT_OF(intrinsics); entry++) {
        if (*entry->name == '_') continue;
        text_printf(t, "rule %s(%s", entry->name, *entry->parameters ? "" : "...");
        const char *name = entry->parameters;
        for (const char *kind = entry->kinds; *kind; kind++) {
            int length = (int)strcspn(name, ",");
            text_printf(t, "%.*s%s%s", length, name, *kind == OPTIONAL ? "=..." : "", kind[1] ? "," : "");
            name += length + 1;
        }
        text_printf(t, ") %s\n", entry->expects);
    }
}

const value *lower_tile_intrinsic(lowering *l, call *c) {
    enum { MOST_PARAMETERS = 6 };
    const tile_intrinsic *entry = find_intrinsic(c->name);
    if (!entry) return NULL;
    if (entry->lower_call) return entry->lower_call(l, c);
    const value *args[MOST_PARAMETERS];
    if (!call_bind(c, entry->parameters, args)) return NULL;
    for (int i = 0; entry->kinds[i]; i++) {
        if (args[i] && value_is(args[i], WEFT_VALUE_NONE)) args[i] = NULL;
        if (entry->kinds[i] == OPTIONAL) continue;
        if (!args[i] || (entry->kinds[i] == TILE && !args[i]->tile) ||
            (entry->kinds[i] == ARRAY && !value_has_kind(args[i], WEFT_TYPE_ARRAY)))
            return NULL;
    }
    return entry->lower(l, args);
}
