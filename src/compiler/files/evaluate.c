// Evaluates the constant expressions of a kernel file, and answers the compiler's questions with them.
#include "compiler/files/arithmetic.h"
#include "compiler/files/files.h"
#include "compiler/ir/ir.h"
#include "compiler/jets.h"

static _Noreturn void needs_python(const evaluator *e, const ast *node) {
    span_throw(e->arena, node->where, WEFT_COMPILE_ERROR,
               "expected a constant, a type or arithmetic on them; this needs Python");
}

static weft_value computed(const evaluator *e, const ast *node, weft_value result) {
    if (result.kind == WEFT_VALUE_UNDEFINED) needs_python(e, node);
    return result;
}

static const file_object *object_of(const weft_value *v) {
    static const file_object nothing;
    return v->kind == WEFT_VALUE_OBJECT && v->object ? v->object : &nothing;
}

static weft_value type_value(const evaluator *e, const ast *node, const weft_type *type) {
    if (!type) span_throw(e->arena, node->where, status_of_missing_type(), "%s", weft_last_error());
    return (weft_value){.kind = WEFT_VALUE_TYPE, .type = type};
}

// ---- Names

weft_value file_python_object(arena *a, const char *python_name) {
    if (same_text(python_name, "weft")) return (weft_value){.kind = WEFT_VALUE_NAMESPACE};
    if (same_text(python_name, "typing.Any"))
        return (weft_value){.kind = WEFT_VALUE_TYPE, .type = weft_type_any()};
    file_object *object = NEW(a, file_object);
    object->python_name = python_name;
    return (weft_value){.kind = WEFT_VALUE_OBJECT,
                        .object = object,
                        .text = arena_format(a, "'%s', which needs Python", python_name)};
}

bool file_value_is(const weft_value *v, const char *python_name) {
    return object_of(v)->python_name && same_text(object_of(v)->python_name, python_name);
}

static weft_value bound_value(arena *a, const file_scope *scope, const char *name) {
    const binding *found = name_map_get(&scope->bindings, name);
    if (found && found->status != WEFT_OK)
        arena_throw(a, FAIL(found->status, "'%s' has no value:\n%s", name, found->error));
    return found ? found->value : (weft_value){0};
}

weft_value file_attribute(arena *a, const weft_value *base, const char *name) {
    static const char *const python_only[] = {"func",
                                              "func_grad",
                                              "func_replay",
                                              "func_tangent",
                                              "func_native",
                                              "ref",
                                              "Function",
                                              "Volume",
                                              "JetSpace",
                                              "JetSpace2",
                                              "fixedarray",
                                              "kernel",
                                              "struct",
                                              "constant",
                                              "types",
                                              "geometry",
                                              "array",
                                              "array1d",
                                              "array2d",
                                              "array3d",
                                              "array4d",
                                              "indexedarray",
                                              "indexedarray1d",
                                              "indexedarray2d",
                                              "indexedarray3d",
                                              "indexedarray4d",
                                              "fabricarray",
                                              "fabricarrayarray",
                                              "indexedfabricarray",
                                              "indexedfabricarrayarray"};
    if (base->kind == WEFT_VALUE_NAMESPACE) {
        for (size_t i = 0; i < COUNT_OF(python_only); i++) {
            if (same_text(name, python_only[i]))
                return file_python_object(a, arena_format(a, "weft.%s", name));
        }
        return language_value(a, name);
    }
    if (base->kind == WEFT_VALUE_TYPE && type_is_jet_space(base->type)) {
        weft_value member;
        arena_check(a, weft_jet_space_member(base->type, name, &member));
        return member;
    }
    if (base->kind == WEFT_VALUE_INT && same_text(name, "value")) return *base; // of an enum's member
    const file_object *object = object_of(base);
    char *end;
    long position = strtol(name, &end, 10);
    if (!*end) return position < object->items.count ? object->items.items[position] : (weft_value){0};
    if (object->scope) return bound_value(a, object->scope, name);
    if (!object->python_name) return (weft_value){0};
    if (file_value_is(base, "weft.Volume") && (same_text(name, "CLOSEST") || same_text(name, "LINEAR")))
        return (weft_value){.kind = WEFT_VALUE_INT, .integer = same_text(name, "LINEAR")};
    if (file_value_is(base, "weft.geometry")) {
        weft_function *found;
        arena_check(a, library_find(arena_format(a, "_geometry_%s", name), &found));
        if (found) return (weft_value){.kind = WEFT_VALUE_BUILTIN, .text = found->name};
    }
    if (file_value_is(base, "math") || file_value_is(base, "numpy")) {
        weft_value known = language_value(a, name);
        if (known.kind == WEFT_VALUE_BUILTIN)
            known.integer = file_value_is(base, "math") ? OF_MATH : OF_NUMPY;
        if (known.kind == WEFT_VALUE_FLOAT || known.kind == WEFT_VALUE_BUILTIN) return known;
    }
    return file_python_object(a, arena_format(a, "%s.%s", object->python_name, name));
}

static weft_value evaluate_name(const evaluator *e, const ast *node) {
    for (int i = 0; i < e->local_count; i++) {
        if (same_text(e->locals[i].name, node->text)) return e->locals[i].value;
    }
    weft_value found = bound_value(e->arena, e->scope, node->text);
    if (found.kind == WEFT_VALUE_UNDEFINED) found = language_value(e->arena, node->text);
    if (found.kind == WEFT_VALUE_UNDEFINED)
        span_throw(e->arena, node->where, WEFT_NAME_ERROR, "'%s' is not defined", node->text);
    if (found.kind == WEFT_VALUE_BUILTIN && !name_map_get(&e->scope->bindings, node->text))
        found.integer = OF_PYTHON;
    return found;
}

// ---- Calls

typedef struct call_result {
    weft_value value;
    _Alignas(8) char data[4096];
} call_result;

static weft_status keep_result(void *user, const weft_value *value) {
    call_result *result = user;
    if (result->value.kind || value->type->size_bytes > sizeof result->data) {
        return FAIL(WEFT_COMPILE_ERROR, "expected one result of at most %zu bytes; this needs Python",
                    sizeof result->data);
    }
    result->value = *value;
    memcpy(result->data, value->data, value->type->size_bytes);
    return WEFT_OK;
}

// As in Python, a result of type bool, int32 or float32 is a plain number, unless a type was called for it.
static weft_value call_in_weft(const evaluator *e, const ast *node, weft_value callee,
                               const binding_list *args) {
    call_result *result = NEW(e->arena, call_result);
    weft_status status = weft_call(&callee, args->items, args->count, keep_result, result);
    if (status != WEFT_OK) span_throw(e->arena, node->where, status, "%s", weft_last_error());
    const weft_type *type = result->value.type;
    if (!type) return (weft_value){.kind = WEFT_VALUE_NONE};
    result->value.data = result->data;
    if (type->kind != WEFT_TYPE_SCALAR || callee.kind == WEFT_VALUE_TYPE) return result->value;
    uint64_t bits = scalar_read(type->scalar, result->data);
    if (type->scalar == WEFT_FLOAT32 || (type->scalar == WEFT_FLOAT64 && callee.integer))
        return real_value(scalar_to_real(type->scalar, bits));
    if (type->scalar == WEFT_INT32) return int_value((int64_t)bits);
    return type->scalar == WEFT_BOOL ? bool_value(bits) : result->value;
}

static const weft_value *find_binding(const binding_list *args, int position, const char *name) {
    FOR_EACH(a, *args) {
        if (a->name ? same_text(a->name, name) : a - args->items == position) return &a->value;
    }
    return NULL;
}

static int size_of(const evaluator *e, const ast *node, const weft_value *v) {
    if (v && v->kind == WEFT_VALUE_TYPE && v->type->kind == WEFT_TYPE_ANY) return 0;
    if (!v || v->kind != WEFT_VALUE_INT || v->integer < 1 || v->integer > INT32_MAX) {
        span_throw(e->arena, node->where, WEFT_TYPE_ERROR, "expected a positive size in this type");
    }
    return (int)v->integer;
}

static const weft_type *dtype_of(const evaluator *e, const ast *node, const weft_value *v) {
    if (!v || v->kind != WEFT_VALUE_TYPE)
        span_throw(e->arena, node->where, WEFT_TYPE_ERROR, "expected a dtype in this type");
    return v->type;
}

static bool is_builtin(const weft_value *v, const char *name) {
    return v->kind == WEFT_VALUE_BUILTIN && same_text(v->text, name);
}

// wp.tile[T, rows, columns] or wp.tile(dtype=T, shape=(rows, columns)).
static weft_value make_tile_type(const evaluator *e, const ast *node, const binding_list *args) {
    const weft_value *shape = find_binding(args, 1, "shape");
    int ndim = 0, sizes[WEFT_MAX_DIMS + 1];
    bool is_tuple = shape && object_of(shape)->items.count;
    int count = shape != NULL;
    if (node->kind == AST_SUBSCRIPT) count = args->count - 1;
    if (is_tuple) count = object_of(shape)->items.count;
    for (; ndim < count && ndim <= WEFT_MAX_DIMS; ndim++) {
        const weft_value *extent = shape;
        if (is_tuple)
            extent = &object_of(shape)->items.items[ndim];
        else if (ndim)
            extent = &args->items[1 + ndim].value;
        sizes[ndim] = size_of(e, node, extent);
    }
    bool is_any_shape = ndim == 1 && !is_tuple && !sizes[0];
    return type_value(
        e, node,
        weft_type_tile(dtype_of(e, node, find_binding(args, 0, "dtype")), is_any_shape ? 0 : ndim, sizes));
}

// `suffix` is what follows the name of the layout, as in `array2d` and `fabricarrayarray`.
static int rank_of(const evaluator *e, const ast *node, const char *suffix, const weft_value *ndim) {
    if (same_text(suffix, "array")) return 2;
    if (*suffix) return *suffix - '0';
    return ndim ? size_of(e, node, ndim) : 1;
}

// wp.array(dtype=T, ndim=n), wp.array2d[T], wp.types.vector(n, T) and their kin.
static weft_value make_type(const evaluator *e, const ast *node, const char *maker,
                            const binding_list *args) {
    if (same_text(maker, "weft.fixedarray")) {
        const weft_value *shape = find_binding(args, 1, "shape");
        int rank = shape ? (int)max_i64(object_of(shape)->items.count, 1) : 1;
        weft_value local =
            type_value(e, node, weft_type_array(dtype_of(e, node, find_binding(args, 0, "dtype")), rank));
        local.text = "weft.fixedarray";
        return local;
    }
    static const char *const layouts[] = {"weft.array", "weft.indexedarray", "weft.fabricarray",
                                          "weft.indexedfabricarray"};
    for (weft_layout layout = 0; layout < COUNT_OF(layouts); layout++) {
        if (strncmp(maker, layouts[layout], strlen(layouts[layout])) != 0) continue;
        const char *suffix = maker + strlen(layouts[layout]);
        const weft_value *ndim = find_binding(args, 1, "ndim");
        int rank = rank_of(e, node, suffix, ndim);
        return type_value(
            e, node, weft_type_array_in(layout, dtype_of(e, node, find_binding(args, 0, "dtype")), rank));
    }
    bool is_vector = same_text(maker, "weft.types.vector"), is_matrix = same_text(maker, "weft.types.matrix");
    bool is_quaternion = same_text(maker, "weft.types.quaternion");
    if (!is_vector && !is_matrix && !is_quaternion && !same_text(maker, "weft.types.transformation"))
        needs_python(e, node);
    const weft_type *dtype = dtype_of(e, node, find_binding(args, is_vector || is_matrix, "dtype"));
    if (dtype->kind != WEFT_TYPE_SCALAR && dtype->kind != WEFT_TYPE_ANY)
        span_throw(e->arena, node->where, WEFT_TYPE_ERROR,
                   "expected a scalar dtype in this type, but found %s", dtype->name);
    weft_scalar scalar = dtype->kind == WEFT_TYPE_ANY ? WEFT_ANY_SCALAR : dtype->scalar;
    if (is_vector)
        return type_value(e, node,
                          weft_type_vector(scalar, size_of(e, node, find_binding(args, 0, "length"))));
    if (!is_matrix)
        return type_value(e, node,
                          is_quaternion ? weft_type_quaternion(scalar) : weft_type_transform(scalar));
    const weft_value *shape = find_binding(args, 0, "shape");
    if (!shape || object_of(shape)->items.count != 2)
        span_throw(e->arena, node->where, WEFT_TYPE_ERROR, "expected shape=(rows, columns)");
    const weft_value *sizes = object_of(shape)->items.items;
    return type_value(e, node,
                      weft_type_matrix(scalar, size_of(e, node, &sizes[0]), size_of(e, node, &sizes[1])));
}

// wp.JetSpace(slots, dtype, width=n) or wp.JetSpace2(slots, dtype).
static weft_value make_jet_space(const evaluator *e, const ast *node, int order, const binding_list *args) {
    const weft_value *slots = find_binding(args, 0, "slots"), *dtype = find_binding(args, 1, "dtype"),
                     *width = order == 1 ? find_binding(args, -1, "width") : NULL;
    if (!slots || args->count != 1 + (dtype != NULL) + (width != NULL))
        span_throw(e->arena, node->where, WEFT_TYPE_ERROR, "expected slots, and perhaps a dtype%s",
                   order == 1 ? " and `width=`" : "");
    weft_jet_space_desc desc = {.order = order};
    if (dtype && dtype->kind != WEFT_VALUE_NONE) desc.dtype = dtype_of(e, node, dtype);
    if (width && width->kind != WEFT_VALUE_NONE) desc.width = size_of(e, node, width);
    LIST(const weft_type *) types = {0};
    if (slots->kind == WEFT_VALUE_TYPE) PUSH(e->arena, types, slots->type);
    FOR_EACH(item, object_of(slots)->items) PUSH(e->arena, types, dtype_of(e, node, item));
    desc.slots = types.items;
    desc.slot_count = types.count ? types.count : size_of(e, node, slots);
    const weft_type *space;
    weft_status status = weft_jet_space(&desc, &space);
    if (status != WEFT_OK) span_throw(e->arena, node->where, status, "%s", weft_last_error());
    return type_value(e, node, space);
}

static binding_list evaluate_arguments(const evaluator *e, const ast *node) {
    binding_list args = {0};
    FOR_EACH(item, node->items) {
        bool named = (*item)->kind == AST_KEYWORD;
        PUSH(e->arena, args,
             ((weft_binding){named ? (*item)->text : NULL, file_evaluate(e, named ? (*item)->left : *item)}));
    }
    return args;
}

static weft_value evaluate_call(const evaluator *e, const ast *node) {
    weft_value callee = file_evaluate(e, node->left);
    binding_list args = evaluate_arguments(e, node);
    const weft_value *only = args.count == 1 ? &args.items[0].value : NULL;
    if (only && (file_value_is(&callee, "weft.constant") || ast_looks_static(node))) return *only;
    if (only && callee.kind == WEFT_VALUE_BUILTIN && same_text(callee.text, "len")) {
        if (only->type && type_is_composite(only->type)) return int_value(only->type->rows);
        if (only->kind == WEFT_VALUE_OBJECT && !only->object) return int_value(only->integer);
        if (object_of(only)->items.count) return int_value(object_of(only)->items.count);
    }
    if (only && callee.kind == WEFT_VALUE_BUILTIN && same_text(callee.text, "grad")) {
        weft_value gradient = *only;
        gradient.gradient_order++;
        return gradient;
    }
    if (is_builtin(&callee, "tile")) return make_tile_type(e, node, &args);
    if (is_builtin(&callee, "tile_stack")) return type_value(e, node, weft_type_any());
    if (file_value_is(&callee, "weft.JetSpace")) return make_jet_space(e, node, 1, &args);
    if (file_value_is(&callee, "weft.JetSpace2")) return make_jet_space(e, node, 2, &args);
    if (object_of(&callee)->python_name) return make_type(e, node, object_of(&callee)->python_name, &args);

    const char *bare_name = node->left->kind == AST_NAME ? node->left->text : "";
    if (only && is_number(only) && same_text(bare_name, "float")) return real_value(python_float(only));
    if (only && is_number(only) && same_text(bare_name, "int")) return computed(e, node, python_int(only));
    function_origin origin = callee.kind == WEFT_VALUE_BUILTIN ? (function_origin)callee.integer : OF_WEFT;
    weft_value result;
    if (python_function(origin, callee.text, args.items, args.count, &result))
        return computed(e, node, result);

    // The other functions of Python compute in double precision.
    FOR_EACH(a, args) {
        bool is_integral = a->value.kind != WEFT_VALUE_FLOAT && origin == OF_PYTHON;
        if (origin == OF_WEFT || !is_number(&a->value) || is_integral) continue;
        double real = python_float(&a->value);
        a->value = (weft_value){.kind = WEFT_VALUE_DATA,
                                .type = weft_type_scalar(WEFT_FLOAT64),
                                .data = arena_copy(e->arena, &real, sizeof real)};
    }
    return call_in_weft(e, node, callee, &args);
}

static weft_value evaluate_subscript(const evaluator *e, const ast *node) {
    weft_value base = file_evaluate(e, node->left);
    binding_list args = evaluate_arguments(e, node);
    const file_object *object = object_of(&base);
    if (is_builtin(&base, "tile")) return make_tile_type(e, node, &args);
    if (is_builtin(&base, "tile_stack")) return type_value(e, node, weft_type_any());
    if (object->python_name) return make_type(e, node, object->python_name, &args);
    int64_t count = object->items.count, index = args.count == 1 ? args.items[0].value.integer : count;
    if (index < -count || index >= count || args.items[0].value.kind != WEFT_VALUE_INT) needs_python(e, node);
    return object->items.items[index < 0 ? index + count : index];
}

// ---- Operators

static weft_value repeat_tuple(const evaluator *e, const ast *node, const file_object *tuple, int64_t times) {
    enum { MOST_ITEMS = 1 << 16 };
    if (times > MOST_ITEMS / tuple->items.count) needs_python(e, node);
    file_object *repeated = NEW(e->arena, file_object);
    for (int64_t i = 0; i < times; i++) {
        FOR_EACH(item, tuple->items) PUSH(e->arena, repeated->items, *item);
    }
    return (weft_value){.kind = WEFT_VALUE_OBJECT, .object = repeated, .text = "a tuple"};
}

static weft_value evaluate_operator(const evaluator *e, const ast *node) {
    const char *name = node->text;
    weft_value x = file_evaluate(e, node->left),
               y = node->right ? file_evaluate(e, node->right) : int_value(1);
    if (x.kind == WEFT_VALUE_STRING && y.kind == WEFT_VALUE_STRING && same_text(name, "add"))
        return (weft_value){.kind = WEFT_VALUE_STRING,
                            .text = arena_format(e->arena, "%s%s", x.text, y.text)};
    if (object_of(&x)->items.count && y.kind == WEFT_VALUE_INT && same_text(name, "mul"))
        return repeat_tuple(e, node, object_of(&x), y.integer);
    if (!is_number(&x) || !is_number(&y)) {
        binding_list args = {(weft_binding[]){{NULL, x}, {NULL, y}}, node->right ? 2 : 1, 2};
        return call_in_weft(e, node, (weft_value){.kind = WEFT_VALUE_BUILTIN, .text = name}, &args);
    }
    if (python_float(&y) == 0 && (strstr(name, "div") || same_text(name, "mod")))
        span_throw(e->arena, node->where, WEFT_COMPILE_ERROR, "division by zero");
    return computed(e, node, python_operator(name, &x, &y));
}

static bool truth_of(const evaluator *e, const ast *node, const weft_value *v) {
    if (!is_number(v)) needs_python(e, node);
    return python_float(v) != 0;
}

static weft_value evaluate_comparison(const evaluator *e, const ast *node) {
    weft_value x = file_evaluate(e, node->left);
    FOR_EACH(link, node->items) {
        weft_value y = file_evaluate(e, (*link)->right);
        const char *symbol = (*link)->text;
        bool texts = x.kind == WEFT_VALUE_STRING && y.kind == WEFT_VALUE_STRING;
        if (!texts && (!is_number(&x) || !is_number(&y))) needs_python(e, node);
        weft_value order = int_value(texts ? strcmp(x.text, y.text) : 0), zero = int_value(0);
        if (!python_compares(symbol, texts ? &order : &x, texts ? &zero : &y)) return bool_value(false);
        x = y;
    }
    return bool_value(true);
}

weft_value file_evaluate(const evaluator *e, const ast *node) {
    weft_value v;
    switch (node->kind) {
    case AST_LITERAL: return *node->literal;
    case AST_NAME: return evaluate_name(e, node);
    case AST_CALL: return evaluate_call(e, node);
    case AST_SUBSCRIPT: return evaluate_subscript(e, node);
    case AST_OPERATOR: return evaluate_operator(e, node);
    case AST_COMPARISON: return evaluate_comparison(e, node);
    case AST_AND:
    case AST_OR:
        v = file_evaluate(e, node->left);
        return truth_of(e, node, &v) == (node->kind == AST_OR) ? v : file_evaluate(e, node->right);
    case AST_CONDITIONAL:
        v = file_evaluate(e, node->extra);
        return file_evaluate(e, truth_of(e, node, &v) ? node->left : node->right);
    case AST_ATTRIBUTE:
        v = file_evaluate(e, node->left);
        v = file_attribute(e->arena, &v, node->text);
        if (v.kind == WEFT_VALUE_UNDEFINED) needs_python(e, node);
        return v;
    case AST_TUPLE: {
        file_object *tuple = NEW(e->arena, file_object);
        FOR_EACH(item, node->items) PUSH(e->arena, tuple->items, file_evaluate(e, *item));
        return (weft_value){.kind = WEFT_VALUE_OBJECT, .object = tuple, .text = "a tuple"};
    }
    default: needs_python(e, node);
    }
}

static const ast *parse_text(arena *a, const char *chars) {
    weft_source *source;
    arena_check(a, weft_source_create("<expression>", chars, strlen(chars), &source));
    arena_defer(a, source_release_untyped, source);
    return parse_lone_expression(a, source);
}

weft_value file_evaluate_annotation(const evaluator *e, const ast *node) {
    weft_value v = file_evaluate(e, node);
    if (v.kind == WEFT_VALUE_STRING) v = file_evaluate(e, parse_text(e->arena, v.text));
    if (v.kind != WEFT_VALUE_TYPE) span_throw(e->arena, node->where, WEFT_TYPE_ERROR, "expected a type");
    return v;
}

// ---- The host

typedef struct query {
    evaluator e;
    const weft_value *base; // for an attribute
    const char *name;       // or the expression
    bool is_expression;
    weft_value *out;
} query;

static void release_object(void *object) {
    arena *owned = ((file_object *)object)->owned;
    if (!owned) return;
    arena_free(owned);
    free(owned);
}

static weft_value evaluate_query(const query *q) {
    arena *a = q->e.arena;
    if (q->is_expression) return file_evaluate(&q->e, parse_text(a, q->name));
    return q->base ? file_attribute(a, q->base, q->name) : bound_value(a, q->e.scope, q->name);
}

// The answer gets an object of its own, which owns the memory that it may point into.
static void answer(void *context) {
    const query *q = context;
    arena *a = q->e.arena;
    weft_value v = evaluate_query(q);
    file_object *object = arena_copy(a, object_of(&v), sizeof *object);
    object->owned = a;
    v.object = object;
    *q->out = v;
}

static weft_status ask(query q) {
    arena *a = q.e.arena = calloc(1, sizeof(arena));
    if (!a) return OUT_OF_MEMORY();
    weft_status status = arena_catch(a, answer, &q);
    if (status != WEFT_OK) release_object(&(file_object){.owned = a});
    return status;
}

static weft_status host_lookup(void *scope, const char *name, weft_value *out) {
    const file_scope *file = scope;
    if (!name_map_get(&file->bindings, name)) return WEFT_OK;
    WEFT_TRY(ask((query){.e.scope = file, .name = name, .out = out}));
    // In the library, a function's name means the whole builtin, its intrinsic included.
    if (file->module->is_library && out->kind == WEFT_VALUE_FUNCTION)
        *out = (weft_value){.kind = WEFT_VALUE_BUILTIN, .text = out->function->name, .object = out->object};
    return WEFT_OK;
}

static weft_status host_attribute(void *scope, const weft_value *base, const char *name, weft_value *out) {
    return ask((query){.e.scope = scope, .base = base, .name = name, .out = out});
}

static weft_status host_evaluate(void *scope, const char *expression, const weft_binding *locals,
                                 int local_count, weft_value *out) {
    return ask((query){
        .e = {NULL, scope, locals, local_count}, .name = expression, .is_expression = true, .out = out});
}

const weft_host file_host = {host_lookup, host_attribute, host_evaluate, release_object};
