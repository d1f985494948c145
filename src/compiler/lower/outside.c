// Calls from outside kernels, which are lowered and then interpreted.
//
// A builtin that takes only values is lowered once for their types, and kept for the life of the process.
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/places/places.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

// The results of its code are the call's, and then the final value of each argument.
typedef struct prepared_call {
    struct prepared_call *next;
    arena arena;
    const char *name;
    LIST(const weft_type *) types;
    ir_function *code;
    const value *result; // its form
    bool *changes;       // for each argument
} prepared_call;

typedef struct outside_call {
    arena arena;
    const weft_value *callee;
    const weft_binding *arguments;
    int argument_count;
    weft_result_sink *sink;
    void *user;
    prepared_call *prepared;
    bool is_kept;
} outside_call;

enum { BUCKET_COUNT = 256 };
static _Atomic(prepared_call *) kept[BUCKET_COUNT];

static bool can_keep(const outside_call *job) {
    bool can = job->callee->kind == WEFT_VALUE_BUILTIN && !job->callee->gradient_order && !job->callee->type;
    for (int i = 0; can && i < job->argument_count; i++) {
        const weft_value *v = &job->arguments[i].value;
        can = !job->arguments[i].name && v->kind == WEFT_VALUE_DATA && type_is_numeric(v->type) &&
              !scalar_is_int(v->type->scalar);
    }
    return can;
}

static bool is_for(const prepared_call *prepared, const outside_call *job) {
    bool same = prepared->types.count == job->argument_count && same_text(prepared->name, job->callee->text);
    for (int i = 0; same && i < job->argument_count; i++)
        same = prepared->types.items[i] == job->arguments[i].value.type;
    return same;
}

static void check_result(const lowering *l, const value *v) {
    if (v->items) {
        for (int i = 0; i < v->count; i++) check_result(l, v->items[i]);
    }
    if (v->kind == VALUE_TUPLE || value_is(v, WEFT_VALUE_NONE)) return;
    if (v->kind != VALUE_DATA || v->type->array_count || v->type->is_generic)
        lower_fail(l, WEFT_TYPE_ERROR, "a call outside a kernel cannot return %s", value_describe(l, v));
}

static const ast a_name = {.kind = AST_NAME};

// Each argument is a variable, so that a `wp.ref` parameter can change it.
static void prepare(void *context) {
    const outside_call *job = context;
    prepared_call *made = job->prepared;
    arena *a = &made->arena;
    compilation unit;
    lowering l = lowering_outside(&unit, a);
    unit.debug = job->callee->kind == WEFT_VALUE_FUNCTION;
    l.variables = NEW_ARRAY(a, const value *, job->argument_count);
    l.notes = NEW_ARRAY(a, variable_notes, job->argument_count);
    place *places = NEW_ARRAY(a, place, job->argument_count);
    call c = {0};
    for (int i = 0; i < job->argument_count; i++) {
        const weft_binding *given = &job->arguments[i];
        if (given->value.kind == WEFT_VALUE_UNDEFINED)
            lower_fail(&l, WEFT_INVALID_ARGUMENT, "argument %d has no value", i);
        const value *v = value_from_host(&l, given->value);
        l.variables[i] = job->is_kept ? value_parameter(&l, v, false) : v;
        places[i] = place_of(l.variables[i]);
        if (given->value.kind == WEFT_VALUE_DATA && given->value.type->kind != WEFT_TYPE_SCALAR)
            places[i].variable = i;
        PUSH(a, made->types, given->value.type);
        PUSH(a, c.arguments, ((argument){given->name, l.variables[i], &a_name, &places[i]}));
    }
    made->result = lower_call(&l, value_from_host(&l, *job->callee), &c);
    check_result(&l, made->result);
    made->name = job->is_kept ? arena_format(a, "%s", job->callee->text) : NULL;
    made->changes = NEW_ARRAY(a, bool, job->argument_count);
    value_flatten(&l, made->result, &l.b->function->body->yields);
    for (int i = 0; i < job->argument_count; i++) {
        made->changes[i] = l.variables[i] != places[i].root;
        if (made->changes[i]) value_flatten(&l, l.variables[i], &l.b->function->body->yields);
    }
    made->code = ir_end_function(l.b);
}

static void write_leaves(const weft_type *type, const uint64_t **bits, char *data) {
    for (int i = 0; i < type_leaf_count(type); i++)
        scalar_write(type_leaves(type)[i].stored, *(*bits)++, data + type_leaves(type)[i].offset_bytes);
}

static void deliver(outside_call *job, const value *v, const uint64_t **bits) {
    if (v->items) {
        for (int i = 0; i < v->count; i++) deliver(job, v->items[i], bits);
    }
    if (v->kind != VALUE_DATA) return;
    char *data = arena_alloc(&job->arena, v->type->size_bytes);
    write_leaves(v->type, bits, data);
    arena_check(&job->arena,
                job->sink(job->user, &(weft_value){.kind = WEFT_VALUE_DATA, .type = v->type, .data = data}));
}

static void run(void *context) {
    outside_call *job = context;
    const prepared_call *prepared = job->prepared;
    const ir_block *body = prepared->code->body;
    uint64_t *bits = NEW_ARRAY(&job->arena, uint64_t, body->params.count + body->yields.count), *next = bits;
    if (job->is_kept) {
        for (int i = 0; i < job->argument_count; i++) {
            const weft_value *v = &job->arguments[i].value;
            for (int k = 0; k < type_leaf_count(v->type); k++)
                *next++ = scalar_read(v->type->scalar,
                                      (const char *)v->data + type_leaves(v->type)[k].offset_bytes);
        }
    }
    ir_interpret(&job->arena, prepared->code, bits, next);
    const uint64_t *results = next;
    deliver(job, prepared->result, &results);
    for (int i = 0; i < job->argument_count; i++) {
        if (prepared->changes[i])
            write_leaves(prepared->types.items[i], &results, (char *)job->arguments[i].value.data);
    }
}

weft_status weft_call(const weft_value *callee, const weft_binding *arguments, int argument_count,
                      weft_result_sink *sink, void *user) {
    REQUIRE(callee);
    REQUIRE(arguments || !argument_count);
    REQUIRE(sink);
    if (argument_count < 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "a call cannot have %d arguments", argument_count);
    WEFT_TRY(check_value(callee));
    for (int i = 0; i < argument_count; i++) WEFT_TRY(check_value(&arguments[i].value));
    outside_call job = {.callee = callee,
                        .arguments = arguments,
                        .argument_count = argument_count,
                        .sink = sink,
                        .user = user};
    job.is_kept = can_keep(&job);
    _Atomic(prepared_call *) *bucket =
        &kept[job.is_kept ? hash_quick(callee->text, strlen(callee->text)) % BUCKET_COUNT : 0];
    job.prepared = job.is_kept ? *bucket : NULL;
    while (job.prepared && !is_for(job.prepared, &job)) job.prepared = job.prepared->next;
    prepared_call *made = NULL;
    weft_status status = WEFT_OK;
    if (!job.prepared) {
        job.prepared = made = calloc(1, sizeof *made);
        status = made ? arena_catch(&made->arena, prepare, &job) : OUT_OF_MEMORY();
    }
    if (status == WEFT_OK) status = arena_catch(&job.arena, run, &job);
    arena_free(&job.arena);
    if (made && job.is_kept && status == WEFT_OK) {
        while (!atomic_compare_exchange_weak(bucket, &made->next, made)) {
        }
    } else if (made) {
        arena_free(&made->arena);
        free(made);
    }
    return status;
}
