#include "compiler/jets.h"

#include <stdio.h>

// The shapes for which a space has names.
static const struct shape {
    const char *name;
    weft_type_kind kind;
    int rows, columns;
} shapes[] = {
    {"scalar", WEFT_TYPE_SCALAR, 1, 1}, {"vec2", WEFT_TYPE_VECTOR, 2, 1},
    {"vec3", WEFT_TYPE_VECTOR, 3, 1},   {"quat", WEFT_TYPE_QUATERNION, 4, 1},
    {"mat22", WEFT_TYPE_MATRIX, 2, 2},  {"mat33", WEFT_TYPE_MATRIX, 3, 3},
    {"mat32", WEFT_TYPE_MATRIX, 3, 2},  {"mat23", WEFT_TYPE_MATRIX, 2, 3},
};

static const jet_function functions[] = {
    {"seed", JET_SEED},
    {"directional", JET_DIRECTIONAL},
    {"variable", JET_VARIABLE, "x,direction", "scalar"},
    {"with_grad", JET_WITH_GRAD, "x,grad", "scalar"},
    {"constant", JET_CONSTRUCT, "x", "scalar"},
    {"constant_vec2", JET_CONSTRUCT, "v", "vec2"},
    {"constant_vec3", JET_CONSTRUCT, "v", "vec3"},
    {"constant_quat", JET_CONSTRUCT, "q", "quat"},
    {"make_vec2", JET_CONSTRUCT, "x,y", "vec2"},
    {"make_vec3", JET_CONSTRUCT, "x,y,z", "vec3"},
    {"make_quat", JET_CONSTRUCT, "x,y,z,w", "quat"},
    {"make_mat22", JET_BUILTIN, "c0,c1", "mat22", "matrix_from_cols"},
    {"make_mat32", JET_BUILTIN, "c0,c1", "mat32", "matrix_from_cols"},
    {"make_mat33", JET_BUILTIN, "c0,c1,c2", "mat33", "matrix_from_cols"},
    {"perp", JET_BUILTIN, "v", "vec2", "_perp"},
    {"cross2", JET_BUILTIN, "a,b", "scalar", "_cross2"},
    {"exp_map", JET_BUILTIN, "v", "quat", "quat_from_rotation_vector"},
};

// ---- Types

static weft_status check_width_and_order(int width, int order) {
    if (order < 1 || order > 2)
        return FAIL(WEFT_INVALID_ARGUMENT, "a jet has the order 1 or 2, not %d", order);
    if (width < 1 || width > WEFT_MAX_JET_WIDTH)
        return FAIL(WEFT_INVALID_ARGUMENT, "a jet has 1 to %d directions, not %d", WEFT_MAX_JET_WIDTH, width);
    return WEFT_OK;
}

static weft_status check_jet(const weft_type *value, int width, int order) {
    WEFT_TRY(check_width_and_order(width, order));
    if (!type_is_numeric(value) || value->is_generic || !scalar_is_float(value->scalar))
        return FAIL(WEFT_TYPE_ERROR, "expected floats for the value of a jet, but found %s", value->name);
    int64_t per_component = 1 + width + (order == 2 ? width * width : 0);
    if (per_component * type_leaf_count(value) > MAX_LEAVES) {
        return FAIL(WEFT_INVALID_ARGUMENT, "a jet of %s in %d directions would have more than %d components",
                    value->name, width, MAX_LEAVES);
    }
    return WEFT_OK;
}

const weft_type *weft_type_jet(const weft_type *value, int width, int order) {
    if (!value || check_jet(value, width, order) != WEFT_OK) return NULL;
    int count = type_leaf_count(value);
    weft_field fields[] = {
        [JET_VALUE] = {"value", value},
        [JET_GRAD] = {"grad", value->kind == WEFT_TYPE_SCALAR
                                  ? weft_type_vector(value->scalar, width)
                                  : weft_type_matrix(value->scalar, count, width)},
        [JET_HESS] = {"hess", order == 2 ? weft_type_matrix(value->scalar, count * width, width) : NULL},
    };
    if (!fields[JET_GRAD].type || !fields[order].type) return NULL;
    char name[96];
    snprintf(name, sizeof name, "%s(%s, %d)", order == 2 ? "jet2" : "jet", value->name, width);
    return type_intern((weft_type){.kind = WEFT_TYPE_STRUCT,
                                   .name = name,
                                   .fields = fields,
                                   .field_count = 1 + order,
                                   .jet_value = value,
                                   .jet_width = width,
                                   .jet_order = order});
}

// ---- Spaces

static weft_status check_slot(const weft_type *slot, const weft_type *dtype, int order) {
    REQUIRE(slot);
    bool has_name = false;
    for (const struct shape *s = shapes; s < shapes + COUNT_OF(shapes); s++)
        has_name |= s->kind == slot->kind && s->rows == slot->rows && s->columns == slot->columns;
    if (!has_name || !scalar_is_float(slot->scalar)) {
        return FAIL(WEFT_TYPE_ERROR,
                    "expected a float, vec2, vec3, quat, mat22, mat33, mat32 or mat23, but found %s",
                    slot->name);
    }
    if (slot->scalar != dtype->scalar)
        return FAIL(WEFT_TYPE_ERROR, "expected %s in a space of it, but found %s, which has %s", dtype->name,
                    slot->name, scalar_name(slot->scalar));
    if (order == 2 && slot->kind == WEFT_TYPE_MATRIX)
        return FAIL(WEFT_TYPE_ERROR,
                    "a matrix cannot be a slot of the second order; give its columns instead");
    return WEFT_OK;
}

typedef struct space_job {
    arena arena;
    weft_jet_space_desc desc; // with its defaults
    const weft_type *space;
} space_job;

static void make_space(void *context) {
    space_job *job = context;
    arena *a = &job->arena;
    const weft_jet_space_desc *desc = &job->desc;
    weft_field *fields = NEW_ARRAY(a, weft_field, desc->slot_count);
    int component_count = 0;
    for (int i = 0; i < desc->slot_count; i++) {
        fields[i] = (weft_field){arena_format(a, "slot%d", i), desc->slots ? desc->slots[i] : desc->dtype};
        arena_check(a, check_slot(fields[i].type, desc->dtype, desc->order));
        component_count += type_leaf_count(fields[i].type);
    }
    int width = desc->width ? desc->width : component_count;
    for (int i = 0; i < desc->slot_count; i++) arena_check(a, check_jet(fields[i].type, width, desc->order));
    job->space = type_intern((weft_type){.kind = WEFT_TYPE_STRUCT,
                                         .name = desc->order == 2 ? "JetSpace2" : "JetSpace",
                                         .fields = fields,
                                         .field_count = desc->slot_count,
                                         .jet_width = width,
                                         .jet_order = desc->order});
    if (!job->space) arena_throw(a, WEFT_OUT_OF_MEMORY);
}

weft_status weft_jet_space(const weft_jet_space_desc *desc, const weft_type **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    if (desc->slot_count < 1 || desc->slot_count > WEFT_MAX_JET_WIDTH) {
        return FAIL(WEFT_INVALID_ARGUMENT, "a space of jets has 1 to %d slots, not %d", WEFT_MAX_JET_WIDTH,
                    desc->slot_count);
    }
    REQUIRE(!desc->slots || desc->slots[0]);
    const weft_type *dtype = desc->dtype;
    if (dtype && (dtype->kind != WEFT_TYPE_SCALAR || !scalar_is_float(dtype->scalar)))
        return FAIL(WEFT_TYPE_ERROR, "expected a float type as the dtype of jets, but found %s", dtype->name);
    space_job job = {.desc = *desc};
    if (!dtype) job.desc.dtype = weft_type_scalar(desc->slots ? desc->slots[0]->scalar : WEFT_FLOAT32);
    if (!desc->order) job.desc.order = 1;
    weft_status status = arena_catch(&job.arena, make_space, &job);
    arena_free(&job.arena);
    *out = job.space;
    return status;
}

static const weft_type *dtype_of(const weft_type *space) {
    return weft_type_scalar(space->fields[0].type->scalar);
}

static weft_status check_space(const weft_type *space) {
    REQUIRE(space);
    if (type_is_jet_space(space)) return WEFT_OK;
    return FAIL(WEFT_TYPE_ERROR, "expected a space of jets, but found %s", space->name);
}

weft_status weft_jet_space_type(const weft_type *space, const weft_type *value, const weft_type **out) {
    REQUIRE(out);
    *out = NULL;
    WEFT_TRY(check_space(space));
    WEFT_TRY(check_slot(value, dtype_of(space), space->jet_order));
    *out = jet_like(space, value);
    return *out ? WEFT_OK : WEFT_INVALID_ARGUMENT;
}

// ---- Members

const jet_function *jet_function_named(const char *name) {
    for (const jet_function *f = functions; f < functions + COUNT_OF(functions); f++) {
        if (same_text(f->name, name)) return f;
    }
    return NULL;
}

// The shape that `name` has after `prefix`, or NULL.
static const struct shape *shape_after(const char *prefix, const char *name) {
    if (strncmp(name, prefix, strlen(prefix)) != 0) return NULL;
    for (const struct shape *s = shapes; s < shapes + COUNT_OF(shapes); s++) {
        if (same_text(s->name, name + strlen(prefix))) return s;
    }
    return NULL;
}

static const weft_type *plain_type(const weft_type *space, const struct shape *s) {
    return type_with_scalar(&(weft_type){.kind = s->kind, .rows = s->rows, .columns = s->columns},
                            dtype_of(space)->scalar);
}

const weft_type *jet_type_named(const weft_type *space, const char *name) {
    const struct shape *s = shape_after("", name);
    return s ? jet_like(space, plain_type(space, s)) : NULL;
}

static weft_status give_type(const weft_type *type, weft_value *out) {
    if (type) *out = (weft_value){.kind = WEFT_VALUE_TYPE, .type = type};
    return type ? WEFT_OK : WEFT_INVALID_ARGUMENT;
}

weft_status weft_jet_space_member(const weft_type *space, const char *name, weft_value *out) {
    static const char *const prefixes[] = {
        [JET_VALUE] = "native_", [JET_GRAD] = "grad_type_", [JET_HESS] = "hess_type_"};
    REQUIRE(out);
    *out = (weft_value){0};
    REQUIRE(name);
    WEFT_TRY(check_space(space));
    if (same_text(name, "dtype")) return give_type(dtype_of(space), out);
    if (shape_after("", name)) return give_type(jet_type_named(space, name), out);
    for (int field = JET_VALUE; field <= space->jet_order && field <= JET_HESS; field++) {
        const struct shape *s = shape_after(prefixes[field], name);
        if (!s) continue;
        const weft_type *jet = jet_type_named(space, s->name);
        return give_type(jet ? jet->fields[field].type : NULL, out);
    }

    int component_count = type_leaf_count(space);
    if (same_text(name, "width")) *out = (weft_value){.kind = WEFT_VALUE_INT, .integer = space->jet_width};
    if (same_text(name, "slot_components"))
        *out = (weft_value){.kind = WEFT_VALUE_INT, .integer = component_count};
    const jet_function *f = jet_function_named(name);
    if (f && f->action == JET_SEED && space->jet_width != component_count) {
        return FAIL(
            WEFT_ATTRIBUTE_ERROR,
            "`seed` needs a direction for each of the %d components of the slots, but the width is %d; "
            "use `directional`",
            component_count, space->jet_width);
    }
    if (f) *out = (weft_value){.kind = WEFT_VALUE_BUILTIN, .text = f->name, .type = space};
    return WEFT_OK;
}
