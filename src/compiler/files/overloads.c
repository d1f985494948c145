// `wp.overload` in a kernel file, which names the types that a generic kernel is built for ahead of time:
//
//     wp.overload(scale, [wp.array[float], float])
//     scale_doubles = wp.overload(scale, {"x": wp.array[wp.float64], "by": wp.float64})
//     @wp.overload
//     def scale(x: wp.array[wp.float16], by: wp.float16): ...
#include "compiler/files/files.h"

typedef struct overloading {
    file_scope *scope;
    binding *kernel;
    const ast *written; // the types, or a `def`
    const weft_type **types;
} overloading;

static int position_of(const evaluator *e, const weft_function *f, const ast *entry) {
    for (int i = 0; i < f->parameter_count; i++) {
        if (same_text(f->parameters[i].name, entry->text)) return i;
    }
    span_throw(e->arena, entry->where, WEFT_NAME_ERROR, "kernel '%s' has no parameter '%s'", f->name,
               entry->text);
}

// The parameters of a `def`, the entries of a dict, or the items of a list or tuple.
static const ast_list *items_of(const evaluator *e, const ast *written) {
    if (written->kind == AST_DEF || written->kind == AST_TUPLE) return &written->items;
    if (written->kind == AST_UNSUPPORTED && written->extra) return &written->extra->items;
    if (written->kind == AST_UNSUPPORTED && written->right) return &written->right->items;
    span_throw(e->arena, written->where, WEFT_COMPILE_ERROR,
               "expected a list or dict of types that is written out; this needs Python");
}

static void read_types(void *context) {
    overloading *o = context;
    evaluator e = evaluator_of(o->scope);
    const weft_function *f = o->kernel->value.function;
    const ast_list *items = items_of(&e, o->written);
    bool is_by_name = o->written->kind == AST_UNSUPPORTED && o->written->extra;
    if (!is_by_name && items->count != f->parameter_count)
        span_throw(e.arena, o->written->where, WEFT_TYPE_ERROR,
                   "expected %d types for kernel '%s', but found %d", f->parameter_count, f->name,
                   items->count);

    o->types = NEW_ARRAY(e.arena, const weft_type *, f->parameter_count);
    for (int i = 0; i < f->parameter_count; i++) o->types[i] = f->parameters[i].type;
    for (int i = 0; i < items->count; i++) {
        const ast *item = items->items[i];
        if (is_by_name)
            o->types[position_of(&e, f, item)] = file_evaluate_annotation(&e, item->left).type;
        else
            o->types[i] = o->written->kind == AST_DEF ? read_parameter(&e, item).type
                                                      : file_evaluate_annotation(&e, item).type;
    }
    for (int i = 0; i < f->parameter_count; i++) {
        const weft_type *pattern = f->parameters[i].type, *type = o->types[i];
        if (!type || type->is_generic || !weft_type_matches(pattern, type))
            span_throw(e.arena, o->written->where, WEFT_TYPE_ERROR,
                       "expected a concrete type that fits %s for '%s', but found %s", pattern->name,
                       f->parameters[i].name, type ? type->name : "none");
    }
}

static binding *kernel_called(const file_scope *scope, const char *name) {
    binding *found = name_map_get(&scope->bindings, name);
    return found && found->is_kernel ? found : NULL;
}

static overloading recognize(file_scope *scope, const ast *node) {
    if (node->kind == AST_DEF && node->otherwise.count == 1 &&
        is_in_weft(scope, node->otherwise.items[0], "overload"))
        return (overloading){scope, kernel_called(scope, node->text), node};
    if (node->kind == AST_CALL && is_in_weft(scope, node->left, "overload") && node->items.count == 2 &&
        node->items.items[0]->kind == AST_NAME) {
        const ast *types = node->items.items[1];
        return (overloading){scope, kernel_called(scope, node->items.items[0]->text),
                             types->kind == AST_KEYWORD ? types->left : types};
    }
    return (overloading){0};
}

// One that cannot be read leaves the generic kernel as it is, since launches need no overload.
bool run_overload(file_scope *scope, const ast *statement) {
    bool is_named = statement->kind == AST_ASSIGN && statement->left->kind == AST_NAME;
    overloading o = recognize(scope, is_named ? statement->right : statement);
    if (!o.kernel) return false;
    arena *a = &scope->module->arena;
    weft_status status = arena_catch(a, read_types, &o);
    if (status == WEFT_OUT_OF_MEMORY) arena_throw(a, status);
    if (status != WEFT_OK) o.kernel->overload_error = arena_format(a, "%s", weft_last_error());
    if (is_named) {
        binding *made = bind_name(scope, statement->left->text, (weft_value){0});
        *made =
            status == WEFT_OK ? *o.kernel : (binding){.status = status, .error = o.kernel->overload_error};
        made->types = o.types;
    } else if (status == WEFT_OK) {
        PUSH(a, o.kernel->overloads, o.types);
    }
    return true;
}
