// Chooses the form that each node takes in vector code.
#include "compiler/emit/cpu/cpu.h"

static const char *const templates[IR_OP_COUNT] = {
    [IR_ADD] = "%0 + %1",
    [IR_SUB] = "%0 - %1",
    [IR_MUL] = "%0 * %1",
    [IR_DIV] = "%0 / %1",
    [IR_NEG] = "-%0",
    [IR_MIN] = "BLEND(%t, MASK(%0 < %1) | MASK(%1 != %1), %0, %1)",
    [IR_MAX] = "BLEND(%t, MASK(%0 > %1) | MASK(%1 != %1), %0, %1)",
    [IR_AND] = "%0 & %1",
    [IR_OR] = "%0 | %1",
    [IR_XOR] = "%0 ^ %1",
    [IR_NOT] = "~%0",
    [IR_SHL] = "%0 << (%1 & %m)",
    [IR_SHR] = "%0 >> (%1 & %m)",
    [IR_EQ] = "MASK(%0 == %1)",
    [IR_NE] = "MASK(%0 != %1)",
    [IR_LT] = "MASK(%0 < %1)",
    [IR_LE] = "MASK(%0 <= %1)",
    [IR_SELECT] = "BLEND(%t, %0, %1, %2)",
    [IR_BITCAST] = "(v%t)%0",
    [IR_FMA] = "FMA_%t(%0, %1, %2)",
    [IR_ABS] = "WITH_SIGN(%t, %0, (v%t){0})",
    [IR_SQRT] = "SQRT_%t(%0)",
    [IR_ROOT] = "SQRT_%t(%0)",
    [IR_FLOOR] = "ROUND_%t(%0, 9)",
    [IR_CEIL] = "ROUND_%t(%0, 10)",
    [IR_TRUNC] = "ROUND_%t(%0, 11)",
    [IR_RINT] = "ROUND_%t(%0, 8)",
    [IR_COPYSIGN] = "WITH_SIGN(%t, %0, %1)",
};

static const char *plain_template(ir_op op) { return templates[op]; }

static const char *division_template(const ir_node *n) {
    bool is_quotient = n->op == IR_DIV;
    if (ir_is_const(n->args[1]) && n->args[1]->integer > 0) return is_quotient ? "%0 / %1" : "%0 %% %1";
    if (n->type != WEFT_INT32) return NULL;
    return is_quotient ? "quotient(%0, %1)" : "(%0 - quotient(%0, %1) * %1) & (%1 != 0)";
}

static const char *cast_template(const ir_node *n) {
    weft_scalar from = n->args[0]->type;
    if (scalar_is_half(n->type)) return from == WEFT_FLOAT32 ? "lanes_to_%t(%0)" : NULL;
    if (scalar_is_half(from)) return n->type == WEFT_FLOAT32 ? "lanes_from_%s(%0)" : NULL;
    if (scalar_is_float(from) && scalar_is_int(n->type) && n->type != WEFT_INT32)
        return scalar_bytes(n->type) < 4 ? "LOW_BITS(%s, %0)" : NULL;
    return "CONVERT(%0, %t)";
}

// Whether a result of one or two bytes may not fit them, in the word that it has.
static bool may_leave_range(const ir_node *n) {
    if (scalar_bytes(n->type) >= 4 || n->type == WEFT_BOOL) return false;
    switch (n->op) {
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
    case IR_NEG:
    case IR_NOT:
    case IR_SHL:
    case IR_CAST:
    case IR_BITCAST: return true;
    default: return false;
    }
}

const char *vector_template(const emitter *e, const ir_node *n) {
    bool is_int = scalar_is_int(n->type);
    if (ir_class_of(n) == CLASS_MATH) {
        if (!e->options.target->has_vector_math ||
            !e->options.target->has_vector_math(expand(e, "%n%f", n, NULL)))
            return NULL;
        return n->arg_count == 2 ? "lanes_%n%f(%0, %1)" : "lanes_%n%f(%0)";
    }
    if (ir_ops[n->op].value) return template_of_formula(e, formula_of_value(n->op), plain_template);
    if (is_int && (n->op == IR_DIV || n->op == IR_REM)) return division_template(n);
    const char *template = n->op == IR_CAST ? cast_template(n) : templates[n->op];
    return template && may_leave_range(n) ? arena_format(e->arena, "WRAP_%%t(%s)", template) : template;
}

static bool follows_within(const emitter *e, const ir_node *n, int depth) {
    enum { MOST_DEPTH = 6 };
    if (!is_varying(e, n)) return variation_of(e, n).lane_step == 1;
    bool keeps = n->op == IR_ADD || n->op == IR_SUB || n->op == IR_SELECT || n->op == IR_MIN ||
                 n->op == IR_MAX || n->op == IR_REM;
    if (!keeps || depth == MOST_DEPTH) return false;
    for (int i = n->op == IR_SELECT; i < n->arg_count; i++) {
        if (follows_within(e, n->args[i], depth + 1)) return true;
    }
    return false;
}

bool follows_lanes(const emitter *e, const ir_node *index) { return follows_within(e, index, 0); }

static lane_form access_form(const emitter *e, const ir_node *n) {
    variation offset = variation_of(e, ir_offset(n));
    int64_t size = (int64_t)scalar_bytes(n->type);
    if (n->op == IR_SUM) return FORM_VECTOR;
    if (!ir_is_atomic(n) && is_uniform(variation_of(e, n))) return FORM_SCALAR;
    if (ir_is_atomic(n) && (size < 4 || n->op != IR_ATOMIC_ADD || e->uses[n->id])) return FORM_PER_LANE;
    if (is_in_world_tile(e, n)) {
        if (is_uniform(offset) && size >= 4) return FORM_VECTOR;
    } else if (!offset.varying && offset.lane_step * (int64_t)n->scale == size) {
        return FORM_VECTOR;
    } else if (offset.varying && n->scale == size && follows_lanes(e, ir_offset(n))) {
        return FORM_LIKELY_NEAR;
    }
    return n->op == IR_LOAD || (n->op == IR_STORE && size == 4) ? FORM_SCATTERED : FORM_PER_LANE;
}

lane_form form_of(const emitter *e, const ir_node *n) {
    if (ir_is_access(n)) return access_form(e, n);
    if (n->op == IR_LOCAL_GET || n->op == IR_LOCAL_SET) {
        if (!is_uniform(variation_of(e, n->args[1]))) return FORM_PER_LANE;
        return is_varying(e, n->args[0]) ? FORM_VECTOR : FORM_SCALAR;
    }
    if (n->op == IR_CALL && n->callee->is_rare && !is_varying(e, n)) return FORM_SCALAR;
    if (ir_class_of(n) == CLASS_CONTROL || n->op == IR_PRODUCT) return FORM_VECTOR;
    if (n->op == IR_PRINT) return FORM_PER_LANE;
    if (!is_varying(e, n)) return FORM_SCALAR;
    return n->op == IR_LOCAL || vector_template(e, n) ? FORM_VECTOR : FORM_PER_LANE;
}
