// The structs, functions and kernels of a kernel file, and their decorators.
#include "compiler/files/files.h"

static void read_option(const evaluator *e, const ast *option, weft_kernel_options *out) {
    const char *name = option->kind == AST_KEYWORD ? option->text : "";
    if (same_text(name, "module")) return; // each kernel is built alone
    weft_value v = *name ? file_evaluate(e, option->left) : (weft_value){0};
    bool is_flag = v.kind == WEFT_VALUE_BOOL;
    if (is_flag && same_text(name, "enable_backward"))
        out->disable_backward = !v.integer;
    else if (is_flag && same_text(name, "cpu_ordered"))
        out->cpu_order = v.integer ? WEFT_ORDER_ALWAYS : WEFT_ORDER_NEVER;
    else if (is_flag && same_text(name, "fast_math"))
        out->fast_math = v.integer;
    else if (is_flag && same_text(name, "fuse_fp"))
        out->disable_fusion = !v.integer;
    else if (is_flag && same_text(name, "verify_fp"))
        out->verify_floats = v.integer;
    else if (v.kind == WEFT_VALUE_INT && same_text(name, "max_unroll"))
        out->max_unroll = v.integer > 0 ? (int)min_i64(v.integer, INT32_MAX) : -1;
    else if (v.kind == WEFT_VALUE_STRING && same_text(name, "mode") &&
             (same_text(v.text, "debug") || same_text(v.text, "release")))
        out->debug = *v.text == 'd';
    else
        span_throw(e->arena, option->where, WEFT_COMPILE_ERROR,
                   "expected a kernel option with a value of its kind, such as enable_backward=False or "
                   "mode=\"debug\"");
}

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

static weft_parameter read_parameter(const evaluator *e, const ast *written) {
    weft_parameter parameter = {0};
    const ast *annotation = written->extra;
    if (annotation && annotation->kind == AST_SUBSCRIPT && annotation->items.count == 1 &&
        names(e, annotation->left, "weft.ref")) {
        annotation = annotation->items.items[0];
        parameter.passing = WEFT_BY_REFERENCE;
    }
    if (annotation && names(e, annotation, "weft.Function"))
        parameter = (weft_parameter){.type = weft_type_any(), .passing = WEFT_AS_FUNCTION};
    else if (annotation)
        parameter.type = file_evaluate_type(e, annotation);
    if (written->right) parameter.default_value = file_evaluate(e, written->right);
    return parameter;
}

static weft_function *define_function(file_scope *scope, ast *def, bool overloads, weft_snippets snippets) {
    evaluator e = evaluator_of(scope);
    weft_parameter *parameters = NEW_ARRAY(e.arena, weft_parameter, def->items.count);
    for (int i = 0; i < def->items.count; i++) parameters[i] = read_parameter(&e, def->items.items[i]);
    const binding *earlier = name_map_get(&scope->bindings, def->text);
    // A tuple of results, and None, are left to inference.
    const ast *result = def->extra;
    bool is_tuple = result && result->kind == AST_SUBSCRIPT && result->left->text &&
                    strcasecmp(result->left->text, "tuple") == 0;
    weft_function_desc desc = {
        .parameters = parameters,
        .parameter_count = def->items.count,
        .result = result && !is_tuple && result->literal.kind != WEFT_VALUE_NONE
                      ? file_evaluate_type(&e, result)
                      : NULL,
        .overloads = earlier && !earlier->is_kernel && overloads ? earlier->value.function : NULL,
        .host = &file_host,
        .scope = scope,
        .snippets = snippets,
    };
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
             ((weft_field){(*member)->left->text, file_evaluate_type(&e, (*member)->extra), 0}));
    }
    const weft_type *type = weft_type_struct(node->text, fields.items, fields.count);
    if (!type) span_throw(e.arena, node->where, WEFT_TYPE_ERROR, "%s", weft_last_error());
    return type;
}

static void give_rule(const evaluator *e, const ast *decorator, weft_rule kind, weft_function *rule) {
    weft_value of =
        decorator->items.count == 1 ? file_evaluate(e, decorator->items.items[0]) : (weft_value){0};
    if (of.kind != WEFT_VALUE_FUNCTION)
        span_throw(e->arena, decorator->where, WEFT_TYPE_ERROR,
                   "expected the function that this is a rule for");
    arena_check(e->arena, weft_function_set_rule(of.function, kind, rule));
}

void run_definition(file_scope *scope, ast *node) {
    static const char *const rule_decorators[WEFT_RULE_COUNT] = {"weft.func_grad", "weft.func_replay",
                                                                 "weft.func_tangent"};
    evaluator e = evaluator_of(scope);
    const ast *written = node->otherwise.count == 1 ? node->otherwise.items[0] : NULL;
    weft_value decorator =
        written ? file_evaluate(&e, written->kind == AST_CALL ? written->left : written) : (weft_value){0};
    if (node->kind == AST_CLASS && file_value_is(&decorator, "weft.struct")) {
        bind_name(scope, node->text,
                  (weft_value){.kind = WEFT_VALUE_TYPE, .type = define_struct(scope, node)});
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
    weft_kernel_options options = {0};
    for (int i = 0; written && !is_native && rule == WEFT_RULE_COUNT && i < written->items.count; i++)
        read_option(&e, written->items.items[i], &options);
    weft_function *f = define_function(
        scope, node, is_function, written && is_native ? read_snippets(&e, written) : (weft_snippets){0});
    if (written && rule < WEFT_RULE_COUNT) give_rule(&e, written, rule, f);
    binding *made = bind_name(scope, node->text, (weft_value){.kind = WEFT_VALUE_FUNCTION, .function = f});
    made->is_kernel = is_kernel;
    made->options = options;
}
