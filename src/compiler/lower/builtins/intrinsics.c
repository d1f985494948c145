// The table of intrinsics: operations of the IR, and what needs the compiler's own knowledge. All other
// builtins are written in the kernel language, under library/. A name can have both, and then the intrinsic
// is tried first.
#include "compiler/lower/builtins/intrinsics.h"

#include "compiler/lower/calls/calls.h"
#include "compiler/lower/calls/rules.h"
#include "compiler/lower/places/local_arrays.h"
#include "compiler/lower/places/references.h"
#include "compiler/lower/tiles/tiles.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

typedef struct intrinsic intrinsic;
struct intrinsic {
    const char *name;
    const value *(*apply)(lowering *l, const intrinsic *entry, call *c);
    const char *parameters;
    const char *expects;
    ir_op op;
    unsigned traits;
    const value *(*lower)(lowering *l, call *c); // instead of `apply`, for a builtin in another file
};

// Which operands an operation on components takes, besides scalars of one type.
enum {
    SAME_SHAPE = 1,    // vectors, matrices and the like, of one type
    SCALAR_SECOND = 2, // one of those, and a scalar
    SCALAR_FIRST = 4,
    NEGATED = 8,
    HAS_INTEGER_OVERLOAD = 16, // in the library
};

const value *value_map(const lowering *l, ir_op op, const value *x, const value *y) {
    value *result = value_new(l, y && x->type->kind == WEFT_TYPE_SCALAR ? y->type : x->type);
    for (int i = 0; i < result->count; i++) {
        result->parts[i] = ir_binary(l->b, op, x->parts[i % x->count], y ? y->parts[i % y->count] : NULL);
    }
    return result;
}

static bool in_domain(ir_op op, weft_scalar scalar) {
    if (ir_ops[op].class == CLASS_NUMBER) return scalar != WEFT_BOOL;
    if (ir_ops[op].class == CLASS_BITS)
        return scalar_is_int(scalar) || (scalar == WEFT_BOOL && op != IR_SHL && op != IR_SHR);
    return scalar_is_float(scalar);
}

// Binds all the parameters of an intrinsic; none is optional.
static bool bind_all(const intrinsic *entry, const call *c, const value **out) {
    int count = *entry->parameters != 0;
    for (const char *at = entry->parameters; *at; at++) count += *at == ',';
    return c->arguments.count == count && call_bind(c, entry->parameters, out);
}

static void adopt_each_other(const lowering *l, const value **x, const value **y) {
    if (value_is_numeric(*y)) *x = value_adopt(l, *x, (*y)->type->scalar);
    if (value_is_numeric(*x)) *y = value_adopt(l, *y, (*x)->type->scalar);
}

static bool shapes_fit(const weft_type *x, const weft_type *y, unsigned traits) {
    bool x_is_scalar = x->kind == WEFT_TYPE_SCALAR, y_is_scalar = y->kind == WEFT_TYPE_SCALAR;
    if (x_is_scalar) return y_is_scalar || (traits & SCALAR_FIRST);
    if (y_is_scalar) return traits & SCALAR_SECOND;
    return x == y && (traits & SAME_SHAPE);
}

static const value *apply_operation(lowering *l, const intrinsic *entry, call *c) {
    const value *args[2] = {0};
    if (!bind_all(entry, c, args) || !value_is_numeric(args[0]) || (args[1] && !value_is_numeric(args[1])))
        return NULL;
    if (!in_domain(entry->op, WEFT_INT32) && !(entry->traits & HAS_INTEGER_OVERLOAD) &&
        value_is_literal(args[0]) && (!args[1] || value_is_literal(args[1]))) {
        args[0] = value_adopt(l, args[0], WEFT_FLOAT32);
    }
    if (args[1]) adopt_each_other(l, &args[0], &args[1]);
    const weft_type *x = args[0]->type, *y = args[1] ? args[1]->type : x;
    if (!shapes_fit(x, y, entry->traits) || x->scalar != y->scalar || !in_domain(entry->op, x->scalar))
        return NULL;
    bool is_checked =
        l->unit->debug && args[1] && scalar_is_int(x->scalar) && (entry->op == IR_DIV || entry->op == IR_REM);
    if (is_checked) {
        for (int i = 0; i < args[1]->count; i++) {
            ir_node *is_zero = ir_binary(l->b, IR_EQ, args[1]->parts[i], ir_int(l->b, x->scalar, 0));
            ir_fail_if(l->b, is_zero, WEFT_DIVISION_BY_ZERO, "integer division by zero", NULL, 0);
        }
    }
    return value_map(l, entry->op, args[0], args[1]);
}

static const value *apply_atomic(lowering *l, const intrinsic *entry, call *c) {
    return lower_atomic(l, c, entry->op, entry->traits & NEGATED);
}

static const value *apply_constructor(lowering *l, const intrinsic *entry, call *c) {
    return lower_construct_generic(l, (weft_type_kind)entry->traits, c);
}

const value *lower_tid(lowering *l, int count) {
    if (!l->is_kernel)
        lower_fail(l, WEFT_COMPILE_ERROR,
                   "expected wp.tid() in a kernel itself; pass the index to functions");
    if (count > WEFT_MAX_DIMS)
        lower_fail(l, WEFT_COMPILE_ERROR, "expected at most %d names for wp.tid(), but found %d",
                   WEFT_MAX_DIMS, count);
    value *indices = value_tuple(l, count ? count : 1);
    for (int d = 0; d < indices->count; d++) indices->items[d] = value_scalar(l, ir_tid(l->b, d));
    l->unit->program->tid_rank = (int)max_i64(l->unit->program->tid_rank, indices->count);
    return count ? indices : indices->items[0];
}

static const value *apply_tid(lowering *l, const intrinsic *entry, call *c) {
    return bind_all(entry, c, NULL) ? lower_tid(l, 0) : NULL;
}

static const value *apply_not(lowering *l, const intrinsic *entry, call *c) {
    const value *x;
    return bind_all(entry, c, &x) ? value_scalar(l, ir_unary(l->b, IR_NOT, value_truth(l, x))) : NULL;
}

static const value *apply_where(lowering *l, const intrinsic *entry, call *c) {
    const value *args[3];
    FOR_EACH(a, c->arguments) a->keyword = a->keyword && same_text(a->keyword, "arr") ? "cond" : a->keyword;
    if (!bind_all(entry, c, args)) return NULL;
    adopt_each_other(l, &args[1], &args[2]);
    if (args[1]->kind != VALUE_DATA || args[1]->type != args[2]->type || args[1]->tile) return NULL;
    ir_node *condition = value_truth(l, args[0]);
    value *result = value_new(l, args[1]->type);
    for (int i = 0; i < result->count; i++)
        result->parts[i] = ir_select(l->b, condition, args[1]->parts[i], args[2]->parts[i]);
    return result;
}

static const value *apply_len(lowering *l, const intrinsic *entry, call *c) {
    const value *x;
    if (!bind_all(entry, c, &x)) return NULL;
    if (x->kind == VALUE_TUPLE) return value_int(l, x->count);
    if (value_is_array(x)) return value_scalar(l, ir_cast(l->b, WEFT_INT32, array_extent(l, x, 0)));
    return value_is_numeric(x) && type_is_composite(x->type) ? value_int(l, x->type->rows) : NULL;
}

static const value *apply_reaches(lowering *l, const intrinsic *entry, call *c) {
    (void)entry;
    return lower_reaches(l, c);
}

static const value *apply_type(lowering *l, const intrinsic *entry, call *c) {
    const value *x;
    return bind_all(entry, c, &x) && x->kind == VALUE_DATA ? value_type(l, x->type) : NULL;
}

static const value *make_range(const lowering *l, ir_node *start, ir_node *stop, ir_node *step) {
    value *range = value_tuple(l, 3);
    range->kind = VALUE_RANGE;
    range->items[0] = value_scalar(l, start);
    range->items[1] = value_scalar(l, stop);
    range->items[2] = value_scalar(l, step);
    return range;
}

static const value *apply_range(lowering *l, const intrinsic *entry, call *c) {
    const value *args[3];
    if (!call_bind(c, entry->parameters, args) || !args[0]) return NULL;
    ir_node *bounds[3] = {ir_int(l->b, WEFT_INT32, 0), NULL, ir_int(l->b, WEFT_INT32, 1)};
    for (int i = 0; i < 3; i++) {
        if (args[i] && !value_is_integer(args[i]) && args[i]->type != weft_type_scalar(WEFT_BOOL))
            return NULL;
        if (args[i]) bounds[i || args[1] ? i : 1] = value_convert(l, args[i], WEFT_INT32);
    }
    return make_range(l, bounds[0], bounds[1], bounds[2]);
}

static const value *apply_slice(lowering *l, const intrinsic *entry, call *c) {
    const value *args[3];
    if (!call_bind(c, entry->parameters, args) || !args[0]) return NULL;
    value *slice = value_tuple(l, 3);
    slice->kind = VALUE_SLICE;
    for (int i = 0; i < 3; i++) slice->items[i] = value_none(l);
    for (int i = 0; i < 3; i++) {
        if (args[i] && !value_is_integer(args[i]) && !value_is(args[i], WEFT_VALUE_NONE)) return NULL;
        if (args[i]) slice->items[i || args[1] ? i : 1] = args[i];
    }
    return slice;
}

static const value *apply_reversed(lowering *l, const intrinsic *entry, call *c) {
    const value *range;
    if (!bind_all(entry, c, &range) || range->kind != VALUE_RANGE) return NULL;
    ir_builder *b = l->b;
    ir_node *start = range->items[0]->parts[0], *stop = range->items[1]->parts[0],
            *step = range->items[2]->parts[0];
    ir_node *zero = ir_int(b, WEFT_INT32, 0), *before_start = ir_binary(b, IR_SUB, start, step);
    ir_node *direction =
        ir_select(b, ir_binary(b, IR_LT, step, zero), ir_int(b, WEFT_INT32, -1), ir_int(b, WEFT_INT32, 1));
    ir_node *reach = ir_binary(b, IR_SUB, ir_binary(b, IR_SUB, stop, before_start), direction);
    ir_node *trips = ir_binary(b, IR_MAX, ir_binary(b, IR_DIV, reach, step), zero);
    return make_range(l, ir_binary(b, IR_ADD, before_start, ir_binary(b, IR_MUL, trips, step)), before_start,
                      ir_unary(b, IR_NEG, step));
}

static const value *apply_identity(lowering *l, const intrinsic *entry, call *c) {
    const value *args[2];
    int64_t n;
    if (!bind_all(entry, c, args) || !value_constant_int(args[0], &n) ||
        !value_is(args[1], WEFT_VALUE_TYPE) || args[1]->known.type->kind != WEFT_TYPE_SCALAR) {
        return NULL;
    }
    value *result = value_new(l, weft_type_matrix(args[1]->known.type->scalar, (int)n, (int)n));
    for (int i = 0; i < result->count; i++)
        result->parts[i] = ir_int(l->b, result->type->scalar, i % (n + 1) == 0);
    return result;
}

static const value *apply_matrix_from_rows(lowering *l, const intrinsic *entry, call *c) {
    const weft_type *row = c->arguments.count ? c->arguments.items[0].value->type : NULL;
    FOR_EACH(a, c->arguments) {
        if (a->keyword || !value_has_kind(a->value, WEFT_TYPE_VECTOR) || a->value->type != row) return NULL;
    }
    if (!row) return NULL;
    int count = c->arguments.count, length = row->rows;
    value *result = value_new(l, entry->traits ? weft_type_matrix(row->scalar, length, count)
                                               : weft_type_matrix(row->scalar, count, length));
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < length; k++)
            result->parts[entry->traits ? k * count + i : i * length + k] =
                c->arguments.items[i].value->parts[k];
    }
    return result;
}

static const value *apply_block_dim(lowering *l, const intrinsic *entry, call *c) {
    return bind_all(entry, c, NULL)
               ? value_scalar(l, ir_arg(l->b, WEFT_INT32, offsetof(launch_grid, block_dim)))
               : NULL;
}

static const value *apply_grad(lowering *l, const intrinsic *entry, call *c) {
    const value *f;
    if (!bind_all(entry, c, &f) || !value_is_callable(f)) return NULL;
    weft_value gradient = f->known;
    gradient.gradient_order++;
    return value_from_host(l, gradient);
}

// ---- For the library alone

// All the components of a value, as a vector.
static const value *apply_components(lowering *l, const intrinsic *entry, call *c) {
    const value *x;
    if (!bind_all(entry, c, &x) || !value_is_numeric(x) || !scalar_is_float(x->type->scalar)) return NULL;
    return value_rebuild(l, value_new(l, weft_type_vector(x->type->scalar, x->count)),
                         &(ir_node **){x->parts});
}

static const value *apply_has_floats(lowering *l, const intrinsic *entry, call *c) {
    const value *x;
    if (!bind_all(entry, c, &x) || !value_is_numeric(x)) return NULL;
    return value_scalar(l, ir_int(l->b, WEFT_BOOL, scalar_is_float(x->type->scalar)));
}

// `_require(condition, "what was expected")`, where the condition is about types and sizes.
static const value *apply_require(lowering *l, const intrinsic *entry, call *c) {
    const value *args[2];
    if (!bind_all(entry, c, args) || !value_is(args[1], WEFT_VALUE_STRING)) return NULL;
    if (ir_is_int(value_truth(l, args[0]), 1)) return value_none(l);
    call actual = {0};
    for (int i = 0; i < l->function->parameter_count; i++)
        PUSH(l->arena, actual.arguments, ((argument){NULL, variable_read(l, FLOW_VARIABLE_COUNT + i)}));
    lower_fail(l, WEFT_TYPE_ERROR, "expected %s, but found %s", args[1]->known.text,
               call_describe(l, &actual));
}

// Says that the function, which must be pure and return floats, is seldom called.
static const value *apply_rare(lowering *l, const intrinsic *entry, call *c) {
    l->b->function->is_rare = true;
    return bind_all(entry, c, NULL) ? value_none(l) : NULL;
}

// `x`, with a hint that what is at the address will be read.
static const value *apply_prefetch(lowering *l, const intrinsic *entry, call *c) {
    const value *args[2];
    if (!bind_all(entry, c, args) || !value_is_integer(args[0]) ||
        args[1]->type != weft_type_scalar(WEFT_UINT64))
        return NULL;
    return value_scalar(l, ir_binary(l->b, IR_PREFETCH, args[0]->parts[0], args[1]->parts[0]));
}

// Combines the floats of two values of any one type, and keeps the first one's other leaves.
static const value *apply_to_floats(lowering *l, const intrinsic *entry, call *c) {
    const value *args[2];
    if (!bind_all(entry, c, args) || args[0]->kind != VALUE_DATA || args[0]->type != args[1]->type)
        return NULL;
    value *sum = value_new(l, args[0]->type);
    for (int i = 0; i < sum->count; i++) {
        ir_node *first = args[0]->parts[i];
        sum->parts[i] =
            scalar_is_float(first->type) ? ir_binary(l->b, entry->op, first, args[1]->parts[i]) : first;
    }
    return sum;
}

// ---- The table

// `wp.static` and `wp.adjoint` are recognized before their argument is lowered, so only a wrong use gets
// here.
static const value *apply_nothing(lowering *l, const intrinsic *entry, call *c) {
    (void)l, (void)entry, (void)c;
    return NULL;
}

#define ALIKE "two values of one type"
#define SCALED "two numbers of one type, or a vector or matrix and a number of its scalar type"
#define BITS "integers of one type"
#define OPERATION(name, parameters, expects, op, traits)                                                     \
    {name, apply_operation, parameters, expects, IR_##op, traits}
#define MATH(name, op) OPERATION(name, "x", "a float", op, 0)
#define ATOMIC(name, op, traits) {"atomic_" name, apply_atomic, "", "an array", IR_ATOMIC_##op, traits}
#define CONSTRUCTOR(name, kind) {name, apply_constructor, "", "components", IR_CONST, WEFT_TYPE_##kind}
#define SPECIAL(name, apply, parameters, expects) {name, apply, parameters, expects, IR_CONST, 0}
#define ELSEWHERE(name, expects) {#name, NULL, "", expects, IR_CONST, 0, lower_##name}
#define PRIVATE(name, expects) {"_" #name, NULL, "", expects, IR_CONST, 0, lower_##name}

static const intrinsic intrinsics[] = {
    OPERATION("add", "a,b", ALIKE, ADD, SAME_SHAPE),
    OPERATION("sub", "a,b", ALIKE, SUB, SAME_SHAPE),
    OPERATION("mul", "a,b", SCALED, MUL, SCALAR_FIRST | SCALAR_SECOND),
    OPERATION("div", "a,b", SCALED, DIV, SCALAR_FIRST | SCALAR_SECOND),
    OPERATION("mod", "a,b", ALIKE, REM, SAME_SHAPE),
    OPERATION("neg", "x", "a number, a vector or a matrix", NEG, SAME_SHAPE),
    OPERATION("cw_mul", "a,b", ALIKE, MUL, SAME_SHAPE),
    OPERATION("cw_div", "a,b", ALIKE, DIV, SAME_SHAPE),
    OPERATION("min", "a,b", ALIKE, MIN, SAME_SHAPE),
    OPERATION("max", "a,b", ALIKE, MAX, SAME_SHAPE),
    OPERATION("bit_and", "a,b", BITS, AND, SAME_SHAPE),
    OPERATION("bit_or", "a,b", BITS, OR, SAME_SHAPE),
    OPERATION("bit_xor", "a,b", BITS, XOR, SAME_SHAPE),
    OPERATION("lshift", "a,b", BITS, SHL, SAME_SHAPE),
    OPERATION("rshift", "a,b", BITS, SHR, SAME_SHAPE),
    OPERATION("invert", "a", "an integer", NOT, SAME_SHAPE),
    OPERATION("abs", "x", "a float", ABS, SAME_SHAPE | HAS_INTEGER_OVERLOAD),
    OPERATION("pow", "x,y", "two floats of one type", POW, 0),
    OPERATION("atan2", "y,x", "two floats of one type", ATAN2, 0),
    {"_prefetch", apply_prefetch, "x,address", "an int32 and a uint64"},
    OPERATION("copysign", "x,y", "two floats of one type", COPYSIGN, 0),
    MATH("sqrt", SQRT),
    MATH("floor", FLOOR),
    MATH("ceil", CEIL),
    MATH("trunc", TRUNC),
    MATH("rint", RINT),
    MATH("sin", SIN),
    MATH("cos", COS),
    MATH("tan", TAN),
    MATH("_asin", ASIN),
    MATH("_acos", ACOS),
    MATH("atan", ATAN),
    MATH("sinh", SINH),
    MATH("cosh", COSH),
    MATH("tanh", TANH),
    MATH("exp", EXP),
    MATH("log", LOG),
    MATH("log2", LOG2),
    MATH("log10", LOG10),
    MATH("cbrt", CBRT),
    MATH("erf", ERF),
    MATH("erfc", ERFC),
    ATOMIC("add", ADD, 0),
    ATOMIC("sub", ADD, NEGATED),
    ATOMIC("min", MIN, 0),
    ATOMIC("max", MAX, 0),
    ATOMIC("and", AND, 0),
    ATOMIC("or", OR, 0),
    ATOMIC("xor", XOR, 0),
    ATOMIC("exch", EXCH, 0),
    ATOMIC("cas", CAS, 0),
    CONSTRUCTOR("vector", VECTOR),
    CONSTRUCTOR("matrix", MATRIX),
    CONSTRUCTOR("quaternion", QUATERNION),
    CONSTRUCTOR("transformation", TRANSFORM),
    SPECIAL("tid", apply_tid, "", "no arguments"),
    SPECIAL("unot", apply_not, "a", "one value"),
    SPECIAL("where", apply_where, "cond,value_if_true,value_if_false", "a condition and " ALIKE),
    SPECIAL("len", apply_len, "a", "an array, a vector, a matrix or a tuple"),
    SPECIAL("type", apply_type, "a", "one value"),
    SPECIAL("range", apply_range, "start,end,step", "one to three integers"),
    SPECIAL("slice", apply_slice, "start,stop,step", "one to three integers"),
    SPECIAL("reversed", apply_reversed, "range", "a range"),
    SPECIAL("identity", apply_identity, "n,dtype", "a constant size and a scalar type"),
    SPECIAL("matrix_from_rows", apply_matrix_from_rows, "", "vectors of one type"),
    {"matrix_from_cols", apply_matrix_from_rows, "", "vectors of one type", IR_CONST, true},
    SPECIAL("static", apply_nothing, "", "one expression"),
    {"_add_floats", apply_to_floats, "a,b", ALIKE, IR_ADD},
    {"_subtract_floats", apply_to_floats, "a,b", ALIKE, IR_SUB},
    SPECIAL("_reaches", apply_reaches, "", "an array and its indices"),
    SPECIAL("adjoint", apply_nothing, "", "square brackets"),
    SPECIAL("grad", apply_grad, "func", "a function"),
    SPECIAL("block_dim", apply_block_dim, "", "no arguments"),
    ELSEWHERE(print, "one value or a string"),
    ELSEWHERE(printf, "a format and its arguments"),
    ELSEWHERE(address_of, "a variable, an array element or a part of one"),
    ELSEWHERE(zeros, "a constant shape and a dtype"),
    ELSEWHERE(empty, "a constant shape and a dtype"),
    ELSEWHERE(array, "a uint64 as ptr, a shape and a dtype"),
    ELSEWHERE(cast, "a value and a type of its size"),
    PRIVATE(object, "a uint64 id, a struct, a kind and perhaps a variant"),
    PRIVATE(descriptor, "a uint64 id, a kind and perhaps a variant"),
    PRIVATE(at_byte, "an array of an object, an int64 and a type"),
    PRIVATE(affine_coefficients, "a function, a vector and its other arguments"),
    PRIVATE(detach, "one value"),
    PRIVATE(has_gradient, "an array"),
    PRIVATE(stack, "a constant size"),
    PRIVATE(stack_get, "a stack of this function and an int32"),
    PRIVATE(stack_set, "a stack of this function and two int32"),
    PRIVATE(may_stay_call, "no arguments"),
    PRIVATE(on_gpu, "no arguments"),
    PRIVATE(texture_unit, "a uint64, a vector of up to three float32, and a float32"),
    SPECIAL("_rare", apply_rare, "", "no arguments"),
    SPECIAL("_has_floats", apply_has_floats, "a", "numbers"),
    SPECIAL("_components", apply_components, "a", "floats"),
    SPECIAL("_require", apply_require, "condition,expected", "a condition and a string"),
};

static const intrinsic *find_intrinsic(const char *name) {
    for (const intrinsic *entry = intrinsics; entry < intrinsics + COUNT_OF(intrinsics); entry++) {
        if (*entry->name == *name && same_text(entry->name, name)) return entry;
    }
    return NULL;
}

// Finds `_name`, where ops.def lets the library call the operation of that name.
static bool find_operation(const char *name, intrinsic *out) {
    if (*name != '_') return false;
    for (ir_op op = 0; op < IR_OP_COUNT; op++) {
        if (!ir_ops[op].is_for_library || !same_text(ir_ops[op].name, name + 1)) continue;
        const char *parameters = ir_ops[op].operand_count == 1 ? "a" : "a,b";
        *out =
            (intrinsic){name, apply_operation, parameters, "operands of one scalar type", op, SCALAR_SECOND};
        return true;
    }
    return false;
}

const char *intrinsic_expects(const char *name) {
    const intrinsic *entry = find_intrinsic(name);
    if (entry) return entry->expects;
    intrinsic operation;
    return find_operation(name, &operation) ? operation.expects : tile_intrinsic_expects(name);
}

void list_intrinsics(text *t) {
    for (const intrinsic *entry = intrinsics; entry < intrinsics + COUNT_OF(intrinsics); entry++) {
        if (*entry->name != '_')
            text_printf(t, "rule %s(%s) %s\n", entry->name, *entry->parameters ? entry->parameters : "...",
                        entry->expects);
    }
    list_tile_intrinsics(t);
}

const value *lower_intrinsic(lowering *l, call *c) {
    const intrinsic *entry = find_intrinsic(c->name);
    if (entry) return entry->lower ? entry->lower(l, c) : entry->apply(l, entry, c);
    intrinsic operation;
    if (find_operation(c->name, &operation)) return apply_operation(l, &operation, c);
    return lower_tile_intrinsic(l, c);
}
