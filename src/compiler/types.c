// Interning, layout and names of types.
#include "compiler/types.h"

#include "base/hash.h"

#include <pthread.h>
#include <stdio.h>

typedef struct interned_type {
    weft_type type;
    struct interned_type *next;
    LIST(type_leaf) leaves;
} interned_type;

enum { BUCKET_COUNT = 1024 };

// Readers take no lock: an entry is complete before it is linked in, and never changes.
static _Atomic(interned_type *) buckets[BUCKET_COUNT];
static pthread_mutex_t writer_lock = PTHREAD_MUTEX_INITIALIZER;
// The named types are made first and fit in here, so asking for one of them cannot fail.
static _Alignas(max_align_t) char first_bytes[1 << 16];
static arena storage = {.next = first_bytes, .left_bytes = sizeof first_bytes};

static const struct {
    const char *name, *suffix;
    size_t bytes;
} scalars[] = {
    [WEFT_BOOL] = {"bool", NULL, 1},         [WEFT_INT8] = {"int8", "b", 1},
    [WEFT_UINT8] = {"uint8", "ub", 1},       [WEFT_INT16] = {"int16", "s", 2},
    [WEFT_UINT16] = {"uint16", "us", 2},     [WEFT_INT32] = {"int32", "i", 4},
    [WEFT_UINT32] = {"uint32", "ui", 4},     [WEFT_INT64] = {"int64", "l", 8},
    [WEFT_UINT64] = {"uint64", "ul", 8},     [WEFT_FLOAT16] = {"float16", "h", 2},
    [WEFT_FLOAT32] = {"float32", "f", 4},    [WEFT_FLOAT64] = {"float64", "d", 8},
    [WEFT_BFLOAT16] = {"bfloat16", NULL, 2}, [WEFT_ANY_INT] = {"Int", NULL, 0},
    [WEFT_ANY_FLOAT] = {"Float", NULL, 0},   [WEFT_ANY_SCALAR] = {"Scalar", NULL, 0},
};

// Each of these, with a scalar's suffix or with none for float32, names a type.
static const struct {
    const char *stem;
    weft_type_kind kind;
    int rows, columns;
    bool takes_ints;
} stems[] = {
    {"vec2", WEFT_TYPE_VECTOR, 2, 1, true},
    {"vec3", WEFT_TYPE_VECTOR, 3, 1, true},
    {"vec4", WEFT_TYPE_VECTOR, 4, 1, true},
    {"mat22", WEFT_TYPE_MATRIX, 2, 2, false},
    {"mat33", WEFT_TYPE_MATRIX, 3, 3, false},
    {"mat44", WEFT_TYPE_MATRIX, 4, 4, false},
    {"quat", WEFT_TYPE_QUATERNION, 4, 1, false},
    {"transform", WEFT_TYPE_TRANSFORM, 7, 1, false},
    {"spatial_vector", WEFT_TYPE_VECTOR, 6, 1, false},
    {"spatial_matrix", WEFT_TYPE_MATRIX, 6, 6, false},
};

size_t scalar_bytes(weft_scalar scalar) { return scalars[scalar].bytes; }
const char *scalar_name(weft_scalar scalar) { return scalars[scalar].name; }
int type_leaf_count(const weft_type *type) { return ((const interned_type *)type)->leaves.count; }
const type_leaf *type_leaves(const weft_type *type) { return ((const interned_type *)type)->leaves.items; }

static const char *suffix_for(size_t stem, weft_scalar scalar) {
    return stems[stem].takes_ints || scalar_is_float(scalar) ? scalars[scalar].suffix : NULL;
}

static const char *count_text(int count) { return count ? arena_format(&storage, "%d", count) : "Any"; }

static const char *numeric_name(const weft_type *t) {
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        if (stems[i].kind == t->kind && stems[i].rows == t->rows && stems[i].columns == t->columns &&
            suffix_for(i, t->scalar)) {
            return arena_format(&storage, "%s%s", stems[i].stem, suffix_for(i, t->scalar));
        }
    }
    const char *scalar = scalar_name(t->scalar);
    switch (t->kind) {
    case WEFT_TYPE_VECTOR: return arena_format(&storage, "vector(%s, %s)", count_text(t->rows), scalar);
    case WEFT_TYPE_MATRIX:
        return arena_format(&storage, "matrix((%s, %s), %s)", count_text(t->rows), count_text(t->columns),
                            scalar);
    case WEFT_TYPE_QUATERNION: return arena_format(&storage, "quaternion(%s)", scalar);
    case WEFT_TYPE_TRANSFORM: return arena_format(&storage, "transformation(%s)", scalar);
    default: return scalar;
    }
}

static void lay_out_numeric(interned_type *made) {
    weft_type *t = &made->type;
    t->name = numeric_name(t);
    t->is_generic = t->scalar >= WEFT_SCALAR_COUNT || !t->rows || !t->columns;
    t->alignment_bytes = scalar_bytes(t->scalar);
    for (int i = 0; !t->is_generic && i < t->rows * t->columns; i++) {
        PUSH(&storage, made->leaves, ((type_leaf){t->scalar, t->scalar, (uint32_t)t->size_bytes, false}));
        t->size_bytes += t->alignment_bytes;
    }
}

static const char *array_name(const weft_type *t) {
    static const char *const prefixes[] = {"", "indexed", "fabric", "indexedfabric"};
    const char *rank = "";
    if (t->ndim != 1)
        rank = t->layout >= WEFT_LAYOUT_FABRIC ? "array" : arena_format(&storage, "%dd", t->ndim);
    return arena_format(&storage, "%sarray%s[%s]", prefixes[t->layout], rank, t->element->name);
}

static void lay_out_array(interned_type *made) {
    weft_type *t = &made->type;
    t->name = array_name(t);
    t->is_generic = t->element->is_generic;
    t->size_bytes = sizeof(weft_array_field);
    t->alignment_bytes = _Alignof(weft_array_field);
    t->array_count = 1;
    PUSH(&storage, made->leaves,
         ((type_leaf){WEFT_UINT64, WEFT_UINT64, offsetof(weft_array_field, data), false}));
    PUSH(&storage, made->leaves,
         ((type_leaf){WEFT_UINT64, WEFT_UINT64, offsetof(weft_array_field, grad), true}));
    for (uint32_t d = 0; d < (uint32_t)t->ndim; d++) {
        uint32_t extent = offsetof(weft_array_field, shape),
                 stride = offsetof(weft_array_field, strides_bytes);
        PUSH(&storage, made->leaves, ((type_leaf){WEFT_INT64, WEFT_INT32, extent + 4 * d, false}));
        PUSH(&storage, made->leaves, ((type_leaf){WEFT_INT64, WEFT_INT32, stride + 4 * d, false}));
    }
}

// A tile's one leaf is the number of its first element in the memory that it looks into.
static void lay_out_tile(interned_type *made) {
    weft_type *t = &made->type;
    t->name = arena_format(&storage, "tile[%s", t->tile_element->name);
    t->is_generic = t->tile_element->is_generic || !t->ndim;
    for (int d = 0; d < t->ndim; d++) {
        t->name = arena_format(&storage, "%s, %s", t->name, count_text(t->tile_shape[d]));
        t->is_generic |= !t->tile_shape[d];
    }
    t->name = arena_format(&storage, "%s]", t->name);
    t->size_bytes = t->alignment_bytes = sizeof(int32_t);
    PUSH(&storage, made->leaves, ((type_leaf){WEFT_INT32, WEFT_INT32, 0, false}));
}

static void lay_out_struct(interned_type *made) {
    weft_type *t = &made->type;
    weft_field *fields = arena_copy(&storage, t->fields, (size_t)t->field_count * sizeof *fields);
    t->fields = fields;
    t->name = t->element ? array_name(t) : arena_format(&storage, "%s", t->name);
    t->is_generic = t->element && t->element->is_generic;
    t->alignment_bytes = 1;
    for (weft_field *field = fields; field < fields + t->field_count; field++) {
        field->name = arena_format(&storage, "%s", field->name);
        field->offset_bytes = round_up(t->size_bytes, field->type->alignment_bytes);
        t->size_bytes = field->offset_bytes + field->type->size_bytes;
        if (field->type->alignment_bytes > t->alignment_bytes)
            t->alignment_bytes = field->type->alignment_bytes;
        t->array_count += field->type->array_count;
        for (int i = 0; i < type_leaf_count(field->type); i++) {
            type_leaf leaf = type_leaves(field->type)[i];
            leaf.offset_bytes += (uint32_t)field->offset_bytes;
            PUSH(&storage, made->leaves, leaf);
        }
    }
    t->size_bytes = t->size_bytes ? round_up(t->size_bytes, t->alignment_bytes) : 1;
}

typedef struct interning {
    const weft_type *key;
    interned_type *made;
} interning;

static void make_type(void *context) {
    interning *job = context;
    interned_type *made = NEW(&storage, interned_type);
    made->type = *job->key;
    switch (made->type.kind) {
    case WEFT_TYPE_ANY:
        made->type.name = "Any";
        made->type.is_generic = true;
        break;
    case WEFT_TYPE_ARRAY: lay_out_array(made); break;
    case WEFT_TYPE_TILE: lay_out_tile(made); break;
    case WEFT_TYPE_STRUCT: lay_out_struct(made); break;
    default: lay_out_numeric(made);
    }
    job->made = made;
}

static bool same_key(const weft_type *a, const weft_type *b) {
    if (a->kind != b->kind || a->scalar != b->scalar || a->rows != b->rows || a->columns != b->columns ||
        a->element != b->element || a->ndim != b->ndim || a->layout != b->layout ||
        a->field_count != b->field_count || a->tile_element != b->tile_element ||
        a->jet_width != b->jet_width || a->jet_order != b->jet_order ||
        memcmp(a->tile_shape, b->tile_shape, sizeof a->tile_shape) != 0) {
        return false;
    }
    for (int i = 0; i < a->field_count; i++) {
        if (a->fields[i].type != b->fields[i].type || !same_text(a->fields[i].name, b->fields[i].name))
            return false;
    }
    return a->kind != WEFT_TYPE_STRUCT || a->element || same_text(a->name, b->name);
}

static const weft_type *find(const interned_type *chain, const weft_type *key) {
    while (chain && !same_key(&chain->type, key)) chain = chain->next;
    return chain ? &chain->type : NULL;
}

static const weft_type *find_or_add(weft_type key) {
    uint64_t hash = key.name ? hash_quick(key.name, strlen(key.name)) : (uintptr_t)key.element;
    hash = hash_mix(
        hash_mix(hash, key.kind * 64u + key.scalar),
        (unsigned)(key.rows * 67 + key.columns + key.ndim + key.tile_shape[0] * 31 + key.tile_shape[1]));
    _Atomic(interned_type *) *bucket = &buckets[hash % BUCKET_COUNT];
    const weft_type *found = find(*bucket, &key);
    if (found) return found;

    pthread_mutex_lock(&writer_lock);
    found = find(*bucket, &key);
    interning job = {.key = &key};
    if (!found && arena_catch(&storage, make_type, &job) == WEFT_OK) {
        job.made->next = *bucket;
        *bucket = job.made;
        found = &job.made->type;
    }
    pthread_mutex_unlock(&writer_lock);
    return found;
}

static void add_named_types(void) {
    find_or_add((weft_type){.kind = WEFT_TYPE_ANY});
    for (weft_scalar s = 0; s <= WEFT_ANY_SCALAR; s++) {
        find_or_add((weft_type){.kind = WEFT_TYPE_SCALAR, .scalar = s, .rows = 1, .columns = 1});
        for (size_t i = 0; i < COUNT_OF(stems); i++) {
            if (!suffix_for(i, s)) continue;
            find_or_add((weft_type){
                .kind = stems[i].kind, .scalar = s, .rows = stems[i].rows, .columns = stems[i].columns});
        }
    }
}

const weft_type *type_intern(weft_type key) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_named_types);
    return find_or_add(key);
}

#define REFUSE(...) (weft_fail(WEFT_INVALID_ARGUMENT, __VA_ARGS__), NULL)

static const weft_type *numeric(weft_type_kind kind, weft_scalar scalar, int rows, int columns) {
    if ((unsigned)scalar > WEFT_ANY_SCALAR) return REFUSE("%d is not a weft_scalar", (int)scalar);
    if (rows < 0 || columns < 0 || (int64_t)rows * columns > MAX_LEAVES) {
        return REFUSE("a type of %d by %d components is outside 1..%d", rows, columns, MAX_LEAVES);
    }
    return type_intern((weft_type){.kind = kind, .scalar = scalar, .rows = rows, .columns = columns});
}

const weft_type *weft_type_scalar(weft_scalar scalar) { return numeric(WEFT_TYPE_SCALAR, scalar, 1, 1); }
const weft_type *weft_type_vector(weft_scalar scalar, int length) {
    return numeric(WEFT_TYPE_VECTOR, scalar, length, 1);
}
const weft_type *weft_type_matrix(weft_scalar scalar, int rows, int columns) {
    return numeric(WEFT_TYPE_MATRIX, scalar, rows, columns);
}
const weft_type *weft_type_quaternion(weft_scalar scalar) {
    return numeric(WEFT_TYPE_QUATERNION, scalar, 4, 1);
}
const weft_type *weft_type_transform(weft_scalar scalar) {
    return numeric(WEFT_TYPE_TRANSFORM, scalar, 7, 1);
}
const weft_type *weft_type_any(void) { return type_intern((weft_type){.kind = WEFT_TYPE_ANY}); }

const weft_type *type_with_scalar(const weft_type *type, weft_scalar scalar) {
    return numeric(type->kind, scalar, type->rows, type->columns);
}

const weft_type *weft_type_array(const weft_type *element, int ndim) {
    if (!element) return NULL;
    if (element->element) return REFUSE("the elements of an array cannot be arrays; put them in a struct");
    if (element->tile_element) return REFUSE("the elements of an array cannot be tiles");
    if (ndim < 1 || ndim > WEFT_MAX_DIMS)
        return REFUSE("an array has 1 to %d dimensions, not %d", WEFT_MAX_DIMS, ndim);
    return type_intern((weft_type){.kind = WEFT_TYPE_ARRAY, .element = element, .ndim = ndim});
}

const weft_type *weft_type_tile(const weft_type *element, int ndim, const int *shape) {
    enum { MOST_BYTES = 1 << 30 };
    if (!element) return NULL;
    if (element->element || element->tile_element)
        return REFUSE("the elements of a tile cannot be of type %s", element->name);
    if (ndim < 0 || ndim > WEFT_MAX_DIMS || (ndim && !shape))
        return REFUSE("a tile has 1 to %d dimensions, not %d", WEFT_MAX_DIMS, ndim);
    weft_type key = {.kind = WEFT_TYPE_TILE, .ndim = ndim, .tile_element = element};
    int64_t size_bytes = max_i64((int64_t)element->size_bytes, 1);
    for (int d = 0; d < ndim; d++) {
        if (shape[d] < 0) return REFUSE("a tile cannot have the extent %d", shape[d]);
        key.tile_shape[d] = shape[d];
        size_bytes *= max_i64(shape[d], 1);
        if (size_bytes > MOST_BYTES) return REFUSE("a tile cannot have more than %d bytes", MOST_BYTES);
    }
    return type_intern(key);
}

const weft_type *weft_type_array_in(weft_layout layout, const weft_type *element, int ndim) {
    static const char *const names[] = {"indices0", "indices1", "indices2", "indices3"};
    const weft_type *strided = weft_type_array(element, ndim);
    if (!strided || layout == WEFT_LAYOUT_STRIDED) return strided;
    if ((unsigned)layout > WEFT_LAYOUT_INDEXED_FABRIC) return REFUSE("%d is not a weft_layout", (int)layout);
    bool is_fabric = layout != WEFT_LAYOUT_INDEXED;
    if (is_fabric && ndim > 2) return REFUSE("a fabric array has 1 or 2 dimensions, not %d", ndim);
    weft_field fields[1 + WEFT_MAX_DIMS] = {{"data", strided}};
    if (is_fabric) fields[0] = (weft_field){"buckets", weft_type_array(weft_type_scalar(WEFT_UINT64), 2)};
    int count = 1 + (is_fabric ? layout == WEFT_LAYOUT_INDEXED_FABRIC : ndim);
    for (int i = 0; i < count; i++) {
        if (i) fields[i] = (weft_field){names[i - 1], weft_type_array(weft_type_scalar(WEFT_INT32), 1)};
        if (!fields[i].type) return NULL;
    }
    return type_intern((weft_type){.kind = WEFT_TYPE_STRUCT,
                                   .element = element,
                                   .ndim = ndim,
                                   .layout = layout,
                                   .fields = fields,
                                   .field_count = count});
}

const weft_type *weft_type_struct(const char *name, const weft_field *fields, int field_count) {
    if (!name || field_count < 0 || (field_count && !fields))
        return REFUSE("a struct needs a name and its fields");
    int64_t leaf_count = 0;
    for (int i = 0; i < field_count; i++) {
        if (!fields[i].name || !fields[i].type)
            return REFUSE("field %d of struct %s lacks a name or a type", i, name);
        if (fields[i].type->tile_element)
            return REFUSE("field '%s' of struct %s cannot be a tile", fields[i].name, name);
        if (fields[i].type->is_generic) {
            return REFUSE("field '%s' of struct %s has the generic type %s", fields[i].name, name,
                          fields[i].type->name);
        }
        for (int k = 0; k < i; k++) {
            if (same_text(fields[k].name, fields[i].name))
                return REFUSE("struct %s has two fields called '%s'", name, fields[i].name);
        }
        leaf_count += type_leaf_count(fields[i].type);
    }
    if (leaf_count > MAX_LEAVES) return REFUSE("struct %s has more than %d components", name, MAX_LEAVES);
    return type_intern(
        (weft_type){.kind = WEFT_TYPE_STRUCT, .name = name, .fields = fields, .field_count = field_count});
}

const weft_type *type_with_name(const char *name) {
    for (weft_scalar s = 0; s <= WEFT_ANY_SCALAR; s++) {
        if (same_text(name, scalars[s].name)) return weft_type_scalar(s);
    }
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        size_t length = strlen(stems[i].stem);
        if (strncmp(name, stems[i].stem, length) != 0) continue;
        for (weft_scalar s = 0; s < WEFT_SCALAR_COUNT; s++) {
            if (suffix_for(i, s) && same_text(name[length] ? name + length : "f", suffix_for(i, s))) {
                return numeric(stems[i].kind, s, stems[i].rows, stems[i].columns);
            }
        }
    }
    return REFUSE("there is no type called '%s'", name);
}

const weft_type *weft_type_named(const char *name) {
    if (!name) return REFUSE("the name of a type is NULL");
    if (same_text(name, "float")) return weft_type_scalar(WEFT_FLOAT32);
    if (same_text(name, "int")) return weft_type_scalar(WEFT_INT32);
    return type_with_name(name);
}

void type_list_names(text *t) {
    for (weft_scalar s = 0; s <= WEFT_ANY_SCALAR; s++) text_printf(t, "type %s\n", scalars[s].name);
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        text_printf(t, "type %s\n", stems[i].stem);
        for (weft_scalar s = 0; s < WEFT_SCALAR_COUNT; s++) {
            if (suffix_for(i, s)) text_printf(t, "type %s%s\n", stems[i].stem, suffix_for(i, s));
        }
    }
}

static bool scalar_matches(weft_scalar pattern, weft_scalar scalar) {
    switch (pattern) {
    case WEFT_ANY_INT: return scalar_is_int(scalar);
    case WEFT_ANY_FLOAT: return scalar_is_float(scalar);
    case WEFT_ANY_SCALAR: return true;
    default: return pattern == scalar;
    }
}

bool weft_type_matches(const weft_type *pattern, const weft_type *type) {
    if (!pattern || !type) return false;
    if (pattern == type || pattern->kind == WEFT_TYPE_ANY) return true;
    if (!pattern->is_generic || pattern->kind != type->kind) return false;
    if (pattern->tile_element) {
        bool fits = !pattern->ndim || pattern->ndim == type->ndim;
        for (int d = 0; d < pattern->ndim; d++)
            fits &= !pattern->tile_shape[d] || pattern->tile_shape[d] == type->tile_shape[d];
        return fits && weft_type_matches(pattern->tile_element, type->tile_element);
    }
    if (pattern->element)
        return pattern->layout == type->layout && pattern->ndim == type->ndim &&
               weft_type_matches(pattern->element, type->element);
    return scalar_matches(pattern->scalar, type->scalar) && (!pattern->rows || pattern->rows == type->rows) &&
           (!pattern->columns || pattern->columns == type->columns);
}

bool type_has_floats(const weft_type *type) {
    if (type->kind == WEFT_TYPE_ARRAY) return type_has_floats(type->element);
    if (type->kind == WEFT_TYPE_TILE) return type_has_floats(type->tile_element);
    for (int i = 0; i < type->field_count; i++) {
        if (type_has_floats(type->fields[i].type)) return true;
    }
    return type_is_numeric(type) && scalar_is_float(type->scalar);
}
