// The enums, structs, functions and kernels of a kernel file, and their decorators.
#include "compiler/files/files.h"

static weft_snippets read_snippets(const evaluator *e, const ast *decorator) {
    static const char *const names[] = {"snippet", "adj_snippet", "replay_snippet"};
    const char *texts[COUNT_OF(names)] = {0};
    for (int i = 0; i < decorator->items.count; i++) {
        const ast *item = decorator->items.items[i];
        size_t position = item->kind == AST_KEYWORD ? 0 : (size_t)i;
        while (item->kind == AST_KEYWORD && position < COUNT_OF(names) &&
               !same_text(names[position], item->text))
            position++;
        weft_value v = file_evaluate(e, item->kind == AST_KEYWORD ? item->left : item);
        if (position >= COUNT_OF(names) || (v.kind != WEFT_VALUE_STRING && v.kind != WEFT_VALUE_NONE))
            span_throw(e->arena, item->where, WEFT_COMPILE_ERROR,
                       "expected a string as snippet, adj_snippet or replay_snippet");
        texts[position] = v.text;
    }
    if (!texts[0]) span_throw(e->arena, decorator->where, WEFT_COMPILE_ERROR, "expected a snippet");
    return (weft_snippets){texts[0], texts[1], texts[2]};
}

static bool names(const evaluator *e, const ast *node, const char *python_name) {
    if (node->kind != AST_NAME && node->kind != AST_ATTRIBUTE) return false;
    weft_value v = file_evaluate(e, node);
    return file_value_is(&v, python_name);
}

static const ast *without_subscript(const ast *node) {
    return node->kind == AST_SUBSCRIPT ? node->left : node;
}

static bool is_tuple(const ast *annotation) {
    const char *name = without_subscript(annotation)->text;
    return name && strcasecmp(name, "tuple") == 0;
}

// A tuple of any length, and one inside another, are left to inference.
static const weft_type *read_annotation(const evaluator *e, const ast *annotation, weft_tuple *tuple) {
    if (!is_tuple(annotation)) return file_evaluate_annotation(e, annotation).type;
    const weft_type **items = NEW_ARRAY(e->arena, const weft_type *, annotation->items.count);
    for (int i = 0; i < annotation->items.count; i++) {
        const ast *item = annotation->items.items[i];
        if (item->kind == AST_UNSUPPORTED) return weft_type_any();
        items[i] = is_tuple(item) ? weft_type_any() : file_evaluate_annotation(e, item).type;
    }
    *tuple = (weft_tuple){items, annotation->items.count};
    return weft_type_any();
}

static bool is_callable(const evaluator *e, const ast *annotation) {
    const ast *name = without_subscript(annotation);
    return !is_tuple(name) && (names(e, name, "weft.Function") || names(e, name, "typing.Callable") ||
                               names(e, name, "collections.abc.Callable"));
}

weft_parameter read_parameter(const evaluator *e, const ast *written) {
    weft_parameter parameter = {0};
    const ast *annotation = written->extra;
    if (annotation && annotation->kind == AST_SUBSCRIPT && annotation->items.count == 1 &&
        !is_tuple(annotation) && names(e, annotation->left, "weft.ref")) {
        annotation = annotation->items.items[0];
        parameter.passing = WEFT_BY_REFERENCE;
    }
    if (annotation && is_callable(e, annotation))
        parameter = (weft_parameter){.type = weft_type_any(), .passing = WEFT_AS_FUNCTION};
    else if (annotation)
        parameter.type = read_annotation(e, annotation, &parameter.tuple);
    if (written->right) parameter.default_value = file_evaluate(e, written->right);
    return parameter;
}

static weft_function *define_function(file_scope *scope, ast *def, bool overloads, weft_snippets snippets) {
    evaluator e = evaluator_of(scope);
    weft_parameter *parameters = NEW_ARRAY(e.arena, weft_parameter, def->items.count);
    for (int i = 0; i < def->items.count; i++) parameters[i] = read_parameter(&e, def->items.items[i]);
    const binding *earlier = name_map_get(&scope->bindings, def->text);
    weft_function_desc desc = {
        .parameters = parameters,
        .parameter_count = def->items.count,
        .overloads = earlier && !earlier->is_kernel && overloads ? earlier->value.function : NULL,
        .host = &file_host,
        .scope = scope,
        .snippets = snippets,
    };
    if (def->extra && !ast_is_literal(def->extra, WEFT_VALUE_NONE))
        desc.result = read_annotation(&e, def->extra, &desc.result_tuple);
    if (desc.result && desc.result->kind == WEFT_TYPE_ARRAY)
        desc.result_is_local = file_evaluate_annotation(&e, def->extra).text != NULL;
    weft_function *f = NEW(e.arena, weft_function);
    *f = (weft_function){.references = &scope->module->references,
                         .destroy = destroy_module,
                         .owner = scope->module,
                         .is_builtin = scope->module->is_library};
    function_define(e.arena, f, &desc, def);
    return f;
}

static const weft_type *define_struct(const file_scope *scope, const ast *node) {
    evaluator e = evaluator_of(scope);
    LIST(weft_field) fields = {0};
    FOR_EACH(member, node->body) {
        if ((*member)->kind != AST_ANNOTATED || (*member)->left->kind != AST_NAME) continue;
        PUSH(e.arena, fields,
             ((weft_field){(*member)->left->text, file_evaluate_annotation(&e, (*member)->extra).type, 0}));
    }
    const weft_type *type = weft_type_struct(node->text, fields.items, fields.count);
    if (!type) span_throw(e.arena, node->where, status_of_missing_type(), "%s", weft_last_error());
    return type;
}

// An enum's members are plain integers.
static weft_value define_enum(const file_scope *scope, const ast *node, bool has_flags) {
    evaluator e = evaluator_of(scope);
    file_object *object = NEW(e.arena, file_object);
    object->scope = arena_copy(e.arena, &(file_scope){.module = scope->module}, sizeof *scope);
    binding_list members = {0};
    uint64_t next = 1;
    FOR_EACH(member, node->body) {
        if ((*member)->kind != AST_ASSIGN || (*member)->left->kind != AST_NAME) continue;
        const ast *written = (*member)->right;
        bool is_auto = written->kind == AST_CALL && names(&e, written->left, "enum.auto");
        weft_value v = is_auto ? (weft_value){.kind = WEFT_VALUE_INT, .integer = (int64_t)next}
                               : file_evaluate(&e, written);
        if (v.kind != WEFT_VALUE_INT)
            span_throw(e.arena, written->where, WEFT_COMPILE_ERROR,
                       "expected an integer; this enum needs Python");
        if (!has_flags) next = (uint64_t)v.integer + 1;
        while (has_flags && next && next <= (uint64_t)v.integer) next *= 2;
        bind_name(object->scope, (*member)->left->text, v);
        PUSH(e.arena, members, ((weft_binding){(*member)->left->text, v}));
        e.locals = members.items;
        e.local_count = members.count;
    }
    return (weft_value){.kind = WEFT_VALUE_OBJECT,
                        .object = object,
                        .text = arena_format(e.arena, "the enum '%s'", node->text)};
}

static void give_rule(const evaluator *e, const ast *decorator, weft_rule kind, weft_function *rule) {
    weft_value of =
        decorator->items.count == 1 ? file_evaluate(e, decorator->items.items[0]) : (weft_value){0};
    if (of.kind != WEFT_VALUE_FUNCTION)
        span_throw(e->arena, decorator->where, WEFT_TYPE_ERROR,
                   "expected the function that this is a rule for");
    arena_check(e->arena, weft_function_set_rule(of.function, kind, rule));
}

static weft_inlining read_inlining(const evaluator *e, const ast *decorator) {
    FOR_EACH(item, decorator->items) {
        if ((*item)->kind != AST_KEYWORD || !same_text((*item)->text, "inline")) continue;
        weft_value hint = file_evaluate(e, (*item)->left);
        if (hint.kind == WEFT_VALUE_BOOL) return hint.integer ? WEFT_INLINE_ALWAYS : WEFT_INLINE_NEVER;
        if (hint.kind != WEFT_VALUE_NONE)
            span_throw(e->arena, (*item)->where, WEFT_TYPE_ERROR, "expected True, False or None for inline");
    }
    return WEFT_INLINE_BY_COST;
}

void run_definition(file_scope *scope, ast *node) {
    static const char *const rule_decorators[WEFT_RULE_COUNT] = {"weft.func_grad", "weft.func_replay",
                                                                 "weft.func_tangent"};
    evaluator e = evaluator_of(scope);
    const ast *written = node->otherwise.count == 1 ? node->otherwise.items[0] : NULL;
    bool advances_query = scope->module->is_library && written && written->kind == AST_NAME &&
                          same_text(written->text, "advances_query");
    if (advances_query) written = NULL;
    weft_value decorator =
        written ? file_evaluate(&e, written->kind == AST_CALL ? written->left : written) : (weft_value){0};
    if (node->kind == AST_CLASS && (scope->module->is_library || file_value_is(&decorator, "weft.struct"))) {
        bind_name(scope, node->text,
                  (weft_value){.kind = WEFT_VALUE_TYPE, .type = define_struct(scope, node)});
        return;
    }
    const ast *base = node->kind == AST_CLASS ? node->left : NULL;
    bool has_flags = base && (names(&e, base, "enum.IntFlag") || names(&e, base, "enum.Flag"));
    if (has_flags || (base && (names(&e, base, "enum.IntEnum") || names(&e, base, "enum.Enum")))) {
        bind_name(scope, node->text, define_enum(scope, node, has_flags));
        return;
    }
    weft_rule rule = 0;
    while (rule < WEFT_RULE_COUNT && !file_value_is(&decorator, rule_decorators[rule])) rule++;
    bool is_kernel = file_value_is(&decorator, "weft.kernel"),
         is_native = file_value_is(&decorator, "weft.func_native");
    bool is_function =
        is_native || file_value_is(&decorator, "weft.func") || (scope->module->is_library && !written);
    if (node->kind == AST_CLASS || !(is_kernel || is_function || rule < WEFT_RULE_COUNT)) {
        span_throw(e.arena, node->where, WEFT_COMPILE_ERROR,
                   "expected one of Weft's decorators, such as @wp.func, @wp.kernel or @wp.struct; this "
                   "needs Python");
    }
    binding_list options = {0};
    if (written && !is_native && rule == WEFT_RULE_COUNT) read_options(&e, &written->items, &options);
    weft_function *f = define_function(
        scope, node, is_function, written && is_native ? read_snippets(&e, written) : (weft_snippets){0});
    f->advances_query = advances_query;
    if (written && is_function && !is_native) f->inlining = read_inlining(&e, written);
    if (written && rule < WEFT_RULE_COUNT) give_rule(&e, written, rule, f);
    binding *made = bind_name(scope, node->text, (weft_value){.kind = WEFT_VALUE_FUNCTION, .function = f});
    made->is_kernel = is_kernel;
    made->own_options = options;
}
