// Mappers: finding the types of a map, and writing its kernel. The text holds only names that are made here.
//
// As with kernels, no lock is held while the host is asked, and threads that race do the work twice.
#include "runtime/maps/mapper.h"

#include "compiler/function.h"

#include "compiler/lower/results.h"

// The scope of the kernels, which a tape may keep for longer than their mapper.
typedef struct callee {
    refcount references;
    weft_value value;
    char name[];
} callee;

typedef struct map_kernel {
    struct map_kernel *next;
    map_layout layout;
    weft_kernel *kernel;
} map_kernel;

struct weft_mapper {
    callee *callee;
    _Atomic(map_typing *) typings;
};

static void callee_release(void *object) {
    callee *c = object;
    if (!c || !refcount_release(&c->references)) return;
    weft_function_release(c->value.function);
    free(c);
}

weft_status weft_mapper_create(const weft_value *value, weft_mapper **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(value);
    weft_function *function = value->kind == WEFT_VALUE_FUNCTION ? value->function : NULL;
    const weft_type *type = value->kind == WEFT_VALUE_TYPE ? value->type : NULL;
    const char *name = value->kind == WEFT_VALUE_BUILTIN ? value->text : NULL;
    if (function) name = function->name;
    if (type) name = type->name;
    if (!name) return FAIL(WEFT_TYPE_ERROR, "expected a function, a builtin or a type to map");
    weft_mapper *mapper = calloc(1, sizeof *mapper);
    callee *c = mapper ? malloc(sizeof *c + strlen(name) + 1) : NULL;
    if (!c) {
        free(mapper);
        return OUT_OF_MEMORY();
    }
    c->references = 1;
    c->value = (weft_value){.kind = value->kind,
                            .text = memcpy(c->name, name, strlen(name) + 1),
                            .type = type,
                            .function = weft_function_retain(function)};
    mapper->callee = c;
    *out = mapper;
    return WEFT_OK;
}

void weft_mapper_release(weft_mapper *mapper) {
    if (!mapper) return;
    for (map_typing *typing; (typing = mapper->typings); free(typing)) {
        mapper->typings = typing->next;
        for (map_kernel *known; (known = typing->kernels); free(known)) {
            typing->kernels = known->next;
            weft_kernel_release(known->kernel);
        }
    }
    callee_release(mapper->callee);
    free(mapper);
}

const char *mapper_name(const weft_mapper *mapper) { return mapper->callee->name; }

// ---- Types

typedef struct trial {
    arena arena;
    const callee *callee;
    map_typing *typing;
} trial;

static void find_results(void *context) {
    trial *job = context;
    map_typing *t = job->typing;
    result_types found = lower_result_types(&job->arena, &job->callee->value, t->passed, t->input_count);
    if (found.types.count < 1 || found.types.count > WEFT_MAP_MAX_VALUES) {
        arena_throw(&job->arena,
                    FAIL(WEFT_TYPE_ERROR, "expected '%s' to return 1 to %d values, but it returns %d",
                         job->callee->name, WEFT_MAP_MAX_VALUES, found.types.count));
    }
    t->result_count = found.types.count;
    t->gives_tuple = found.is_tuple;
    memcpy(t->results, found.types.items, (size_t)t->result_count * sizeof(weft_type *));
}

static bool can_stand_for(const weft_type *literal, const weft_type *type) {
    return type->kind == WEFT_TYPE_SCALAR &&
           (scalar_is_float(type->scalar) || (scalar_is_int(type->scalar) && scalar_is_int(literal->scalar)));
}

// Each literal takes the type of its parameter in `declaring`, if there is one, or else the scalar of its
// kind.
static weft_status try_types(const callee *c, map_typing *t, const weft_function *declaring,
                             weft_scalar reals, weft_scalar integers) {
    for (int i = 0; i < t->input_count; i++) {
        t->passed[i] = t->given[i];
        if (!(t->literals >> i & 1)) continue;
        bool is_declared = declaring && i < declaring->parameter_count &&
                           can_stand_for(t->given[i], declaring->parameters[i].type);
        t->passed[i] = is_declared
                           ? declaring->parameters[i].type
                           : weft_type_scalar(scalar_is_float(t->given[i]->scalar) ? reals : integers);
    }
    trial job = {.callee = c, .typing = t};
    weft_status status = arena_catch(&job.arena, find_results, &job);
    arena_free(&job.arena);
    return status;
}

// Literals are arguments of the kernel, so that another number needs no other kernel, and so their types are
// found by trial. If none fits, the error is the one for int32 and float32.
static weft_status find_types(const callee *c, map_typing *t) {
    weft_status status = try_types(c, t, NULL, WEFT_FLOAT32, WEFT_INT32);
    if (status != WEFT_TYPE_ERROR || !t->literals) return status;
    const weft_function *f = c->value.function;
    for (const weft_function *overload = f; overload; overload = overload->overloads) {
        if (try_types(c, t, overload, WEFT_FLOAT32, WEFT_INT32) == WEFT_OK) return WEFT_OK;
    }
    for (int i = 0; i < t->input_count; i++) {
        weft_scalar scalar = t->literals >> i & 1 ? WEFT_FLOAT32 : t->given[i]->scalar;
        if (!type_is_numeric(t->given[i]) || scalar == WEFT_BOOL) continue;
        weft_scalar reals = scalar_is_float(scalar) ? scalar : WEFT_FLOAT32;
        if (t->literals >> i & 1 && !scalar_is_float(t->given[i]->scalar)) continue;
        if (reals != WEFT_FLOAT32 && try_types(c, t, f, reals, WEFT_INT32) == WEFT_OK) return WEFT_OK;
        if (try_types(c, t, f, reals, scalar) == WEFT_OK) return WEFT_OK;
    }
    return try_types(c, t, NULL, WEFT_FLOAT32, WEFT_INT32);
}

weft_status mapper_typing(const weft_map_desc *desc, map_typing **out) {
    weft_mapper *mapper = desc->mapper;
    const weft_type *given[WEFT_MAP_MAX_VALUES];
    size_t given_bytes = (size_t)desc->input_count * sizeof(weft_type *);
    uint32_t literals = 0;
    for (int i = 0; i < desc->input_count; i++) {
        const weft_arg *arg = &desc->inputs[i].arg;
        given[i] = arg->array ? arg->array->info.type : arg->type;
        literals |= (uint32_t)desc->inputs[i].is_literal << i;
    }
    for (*out = mapper->typings; *out; *out = (*out)->next) {
        if ((*out)->input_count == desc->input_count && (*out)->literals == literals &&
            memcmp((*out)->given, given, given_bytes) == 0)
            return WEFT_OK;
    }
    map_typing *typing = calloc(1, sizeof *typing);
    if (!typing) return OUT_OF_MEMORY();
    typing->input_count = desc->input_count;
    typing->literals = literals;
    memcpy(typing->given, given, given_bytes);
    weft_status status = find_types(mapper->callee, typing);
    if (status != WEFT_OK) {
        free(typing);
        return status;
    }
    while (!atomic_compare_exchange_weak(&mapper->typings, &typing->next, typing)) {
    }
    *out = typing;
    return WEFT_OK;
}

// ---- Kernels

static weft_status look_up(void *scope, const char *name, weft_value *out) {
    if (same_text(name, "callee")) *out = ((const callee *)scope)->value;
    return WEFT_OK;
}

static weft_status no_attribute(void *scope, const weft_value *base, const char *name, weft_value *out) {
    (void)scope, (void)base, (void)out;
    return FAIL(WEFT_INTERNAL, "the kernel of a map asked for the attribute '%s'", name);
}

static weft_status no_evaluation(void *scope, const char *expression, const weft_binding *locals,
                                 int local_count, weft_value *out) {
    (void)scope, (void)locals, (void)local_count, (void)out;
    return FAIL(WEFT_INTERNAL, "the kernel of a map asked to evaluate '%s'", expression);
}

static const weft_host map_host = {
    .lookup = look_up, .attribute = no_attribute, .evaluate = no_evaluation, .release = callee_release};

// The last `ndim` of the `rank` thread indices.
static void put_indices(text *t, int rank, int ndim, unsigned stretched) {
    for (int d = 0; d < ndim; d++) {
        text_put(t, d ? ", " : "");
        if (stretched >> d & 1)
            text_put(t, "0");
        else
            text_printf(t, "i%d", rank - ndim + d);
    }
}

static void put_body(text *t, const map_typing *typing, const map_layout *layout) {
    text_put(t, "    ");
    put_indices(t, layout->ndim, layout->ndim, 0);
    text_put(t, " = tid()\n    result = callee(");
    for (int i = 0; i < typing->input_count; i++) {
        int output = layout->inputs[i].output;
        text_printf(t, "%s%s%d", i ? ", " : "", output ? "out" : "in", output ? output - 1 : i);
        if (!layout->inputs[i].ndim) continue;
        text_put(t, "[");
        put_indices(t, layout->ndim, layout->inputs[i].ndim, layout->inputs[i].stretched);
        text_put(t, "]");
    }
    text_put(t, ")\n");
    for (int i = 0; i < typing->result_count; i++) {
        text_printf(t, "    out%d[", i);
        put_indices(t, layout->ndim, layout->ndim, 0);
        text_put(t, "] = result");
        if (typing->gives_tuple) text_printf(t, "[%d]", i);
        text_put(t, "\n");
    }
}

typedef struct writing {
    arena arena;
    callee *callee;
    const map_typing *typing;
    const map_layout *layout;
    weft_function **out;
} writing;

static void write_function(void *context) {
    writing *job = context;
    arena *a = &job->arena;
    const map_typing *typing = job->typing;
    const map_layout *layout = job->layout;
    LIST(weft_parameter) parameters = {0};
    text t = {.arena = a};
    text_put(&t, "def map(");
    for (int i = 0; i < typing->input_count; i++) {
        if (layout->inputs[i].output) continue;
        int ndim = layout->inputs[i].ndim;
        const weft_type *type = ndim ? weft_type_array(typing->passed[i], ndim) : typing->passed[i];
        PUSH(a, parameters, ((weft_parameter){.type = type}));
        text_printf(&t, "in%d, ", i);
    }
    for (int i = 0; i < typing->result_count; i++) {
        PUSH(a, parameters, ((weft_parameter){.type = weft_type_array(typing->results[i], layout->ndim)}));
        text_printf(&t, "%sout%d", i ? ", " : "", i);
    }
    text_put(&t, "):\n");
    put_body(&t, typing, layout);

    weft_function_desc desc = {.name = arena_format(a, "map_%s", job->callee->name),
                               .line = 1,
                               .parameters = parameters.items,
                               .parameter_count = parameters.count,
                               .host = &map_host,
                               .scope = job->callee};
    arena_check(a, weft_source_create("<map>", t.chars, t.length, &desc.source));
    arena_defer(a, source_release_untyped, desc.source);
    refcount_retain(&job->callee->references);
    arena_check(a, weft_function_create(&desc, job->out));
}

weft_status mapper_function(weft_mapper *mapper, const map_typing *typing, const map_layout *layout,
                            weft_function **out) {
    writing job = {.callee = mapper->callee, .typing = typing, .layout = layout, .out = out};
    weft_status status = arena_catch(&job.arena, write_function, &job);
    arena_free(&job.arena);
    return status;
}

weft_status mapper_kernel(weft_mapper *mapper, map_typing *typing, const map_layout *layout,
                          weft_kernel **out) {
    for (const map_kernel *known = typing->kernels; known; known = known->next) {
        *out = known->kernel;
        if (memcmp(&known->layout, layout, sizeof *layout) == 0) return WEFT_OK;
    }
    map_kernel *made = calloc(1, sizeof *made);
    if (!made) return OUT_OF_MEMORY();
    made->layout = *layout;
    weft_function *function = NULL;
    weft_status status = mapper_function(mapper, typing, layout, &function);
    if (status == WEFT_OK) status = weft_kernel_create(function, NULL, &made->kernel);
    weft_function_release(function);
    if (status != WEFT_OK) {
        free(made);
        return status;
    }
    while (!atomic_compare_exchange_weak(&typing->kernels, &made->next, made)) {
    }
    *out = made->kernel;
    return WEFT_OK;
}
