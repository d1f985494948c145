#include "compiler/function.h"

static const char *missing_field(const weft_value *v) {
    switch (v->kind) {
    case WEFT_VALUE_METHOD:
    case WEFT_VALUE_STRING:
    case WEFT_VALUE_BUILTIN: return v->text ? NULL : "text";
    case WEFT_VALUE_TYPE: return v->type ? NULL : "type";
    case WEFT_VALUE_FUNCTION: return v->function ? NULL : "function";
    case WEFT_VALUE_DATA:
        if (!v->type) return "type";
        return v->data ? NULL : "data";
    default: return NULL;
    }
}

weft_status check_value(const weft_value *v) {
    if ((unsigned)v->kind > WEFT_VALUE_METHOD)
        return FAIL(WEFT_INVALID_ARGUMENT, "%d is not a weft_value_kind", (int)v->kind);
    const char *missing = missing_field(v);
    return missing ? FAIL(WEFT_INVALID_ARGUMENT, "the `%s` of a value is NULL", missing) : WEFT_OK;
}

// ---- wp.static at definition

typedef struct early_statics {
    arena *arena;
    weft_function *function;
    name_map variables;
    bool uses_variable;
} early_statics;

static bool find_variable(void *context, ast *node) {
    early_statics *s = context;
    // Inside a list or a comprehension the names are not known, so look for the variables in its text.
    if (node->kind == AST_UNSUPPORTED) {
        static const char separators[] = " \t\n()[]{},.:+-*/%<>=!&|^~@'\"";
        char *rest;
        for (char *word = strtok_r(ast_source_text(s->arena, node), separators, &rest); word;
             word = strtok_r(NULL, separators, &rest)) {
            s->uses_variable |= name_map_get(&s->variables, word) != NULL;
        }
    }
    s->uses_variable |= node->kind == AST_NAME && name_map_get(&s->variables, node->text);
    return true;
}

// An expression that fails now is tried again when the kernel is built, and its error is reported then.
static bool evaluate_static(void *context, ast *node) {
    early_statics *s = context;
    if (!ast_looks_static(node)) return true;
    s->uses_variable = false;
    ast_walk(node->items.items[0], find_variable, s);
    const weft_function *f = s->function;
    weft_value result = {0};
    if (!s->uses_variable && f->host->evaluate(f->scope, ast_source_text(s->arena, node->items.items[0]),
                                               NULL, 0, &result) == WEFT_OK) {
        arena_defer(s->arena, f->host->release, result.object);
        node->literal = arena_copy(s->arena, &result, sizeof result);
    }
    return false;
}

// ---- Bodies that are parsed on first use

typedef struct parsed_body {
    arena arena;
    weft_source *source;
    int line;
    const ast *def;
} parsed_body;

typedef struct late_body {
    int line; // at which the definition starts
    _Atomic(parsed_body *) parsed;
} late_body;

static void parse_body(void *context) {
    parsed_body *body = context;
    body->def = parse_function(&body->arena, body->source, body->line, false);
}

static void parsed_body_free(parsed_body *body) {
    if (body) arena_free(&body->arena);
    free(body);
}

static void release_late_body(void *late) { parsed_body_free(((late_body *)late)->parsed); }

static late_body *late_body_new(arena *a, int line) {
    late_body *late = NEW(a, late_body);
    late->line = line;
    arena_defer(a, release_late_body, late);
    return late;
}

// Threads that race to read it agree on one copy.
const ast_list *function_body(arena *a, const weft_function *f) {
    late_body *late = f->late_body;
    if (!late) return &f->def->body;
    if (late->parsed) return &late->parsed->def->body;
    parsed_body *body = malloc(sizeof *body), *none = NULL;
    if (!body) arena_throw(a, OUT_OF_MEMORY());
    *body = (parsed_body){.source = f->def->where.source, .line = late->line};
    weft_status status = arena_catch(&body->arena, parse_body, body);
    if (status != WEFT_OK || !atomic_compare_exchange_strong(&late->parsed, &none, body))
        parsed_body_free(body);
    arena_check(a, status);
    return &late->parsed->def->body;
}

// ---- Definition

static const char *copy_text(arena *a, const char *chars) {
    return chars ? arena_text(a, chars, strlen(chars)) : NULL;
}

static weft_tuple copy_tuple(arena *a, weft_tuple tuple, span where) {
    if (!tuple.items || tuple.count < 1) return (weft_tuple){0};
    for (int i = 0; i < tuple.count; i++) {
        if (!tuple.items[i])
            span_throw(a, where, WEFT_TYPE_ERROR, "expected a type for item %d of the tuple", i);
    }
    return (weft_tuple){arena_copy(a, tuple.items, (size_t)tuple.count * sizeof(weft_type *)), tuple.count};
}

// Whether `longer` starts with parameters of the types that `f` has.
static bool starts_like(const weft_function *longer, const weft_function *f) {
    if (longer->parameter_count < f->parameter_count) return false;
    for (int i = 0; i < f->parameter_count; i++) {
        if (longer->parameters[i].type != f->parameters[i].type) return false;
    }
    return true;
}

static void check_overloads(arena *a, const weft_function *f) {
    for (const weft_function *earlier = f->overloads; earlier; earlier = earlier->overloads) {
        if (earlier->parameter_count != f->parameter_count || !starts_like(f, earlier)) continue;
        for (int i = 0; i < f->parameter_count; i++) {
            if ((f->parameters[i].passing == WEFT_BY_REFERENCE) ==
                (earlier->parameters[i].passing == WEFT_BY_REFERENCE))
                continue;
            span_throw(a, f->def->where, WEFT_COMPILE_ERROR,
                       "two overloads of '%s' differ only in whether '%s' is a wp.ref", f->name,
                       f->parameters[i].name);
        }
    }
}

void function_define(arena *a, weft_function *f, const weft_function_desc *desc, ast *def) {
    f->name = arena_format(a, "%s", desc->name ? desc->name : def->text);
    f->def = def;
    if (!def->body.count) f->late_body = late_body_new(a, desc->line ? desc->line : span_line(def->where));
    f->storage = a;
    f->parameters = arena_copy(a, desc->parameters, (size_t)desc->parameter_count * sizeof(weft_parameter));
    f->parameter_count = desc->parameter_count;
    f->result = desc->result;
    f->result_tuple = copy_tuple(a, desc->result_tuple, def->where);
    f->result_is_local = desc->result_is_local;
    f->overloads = desc->overloads;
    f->host = desc->host;
    f->scope = desc->scope;
    f->snippets = (weft_snippets){copy_text(a, desc->snippets.forward), copy_text(a, desc->snippets.adjoint),
                                  copy_text(a, desc->snippets.replay)};

    early_statics statics = {.arena = a, .function = f};
    for (int i = 0; i < def->items.count; i++) {
        ast *written = def->items.items[i];
        if (written->kind != AST_PARAMETER)
            span_throw(a, written->where, WEFT_SYNTAX_ERROR, "kernel code cannot have %s", written->text);
        if (i == 0 && f->parameter_count && !f->parameters[0].type && same_text(written->text, "self")) {
            f->is_method = true;
            f->parameters[0].type = weft_type_any();
        }
        if (i >= f->parameter_count || !f->parameters[i].type) {
            span_throw(a, written->where, WEFT_COMPILE_ERROR,
                       "expected a type annotation on parameter '%s' of '%s'", written->text, f->name);
        }
        if (name_map_get(&statics.variables, written->text)) {
            span_throw(a, written->where, WEFT_SYNTAX_ERROR, "'%s' has two parameters called '%s'", f->name,
                       written->text);
        }
        f->parameters[i].name = written->text;
        f->parameters[i].tuple = copy_tuple(a, f->parameters[i].tuple, written->where);
        name_map_set(a, &statics.variables, written->text, written);
    }
    if (def->items.count != f->parameter_count) {
        span_throw(a, def->where, WEFT_COMPILE_ERROR,
                   "'%s' has %d parameters here, but %d were described; has the file changed?", f->name,
                   def->items.count, f->parameter_count);
    }
    check_overloads(a, f);
    ast_list assigned = ast_assigned_names(a, &def->body);
    FOR_EACH(name, assigned) name_map_set(a, &statics.variables, (*name)->text, *name);
    ast_walk_list(&def->body, evaluate_static, &statics);
}

typedef struct creation {
    weft_function *function;
    const weft_function_desc *desc;
    int adopted; // how many of the host's objects the arena will release
} creation;

// The scope, then the default values.
static void *host_object(const weft_function_desc *desc, int index) {
    return index ? desc->parameters[index - 1].default_value.object : desc->scope;
}

static void release_function(void *f) { weft_function_release(f); }

static void create(void *context) {
    creation *job = context;
    const weft_function_desc *desc = job->desc;
    arena *a = &job->function->arena;
    while (job->adopted <= desc->parameter_count)
        arena_defer(a, desc->host->release, host_object(desc, job->adopted++));
    if (!desc->source || desc->line < 1 || desc->line > desc->source->line_count) {
        arena_throw(a, FAIL(WEFT_INVALID_ARGUMENT, "the source of a function has no line %d", desc->line));
    }
    source_keep(a, desc->source);
    arena_defer(a, release_function, weft_function_retain(desc->overloads));
    function_define(a, job->function, desc, parse_function(a, desc->source, desc->line, desc->is_checked));
}

static void destroy(void *owner) {
    weft_function *f = owner;
    arena_free(&f->arena);
    free(f);
}

weft_status weft_function_create(const weft_function_desc *desc, weft_function **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    REQUIRE(desc->host && desc->host->lookup && desc->host->attribute && desc->host->evaluate);
    REQUIRE(desc->parameters || !desc->parameter_count);
    weft_function *f = calloc(1, sizeof *f);
    creation job = {f, desc, 0};
    weft_status status = f ? arena_catch(&f->arena, create, &job) : OUT_OF_MEMORY();
    if (status != WEFT_OK) {
        if (desc->host->release) {
            for (int i = job.adopted; i <= desc->parameter_count; i++) {
                if (host_object(desc, i)) desc->host->release(host_object(desc, i));
            }
        }
        if (f) destroy(f);
        return status;
    }
    f->own_references = 1;
    f->references = &f->own_references;
    f->destroy = destroy;
    f->owner = f;
    *out = f;
    return WEFT_OK;
}

weft_function *weft_function_retain(weft_function *function) {
    if (function) refcount_retain(function->references);
    return function;
}

void weft_function_release(weft_function *function) {
    if (function && refcount_release(function->references)) function->destroy(function->owner);
}

typedef struct adoption {
    weft_function *function, *rule;
} adoption;

// A rule that is replaced may still be in use, so each lives as long as the function.
static void adopt_rule(void *context) {
    const adoption *job = context;
    arena_defer(job->function->storage, release_function, weft_function_retain(job->rule));
}

weft_status weft_function_set_inlining(weft_function *function, weft_inlining inlining) {
    REQUIRE(function);
    if ((unsigned)inlining > WEFT_INLINE_NEVER)
        return FAIL(WEFT_INVALID_ARGUMENT, "%d is not a weft_inlining", (int)inlining);
    function->inlining = inlining;
    return WEFT_OK;
}

weft_status weft_function_set_rule(weft_function *function, weft_rule kind, weft_function *rule) {
    REQUIRE(function);
    REQUIRE(rule);
    if ((unsigned)kind >= WEFT_RULE_COUNT)
        return FAIL(WEFT_INVALID_ARGUMENT, "%d is not a weft_rule", (int)kind);
    weft_function *chosen = NULL;
    for (weft_function *f = function; f; f = f->overloads) {
        bool fits =
            starts_like(rule, f) && (kind != WEFT_RULE_REPLAY || rule->parameter_count == f->parameter_count);
        if (!fits) continue;
        bool has_its_names = true;
        for (int i = 0; i < f->parameter_count; i++)
            has_its_names &= same_text(f->parameters[i].name, rule->parameters[i].name);
        if (!chosen || (has_its_names && f->parameter_count > chosen->parameter_count)) chosen = f;
    }
    if (!chosen || chosen->snippets.forward || rule == chosen) {
        return span_fail(
            rule->def->where, WEFT_COMPILE_ERROR,
            chosen ? "expected another function, which is not native, to give this rule to"
                   : "expected parameters that start with those of the function that this rule is for");
    }
    if (rule->references != chosen->references)
        WEFT_TRY(arena_catch(chosen->storage, adopt_rule, &(adoption){chosen, rule}));
    chosen->rules[kind] = rule;
    return WEFT_OK;
}

const char *tuple_name(arena *a, weft_tuple tuple) {
    text t = {.arena = a};
    for (int i = 0; i < tuple.count; i++) text_printf(&t, "%s%s", i ? ", " : "", tuple.items[i]->name);
    return arena_format(a, "tuple(%s)", text_chars(&t));
}

const char *function_signature(arena *a, const weft_function *f) {
    text t = {.arena = a};
    text_printf(&t, "%s(", f->name);
    for (int i = 0; i < f->parameter_count; i++) {
        const weft_parameter *p = &f->parameters[i];
        text_printf(&t, "%s%s: %s", i ? ", " : "", p->name,
                    p->tuple.items ? tuple_name(a, p->tuple) : p->type->name);
    }
    text_put(&t, ")");
    return t.chars;
}
