// Operands and expressions of scalar code, for all targets.
#include "compiler/emit/emitter.h"
#include "compiler/ir/tiles.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

// ---- Operands

const char *type_name(weft_scalar type) {
    static const char *const names[WEFT_SCALAR_COUNT] = {"b8",  "i8",  "u8",  "i16",  "u16", "i32", "u32",
                                                         "i64", "u64", "f16", "bf16", "f32", "f64"};
    return names[type];
}

const char *declared_type(const emitter *e, const ir_node *n) {
    bool is_vector = e->hooks->is_vector && e->hooks->is_vector(e, n);
    return arena_format(e->arena, "%s%s", is_vector ? "v" : "", type_name(n->type));
}

static const char *name_of_special(double real) {
    if (isnan(real)) return "NOT_A_NUMBER";
    return real < 0 ? "-INFINITE" : "INFINITE";
}

// Floats are written in hexadecimal with no point, which is exact and the same in every locale.
static const char *literal(const emitter *e, const ir_node *n) {
    const char *type = type_name(n->type);
    if (!scalar_is_float(n->type) || scalar_is_half(n->type)) {
        bool is_short = n->integer > INT32_MIN && n->integer <= INT32_MAX;
        if (is_short && n->type == WEFT_INT32)
            return arena_format(e->arena, n->integer < 0 ? "(%d)" : "%d", (int)n->bits);
        return arena_format(e->arena, "((%s)0x%" PRIx64 "ull)", type, n->bits);
    }
    double real = ir_real_value(n);
    if (!isfinite(real)) return arena_format(e->arena, "((%s)%s)", type, name_of_special(real));
    int exponent;
    uint64_t digits = (uint64_t)ldexp(frexp(fabs(real), &exponent), 53);
    int zeros = digits ? __builtin_ctzll(digits) : 53;
    return arena_format(e->arena, "(%s0x%" PRIx64 "p%d%s)", signbit(real) ? "-" : "", digits >> zeros,
                        exponent - 53 + zeros, n->type == WEFT_FLOAT32 ? "f" : "");
}

const char *tile_pointer(const emitter *e, const ir_node *tile) {
    const tile_place *place = &tile->details->place;
    return place->is_private ? arena_format(e->arena, "tile%d", tile->id)
                             : arena_format(e->arena, "(tiles + %u)", place->offset_bytes);
}

const char *scalar_operand(const emitter *e, const ir_node *n) {
    if (ir_is_const(n)) return literal(e, n);
    if (n->op == IR_TILE) return arena_format(e->arena, "((u64)%s)", tile_pointer(e, n));
    const char *variable = e->hooks->variable ? e->hooks->variable(e, n) : NULL;
    return variable ? variable : arena_format(e->arena, "v%d", n->id);
}

const char *expand(const emitter *e, const char *template, const ir_node *n,
                   const char *(*operand)(const emitter *, const ir_node *)) {
    text t = {.arena = e->arena};
    bool is_wide = scalar_bytes(n->type) == 8;
    bool is_opaque = e->options.target->is_gpu && scalar_bytes(n->type) == 2;
    for (const char *c = template; *c; c++) {
        size_t plain = strcspn(c, "%");
        text_add(&t, c, plain);
        c += plain;
        if (!*c) break;
        switch (*++c) {
        case 't': text_put(&t, type_name(n->type)); break;
        case 'w': text_printf(&t, is_opaque ? "(%s)low_half" : "(%s)", type_name(n->type)); break;
        case 's': text_put(&t, type_name(n->args[n->arg_count - 1]->type)); break;
        case 'u': text_put(&t, is_wide ? "u64" : "u32"); break;
        case 'f': text_put(&t, n->type == WEFT_FLOAT32 ? "f" : ""); break;
        case 'm': text_put(&t, is_wide ? "63" : "31"); break;
        case 'n': text_put(&t, ir_ops[n->op].name); break;
        case '%': text_put(&t, "%"); break;
        default: text_put(&t, operand(e, n->args[*c - '0']));
        }
    }
    return t.chars;
}

// ---- Expressions

// The templates for integers and for floats. Integer arithmetic is unsigned, where overflow is defined.
static const char *const templates[IR_OP_COUNT][2] = {
    [IR_ADD] = {"%w((%u)%0 + (%u)%1)", "%0 + %1"},
    [IR_SUB] = {"%w((%u)%0 - (%u)%1)", "%0 - %1"},
    [IR_MUL] = {"%w((%u)%0 * (%u)%1)", "%0 * %1"},
    [IR_DIV] = {"(%t)(%1 == 0 ? 0 : %0 / %1)", "DIVIDE(%t, %0, %1)"},
    [IR_REM] = {"(%t)(%1 == 0 ? 0 : %0 %% %1)", "EXACT(fmod%f)(%0, %1)"},
    [IR_NEG] = {"%w(0 - (%u)%0)", "-%0"},
    [IR_MIN] = {"%0 < %1 ? %0 : %1", "MINIMUM(%0, %1)"},
    [IR_MAX] = {"%0 > %1 ? %0 : %1", "MAXIMUM(%0, %1)"},
    [IR_AND] = {"%0 & %1"},
    [IR_OR] = {"%0 | %1"},
    [IR_XOR] = {"%0 ^ %1"},
    [IR_NOT] = {"(%t)~%0"},
    [IR_SHL] = {"(%t)((%u)%0 << (%1 & %m))"},
    [IR_SHR] = {"(%t)(%0 >> (%1 & %m))"},
    [IR_EQ] = {"%0 == %1"},
    [IR_NE] = {"%0 != %1"},
    [IR_LT] = {"%0 < %1"},
    [IR_LE] = {"%0 <= %1"},
    [IR_SELECT] = {"%0 ? %1 : %2", "%0 ? %1 : %2"},
    [IR_CAST] = {"%w(%0)", "(%t)%0"},
    [IR_BITCAST] = {"BITCAST(%t, %s, %0)", "BITCAST(%t, %s, %0)"},
    [IR_FIELD] = {"%0 ? *(const %t *)(%0 + %1) : 0", "%0 ? *(const %t *)(%0 + %1) : 0"},
    [IR_LESSER] = {NULL, "LESSER(%0, %1)"},
    [IR_GREATER] = {NULL, "GREATER(%0, %1)"},
    [IR_PREFETCH] = {"PREFETCH(%0, %1)"},
    [IR_FMA] = {NULL, "EXACT(fma%f)(%0, %1, %2)"},
    [IR_ABS] = {NULL, "EXACT(fabs%f)(%0)"},
    [IR_ROOT] = {NULL, "EXACT(sqrt%f)(%0)"},
    [IR_COPYSIGN] = {NULL, "EXACT(copysign%f)(%0, %1)"},
    [IR_LOCAL_GET] = {"%0[%1]", "%0[%1]"},
    [IR_LOCAL_SET] = {"%0[%1] = %2", "%0[%1] = %2"},
};

const char *template_of_formula(const emitter *e, const formula *f, const char *(*template_of_op)(ir_op op)) {
    if (f->kind == FORMULA_OPERAND) return arena_format(e->arena, "%%%d", f->position);
    if (f->kind == FORMULA_NUMBER) return arena_format(e->arena, "%d", (int)f->number);
    text t = {.arena = e->arena};
    for (const char *c = template_of_op(f->op); *c; c++) {
        if (*c != '%' || !isdigit(c[1])) {
            text_add(&t, c, 1);
            continue;
        }
        const formula *term = f->terms[*++c - '0'];
        bool is_condition = f->op == IR_SELECT && term == f->terms[0];
        bool needs_brackets = term->kind == FORMULA_OPERATION && !is_condition;
        text_printf(&t, needs_brackets ? "(%s)" : "%s", template_of_formula(e, term, template_of_op));
    }
    return t.chars;
}

// A comparison has one template for all types.
static const char *float_template(ir_op op) { return templates[op][ir_ops[op].class != CLASS_COMPARE]; }

static const char *template_of(const emitter *e, const ir_node *n) {
    if (ir_ops[n->op].value) return template_of_formula(e, formula_of_value(n->op), float_template);
    if (n->op == IR_NOT && n->type == WEFT_BOOL) return "!%0";
    // The most negative integer over -1 would trap.
    if (n->op == IR_DIV && scalar_is_signed(n->type))
        return "%w(%1 == 0 ? 0 : %1 == -1 ? %w(0 - (%u)%0) : %0 / %1)";
    if (n->op == IR_REM && scalar_is_signed(n->type)) return "(%t)(%1 == 0 || %1 == -1 ? 0 : %0 %% %1)";
    if (n->op == IR_CAST && ir_touches_half(n)) return scalar_is_half(n->type) ? "to_%t(%0)" : "from_%s(%0)";
    bool via_int64 = scalar_is_int(n->type) && n->type != WEFT_INT32 && n->type != WEFT_UINT64;
    if (n->op == IR_CAST && via_int64 && scalar_is_float(n->args[0]->type)) return "(%t)(i64)%0";
    if (ir_class_of(n) == CLASS_MATH) return n->arg_count == 2 ? "MATH(%n%f)(%0, %1)" : "MATH(%n%f)(%0)";
    const char *template = templates[n->op][scalar_is_float(n->type)];
    return template ? template : "EXACT(%n%f)(%0)";
}

const char *scalar_address(const emitter *e, const ir_node *n) {
    const char *own = e->hooks->address ? e->hooks->address(e, n) : NULL;
    if (own) return own;
    return arena_format(e->arena, "AT(%s, %s, %s, %u, %" PRId64 ")", type_name(n->type),
                        (ir_is_in_tile(n) ? tile_pointer : scalar_operand)(e, ir_address(n)),
                        scalar_operand(e, ir_offset(n)), n->scale, (int64_t)n->offset_bytes);
}

const char *unshared_flag(const emitter *e, const ir_node *n) {
    if (n->memory == UNKNOWN_MEMORY) return ir_is_in_tile(n) ? "1" : "0";
    if (e->is_unshared) return "1";
    return arena_format(e->arena, "ARG(u32, %zu)",
                        ir_slot_of(e->program, n->memory)->offset_bytes + offsetof(array_slot, unshared) +
                            sizeof(uint32_t) * (size_t)role_of_memory(n->memory));
}

const char *atomic_call(const emitter *e, const ir_node *n, const char *x) {
    const char *name = ir_ops[n->op == IR_SUM ? IR_ATOMIC_ADD : n->op].name,
               *y = n->arg_count > 3 ? scalar_operand(e, n->args[3]) : "0";
    return arena_format(e->arena, "%sATOMIC(%s, %s, %s, %s, %s, %s)", scalar_is_half(n->type) ? "HALF_" : "",
                        name, type_name(n->type), unshared_flag(e, n), scalar_address(e, n), x, y);
}

const char *sum_variable(const emitter *e, const ir_node *n) {
    return arena_format(e->arena, e->parts ? "frame->sum%d" : "sum%d", n->id);
}

// Every byte of the format is written as an escape, so none can end the string.
static const char *print_call(const emitter *e, const ir_node *n) {
    text t = {.arena = e->arena};
    text_printf(&t, "%s\"", e->hooks->print_opening(e));
    for (const char *c = n->text; *c; c++) text_printf(&t, "\\%03o", (unsigned char)*c);
    text_put(&t, "\"");
    for (int i = 0; i < n->arg_count; i++) text_printf(&t, ", %s", scalar_operand(e, n->args[i]));
    text_put(&t, ")");
    return t.chars;
}

const char *failure_record(const emitter *e) {
    return arena_format(e->arena, "((i64 *)ARG(u64, %zu))", offsetof(launch_grid, failure));
}

const char *scalar_expression(const emitter *e, const ir_node *n) {
    const memory_facts *memory =
        ir_is_access(n) && n->memory != UNKNOWN_MEMORY ? &e->facts->memories[n->memory] : NULL;
    switch (n->op) {
    case IR_ARG: return arena_format(e->arena, "ARG(%s, %" PRIu64 ")", type_name(n->type), n->offset_bytes);
    case IR_MEMORY:
        return arena_format(e->arena, "MEMORY(%zu)", ir_address_offset(e->program, (int)n->memory_number));
    case IR_TID: return arena_format(e->arena, "tid%" PRIu64, n->dimension);
    case IR_LANE: return "block_lane";
    case IR_OBJECT: {
        const char *id = scalar_operand(e, n->args[0]);
        return arena_format(e->arena, "%s && %s %% %d == 0 && (%s)*(const u64 *)%s == %s ? %s : 0", id, id,
                            OBJECT_ALIGNMENT, n->args[1]->bits >> 32 ? "u64" : "u32", id,
                            scalar_operand(e, n->args[1]), id);
    }
    case IR_LOAD: {
        bool is_unwritten = memory ? !memory->stored && !memory->updated : ir_is_in_object(n);
        bool is_constant = e->loads_constant && is_unwritten && n->type != WEFT_BOOL;
        return arena_format(e->arena, is_constant ? "LOAD_CONSTANT(%s)" : "*%s", scalar_address(e, n));
    }
    case IR_STORE:
        return arena_format(e->arena, "*%s = %s", scalar_address(e, n), scalar_operand(e, n->args[2]));
    case IR_PRINT: return print_call(e, n);
    case IR_REFUSE:
        return arena_format(e->arena, "if (%s) (void)CLAIM(%s, %u)", scalar_operand(e, n->args[0]),
                            failure_record(e), ir_label(n));
    case IR_SUM: return arena_format(e->arena, "%s += %s", sum_variable(e, n), scalar_operand(e, n->args[2]));
    default:
        return ir_is_atomic(n) ? atomic_call(e, n, scalar_operand(e, n->args[2]))
                               : expand(e, template_of(e, n), n, scalar_operand);
    }
}
