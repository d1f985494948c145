// Chooses the form that each node takes in vector code, and whether vector code pays.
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
    [IR_CAST] = "__builtin_convertvector(%0, v%t)",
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

const char *vector_template(const emitter *e, const ir_node *n) {
    bool is_int = scalar_is_int(n->type);
    if (ir_class_of(n) == CLASS_MATH) {
        if (!e->options.target->has_vector_math(expand(e, "%n%f", n, NULL))) return NULL;
        return n->arg_count == 2 ? "lanes_%n%f(%0, %1)" : "lanes_%n%f(%0)";
    }
    if (ir_ops[n->op].value) return template_of_formula(e, formula_of_value(n->op), plain_template);
    if (is_int && (n->op == IR_DIV || n->op == IR_REM)) return division_template(n);
    if ((n->op == IR_SHL || n->op == IR_SHR) && scalar_bytes(n->type) < 4) return NULL;
    if (n->op == IR_CAST && ir_touches_half(n)) return NULL;
    if (n->op == IR_CAST && is_int && n->type != WEFT_INT32 && scalar_is_float(n->args[0]->type)) return NULL;
    // GCC would convert narrow integers one by one.
    if (n->op == IR_CAST && scalar_is_float(n->type) && scalar_is_int(n->args[0]->type) &&
        scalar_bytes(n->args[0]->type) < 4)
        return "__builtin_convertvector(__builtin_convertvector(%0, vi32), v%t)";
    return templates[n->op];
}

// Whether an index is the thread's own but for wrapping or clamping.
static bool follows_lanes(const emitter *e, const ir_node *n, int depth) {
    enum { MOST_DEPTH = 5 };
    if (!is_varying(e, n)) return variation_of(e, n).lane_step == 1;
    bool keeps = n->op == IR_ADD || n->op == IR_SUB || n->op == IR_SELECT || n->op == IR_MIN ||
                 n->op == IR_MAX || n->op == IR_REM;
    if (!keeps || depth == MOST_DEPTH) return false;
    for (int i = n->op == IR_SELECT; i < n->arg_count; i++) {
        if (follows_lanes(e, n->args[i], depth + 1)) return true;
    }
    return false;
}

static lane_form access_form(const emitter *e, const ir_node *n) {
    variation offset = variation_of(e, ir_offset(n));
    int64_t size = (int64_t)scalar_bytes(n->type);
    if (n->op == IR_SUM) return FORM_VECTOR;
    if (!ir_is_atomic(n) && is_uniform(variation_of(e, n))) return FORM_SCALAR;
    if (ir_is_atomic(n) && (size < 4 || n->op != IR_ATOMIC_ADD || e->uses[n->id])) return FORM_PER_LANE;
    if (n->type == WEFT_BOOL) return FORM_PER_LANE; // a mask has words
    if (!offset.varying && offset.lane_step * (int64_t)n->scale == size) return FORM_VECTOR;
    if (size < 4) return FORM_PER_LANE;
    if (offset.varying && n->scale == size && follows_lanes(e, ir_offset(n), 0)) return FORM_LIKELY_NEAR;
    return n->op == IR_LOAD ? FORM_GATHER : FORM_PER_LANE;
}

lane_form form_of(const emitter *e, const ir_node *n) {
    if (ir_is_access(n)) return access_form(e, n);
    if (n->op == IR_LOCAL_GET || n->op == IR_LOCAL_SET) {
        if (!is_uniform(variation_of(e, n->args[1]))) return FORM_PER_LANE;
        return is_varying(e, n->args[0]) ? FORM_VECTOR : FORM_SCALAR;
    }
    if (n->op == IR_CALL && n->callee->is_rare && !is_varying(e, n)) return FORM_SCALAR;
    if (ir_class_of(n) == CLASS_CONTROL) return FORM_VECTOR;
    if (n->op == IR_PRINT) return FORM_PER_LANE;
    if (!is_varying(e, n)) return FORM_SCALAR;
    return n->op == IR_LOCAL || vector_template(e, n) ? FORM_VECTOR : FORM_PER_LANE;
}

// Lanes can walk an object together only if it is the same for all, and each reads no more than words from
// it.
static bool suits_lanes(const emitter *e, const ir_node *n) {
    if (n->op == IR_OBJECT) return is_uniform(variation_of(e, n));
    if (!ir_is_access(n)) return true;
    if (ir_offset(n)->type != WEFT_INT32) return ir_is_in_object(n) && is_uniform(variation_of(e, n));
    return !ir_is_in_object(n) || is_uniform(variation_of(e, n)) ||
           (n->op == IR_LOAD && n->scale == 4 && scalar_bytes(n->type) == 4);
}

// A number is widened to be printed, which needs no register.
static bool *find_printed(const emitter *e, const ir_list *nodes) {
    int *prints = NEW_ARRAY(e->arena, int, e->function->node_count);
    bool *is_only_printed = NEW_ARRAY(e->arena, bool, e->function->node_count);
    FOR_EACH(n, *nodes) {
        if ((*n)->op == IR_PRINT) {
            for (int i = 0; i < (*n)->arg_count; i++) {
                const ir_node *x = (*n)->args[i];
                is_only_printed[x->id] = ++prints[x->id] == e->uses[x->id] && x->op == IR_CAST;
            }
        }
    }
    return is_only_printed;
}

static bool is_wide_vector(const emitter *e, const ir_node *n) {
    return is_varying(e, n) && scalar_bytes(n->type) == 8;
}

int choose_lane_count(emitter *e) {
    enum { MOST_LOCAL_SCALARS = 1 << 13 }; // each takes a vector on the stack
    const bool *uses = e->program->uses;
    if (!e->options.target->vector_bytes || e->options.general || e->facts->forbids_lanes ||
        e->facts->can_fail || uses[IR_STACK] || uses[IR_NATIVE])
        return 1;
    bool shares_counter = false, takes_object_order = false, is_wide = false, searches = false;
    int64_t gain = 0;
    uint64_t local_scalars = 0;
    FOR_EACH(function, e->program->functions) {
        if ((*function)->is_rare) continue;
        enter_function(e, *function);
        ir_list nodes = ir_flatten(e->arena, *function);
        const bool *is_only_printed = find_printed(e, &nodes);
        FOR_EACH(param, (*function)->body->params) is_wide |= is_wide_vector(e, *param);
        FOR_EACH(item, nodes) {
            const ir_node *n = *item;
            if (!suits_lanes(e, n)) return 1;
            searches |= n->op == IR_OBJECT && n->args[1]->bits != object_tag("Texture", NULL);
            shares_counter |= shared_counter(n) != NULL;
            takes_object_order |= n->op == IR_LOAD && ir_is_in_object(n) && follows_lanes(e, n->args[1], 0);
            local_scalars += n->op == IR_LOCAL ? n->length : 0;
            if (n->invariant || n->op == IR_PRINT || is_only_printed[n->id]) continue;
            lane_form form = form_of(e, n);
            is_wide |= form != FORM_SCALAR && scalar_bytes(n->type) == 8;
            FOR_EACH(result, n->results) is_wide |= is_wide_vector(e, *result);
            gain += lane_gain(n, form);
        }
    }
    if (local_scalars > MOST_LOCAL_SCALARS) return 1;
    // Lanes share runs if threads take their points in the order of the grid, and else only get in each
    // other's way.
    if (searches && !(shares_counter && takes_object_order && !uses[IR_LOCAL])) return 1;
    return gain > 0 ? lanes_in_register(e, is_wide) : 1;
}
