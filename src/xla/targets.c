// The table of targets, by name.
#include "base/hash.h"
#include "xla/xla.h"

enum { BUCKET_COUNT = 256 };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t is_unused = PTHREAD_COND_INITIALIZER;
static xla_target *buckets[BUCKET_COUNT];
static _Thread_local int borrowed_count;

// The link that holds the target, or the empty one at the end of its bucket. Needs the lock.
static xla_target **find_link(const char *name, size_t length) {
    xla_target **link = &buckets[hash_quick(name, length) % BUCKET_COUNT];
    while (*link && !(strlen((*link)->desc.name) == length && memcmp((*link)->desc.name, name, length) == 0))
        link = &(*link)->next;
    return link;
}

static weft_status fail_as_unknown(const char *name, size_t length) {
    return FAIL(WEFT_INVALID_ARGUMENT, "this process has registered no kernel or function '%.*s' for XLA",
                (int)min_i64((int64_t)length, 200), name);
}

weft_status target_borrow(const char *name, size_t length, xla_target **out) {
    pthread_mutex_lock(&table_lock);
    *out = *find_link(name, length);
    if (*out) (*out)->user_count++;
    pthread_mutex_unlock(&table_lock);
    if (!*out) return fail_as_unknown(name, length);
    borrowed_count++;
    return WEFT_OK;
}

void target_give_back(xla_target *target) {
    borrowed_count--;
    pthread_mutex_lock(&table_lock);
    if (!--target->user_count) pthread_cond_broadcast(&is_unused);
    pthread_mutex_unlock(&table_lock);
}

// ---- Checking a description

static weft_status check_parameter(const weft_xla_parameter *p) {
    REQUIRE(p->name && p->type);
    const weft_type *inner = p->type->element ? p->type->element : p->type;
    if (p->type->is_generic || p->type->layout != WEFT_LAYOUT_STRIDED || inner->array_count ||
        inner->kind == WEFT_TYPE_TILE) {
        return FAIL(WEFT_TYPE_ERROR,
                    "parameter '%s': XLA can pass plain arrays and values of concrete types, but not %s",
                    p->name, p->type->name);
    }
    if ((unsigned)p->role > WEFT_XLA_OUTPUT)
        return FAIL(WEFT_INVALID_ARGUMENT, "parameter '%s': there is no role %d", p->name, p->role);
    if (is_result(p) && !p->type->element)
        return FAIL(WEFT_TYPE_ERROR, "parameter '%s': expected an array as an output, but found %s", p->name,
                    p->type->name);
    return WEFT_OK;
}

static weft_status check_kernel(const weft_xla_desc *desc) {
    bool fits = weft_kernel_parameter_count(desc->kernel) == desc->parameter_count;
    for (int i = 0; fits && i < desc->parameter_count; i++)
        fits = weft_kernel_parameter(desc->kernel, i)->type == desc->parameters[i].type;
    if (!fits)
        return FAIL(WEFT_MISMATCH, "expected the parameters of kernel '%s'", weft_kernel_name(desc->kernel));
    return desc->graphs ? FAIL(WEFT_INVALID_ARGUMENT, "only a function can have graphs") : WEFT_OK;
}

static weft_status check_desc(const weft_xla_desc *desc) {
    REQUIRE(desc->name);
    REQUIRE(desc->parameters || desc->parameter_count <= 0);
    if (!desc->kernel == !desc->function)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected either a `kernel` or a `function` for '%s'", desc->name);
    if ((unsigned)desc->graphs > WEFT_XLA_STAGED_GRAPHS)
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no kind of graphs %d", desc->graphs);
    bool has_result = false;
    for (int i = 0; i < desc->parameter_count; i++) {
        WEFT_TRY(check_parameter(&desc->parameters[i]));
        has_result |= is_result(&desc->parameters[i]);
    }
    if (!has_result) return FAIL(WEFT_INVALID_ARGUMENT, "expected at least one output of '%s'", desc->name);
    return desc->kernel ? check_kernel(desc) : WEFT_OK;
}

// ---- Registering

static const char *append_text(char **end, const char *chars) {
    const char *copy = *end;
    *end = stpcpy(*end, chars) + 1;
    return copy;
}

// One allocation holds the target, its parameters and the names.
static weft_status target_create(const weft_xla_desc *desc, xla_target **out) {
    size_t count = (size_t)desc->parameter_count, text_bytes = strlen(desc->name) + 1;
    for (size_t i = 0; i < count; i++) text_bytes += strlen(desc->parameters[i].name) + 1;
    xla_target *target = malloc(sizeof *target + count * sizeof(weft_xla_parameter) + text_bytes);
    if (!target) return OUT_OF_MEMORY();
    *target =
        (xla_target){*desc, .lock = PTHREAD_MUTEX_INITIALIZER, .graph_limit = WEFT_XLA_DEFAULT_GRAPH_LIMIT};
    weft_xla_parameter *parameters = (weft_xla_parameter *)(target + 1);
    char *end = (char *)(parameters + count);
    for (size_t i = 0; i < count; i++) {
        parameters[i] = desc->parameters[i];
        parameters[i].name = append_text(&end, desc->parameters[i].name);
    }
    target->desc.parameters = parameters;
    target->desc.name = append_text(&end, desc->name);
    weft_kernel_retain(desc->kernel);
    *out = target;
    return WEFT_OK;
}

static void target_free(xla_target *target) {
    graphs_trim(target, 0);
    weft_kernel_release(target->desc.kernel);
    if (target->desc.release) target->desc.release(target->desc.user);
    pthread_mutex_destroy(&target->lock);
    free(target->reach);
    free(target);
}

weft_status weft_xla_register(const weft_xla_desc *desc) {
    REQUIRE(desc);
    xla_target *target;
    weft_status status = check_desc(desc);
    if (status == WEFT_OK) status = target_create(desc, &target);
    if (status != WEFT_OK) {
        if (desc->release) desc->release(desc->user);
        return status;
    }
    pthread_mutex_lock(&table_lock);
    xla_target **link = find_link(desc->name, strlen(desc->name));
    bool is_taken = *link;
    if (!is_taken) *link = target;
    pthread_mutex_unlock(&table_lock);
    if (!is_taken) return WEFT_OK;
    target_free(target);
    return FAIL(WEFT_MISMATCH, "'%s' is registered for XLA already", desc->name);
}

weft_status weft_xla_unregister(const char *name) {
    REQUIRE(name);
    if (borrowed_count)
        return FAIL(WEFT_MISMATCH, "'%s' cannot be unregistered inside a call from XLA", name);
    pthread_mutex_lock(&table_lock);
    xla_target **link = find_link(name, strlen(name)), *target = *link;
    if (target) *link = target->next;
    while (target && target->user_count) pthread_cond_wait(&is_unused, &table_lock);
    pthread_mutex_unlock(&table_lock);
    if (!target) return fail_as_unknown(name, strlen(name));
    target_free(target);
    return WEFT_OK;
}

// ---- Graphs

weft_status weft_xla_set_graph_limit(const char *name, int limit) {
    REQUIRE(name);
    xla_target *target;
    WEFT_TRY(target_borrow(name, strlen(name), &target));
    target->graph_limit = limit;
    graphs_trim(target, limit);
    target_give_back(target);
    return WEFT_OK;
}

weft_status weft_xla_graph_count(const char *name, int *out) {
    REQUIRE(name);
    REQUIRE(out);
    xla_target *target;
    WEFT_TRY(target_borrow(name, strlen(name), &target));
    *out = graphs_count(target);
    target_give_back(target);
    return WEFT_OK;
}
