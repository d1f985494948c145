// Vector code for the CPU: one thread index in each lane, along the last dimension of the launch.
//
// A value that is uniform or affine stays a scalar, that of lane 0. A varying bool is a mask of 32-bit lanes.
// Code runs only while some lane is active, so a uniform load is as safe as in scalar code. Inactive lanes
// hold garbage, which never reaches memory. What has no vector form is done one lane at a time.
#include "compiler/emit/emitter.h"

#include <inttypes.h>

static variation variation_of(const emitter *e, const ir_node *n) { return e->variations[n->id]; }
static bool is_varying(const emitter *e, const ir_node *n) { return variation_of(e, n).varying; }

const char *vector_operand(const emitter *e, const ir_node *n) {
    variation v = variation_of(e, n);
    const char *scalar = scalar_operand(e, n);
    if (v.varying) return scalar;
    if (v.lane_step)
        return arena_format(e->arena, "(SPLAT(i32, %s) + LANE_NUMBERS * %d)", scalar, v.lane_step);
    return arena_format(e->arena, n->type == WEFT_BOOL ? "SPLAT(%s, -(i32)%s)" : "SPLAT(%s, %s)",
                        type_name(n->type), scalar);
}

// `n` in the form that `like` has.
static const char *operand_like(const emitter *e, const ir_node *n, const ir_node *like) {
    return is_varying(e, like) ? vector_operand(e, n) : scalar_operand(e, n);
}

static const char *type_of(const emitter *e, const ir_node *n) {
    return arena_format(e->arena, "%s%s", is_varying(e, n) ? "v" : "", type_name(n->type));
}

// ---- Choosing a form for each node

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
    [IR_GUARD] = "BLEND(%t, MASK(%0 != 0), %1, %0)",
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

// NULL if the pure operation has no vector form.
static const char *template_of(const emitter *e, const ir_node *n) {
    bool is_int = scalar_is_int(n->type);
    if (ir_class_of(n) == CLASS_MATH) {
        if (!e->target->has_vector_math(expand(e, "%n%f", n, NULL))) return NULL;
        return n->arg_count == 2 ? "lanes_%n%f(%0, %1)" : "lanes_%n%f(%0)";
    }
    if (is_int && (n->op == IR_DIV || n->op == IR_REM)) {
        if (ir_is_const(n->args[1]) && (int64_t)n->args[1]->imm > 0)
            return n->op == IR_DIV ? "%0 / %1" : "%0 %% %1";
        return n->type != WEFT_INT32 ? NULL
               : n->op == IR_DIV     ? "quotient(%0, %1)"
                                     : "(%0 - quotient(%0, %1) * %1) & (%1 != 0)";
    }
    if ((n->op == IR_SHL || n->op == IR_SHR) && scalar_bytes(n->type) < 4) return NULL;
    if (n->op == IR_CAST && ir_touches_half(n)) return NULL;
    if (n->op == IR_CAST && is_int && n->type != WEFT_INT32 && scalar_is_float(n->args[0]->type)) return NULL;
    return templates[n->op];
}

typedef enum lane_form {
    FORM_SCALAR,
    FORM_VECTOR,      // for an access: the lanes' elements lie side by side
    FORM_GATHER,      // a load from anywhere
    FORM_LIKELY_NEAR, // side by side most of the time, which is tested at run time
    FORM_PER_LANE,
} lane_form;

// Whether an index is the thread's own but for wrapping or clamping.
static bool follows_lanes(const emitter *e, const ir_node *n, int depth) {
    if (!is_varying(e, n)) return variation_of(e, n).lane_step == 1;
    bool keeps = n->op == IR_ADD || n->op == IR_SUB || n->op == IR_SELECT || n->op == IR_MIN ||
                 n->op == IR_MAX || n->op == IR_REM;
    for (int i = n->op == IR_SELECT; keeps && depth < 5 && i < n->arg_count; i++) {
        if (follows_lanes(e, n->args[i], depth + 1)) return true;
    }
    return false;
}

static lane_form access_form(const emitter *e, const ir_node *n) {
    variation offset = variation_of(e, n->args[1]);
    int64_t size = (int64_t)scalar_bytes(n->type);
    if (n->op == IR_SUM) return FORM_VECTOR;
    if (!ir_is_atomic(n) && is_uniform(variation_of(e, n))) return FORM_SCALAR;
    if (size < 4 || (ir_is_atomic(n) && (n->op != IR_ATOMIC_ADD || e->uses[n->id]))) return FORM_PER_LANE;
    if (!offset.varying && offset.lane_step * (int64_t)n->scale == size) return FORM_VECTOR;
    if (offset.varying && n->scale == size && follows_lanes(e, n->args[1], 0)) return FORM_LIKELY_NEAR;
    return n->op == IR_LOAD ? FORM_GATHER : FORM_PER_LANE;
}

static lane_form form_of(const emitter *e, const ir_node *n) {
    if (ir_is_access(n)) return access_form(e, n);
    if (n->op == IR_LOCAL_GET || n->op == IR_LOCAL_SET) {
        return !is_uniform(variation_of(e, n->args[1])) ? FORM_PER_LANE
               : is_varying(e, n->args[0])              ? FORM_VECTOR
                                                        : FORM_SCALAR;
    }
    if (ir_class_of(n) == CLASS_CONTROL) return FORM_VECTOR;
    if (!is_varying(e, n)) return FORM_SCALAR;
    return n->op == IR_LOCAL || template_of(e, n) ? FORM_VECTOR : FORM_PER_LANE;
}

bool has_even_access(const emitter *e, const ir_list *nodes) {
    FOR_EACH(node, *nodes) {
        if (ir_is_access(*node) && variation_of(e, (*node)->args[1]).lane_step) return true;
    }
    return false;
}

void lanes_enter_function(emitter *e, const ir_function *function) {
    e->variations = analyze_variation(e->program, function);
    e->uses = ir_count_uses(e->arena, function);
    e->mask = 0;
}

// Lanes can walk an object together only if it is the same for all, and each reads no more than words from
// it.
static bool suits_lanes(const emitter *e, const ir_node *n) {
    if (n->op == IR_OBJECT) return is_uniform(variation_of(e, n));
    if (!ir_is_access(n)) return true;
    if (n->args[1]->type != WEFT_INT32) return ir_is_in_object(n) && is_uniform(variation_of(e, n));
    return !ir_is_in_object(n) || is_uniform(variation_of(e, n)) ||
           (n->op == IR_LOAD && n->scale == 4 && scalar_bytes(n->type) == 4);
}

// A vector is one register, so a varying value of 64 bits halves the number of lanes.
int choose_lane_count(emitter *e) {
    const bool *uses = e->program->uses;
    if (!e->target->vector_bytes || e->general || e->facts->ordered || e->facts->prints ||
        e->facts->can_fail || uses[IR_STACK] || uses[IR_NATIVE])
        return 1;
    bool is_paced = false, takes_object_order = false;
    int64_t gain = 0;
    size_t widest = 4;
    FOR_EACH(function, e->program->functions) {
        lanes_enter_function(e, *function);
        ir_list nodes = ir_flatten(e->arena, *function);
        FOR_EACH(param, (*function)->body->params) widest = scalar_bytes((*param)->type) == 8 ? 8 : widest;
        FOR_EACH(item, nodes) {
            const ir_node *n = *item;
            if (!suits_lanes(e, n)) return 1;
            is_paced |= n->op == IR_LOOP && ir_loop_pace(n);
            takes_object_order |= n->op == IR_LOAD && ir_is_in_object(n) && follows_lanes(e, n->args[1], 0);
            if (n->invariant) continue;
            lane_form form = form_of(e, n);
            if (form != FORM_SCALAR && scalar_bytes(n->type) == 8) widest = 8;
            FOR_EACH(result, n->results)
                widest = is_varying(e, *result) && scalar_bytes((*result)->type) == 8 ? 8 : widest;
            gain += form == FORM_PER_LANE ? -n->arg_count : form == FORM_GATHER ? 0 : ir_ops[n->op].cost;
        }
    }
    // Lanes share runs if threads take their points in the order of the grid, and else only get in each
    // other's way.
    if (uses[IR_OBJECT] && !(is_paced && takes_object_order && !uses[IR_LOCAL])) return 1;
    return gain > 0 ? e->target->vector_bytes / (int)widest : 1;
}

// ---- One lane at a time

static bool is_copied_earlier(ir_node *const *nodes, int position, int operand) {
    const ir_node *wanted = nodes[position]->args[operand];
    for (int k = 0; k <= position; k++) {
        for (int i = 0; i < (k == position ? operand : nodes[k]->arg_count); i++) {
            if (nodes[k]->args[i] == wanted) return true;
        }
    }
    return false;
}

// Indexing a vector by a variable puts it in memory, so that is done to copies. Only the last node has a
// value.
void emit_per_lane(emitter *e, ir_node *const *nodes, int count) {
    const ir_node *last = nodes[count - 1];
    bool has_value = ir_has_value(last) && e->uses[last->id];
    if (has_value) emit_line(e, "%s v%d;", type_of(e, last), last->id);
    emit_open(e, "/* per lane */");
    if (has_value) emit_line(e, "%s result = {0};", type_of(e, last));
    for (int k = 0; k < count; k++) {
        for (int i = 0; i < nodes[k]->arg_count; i++) {
            const ir_node *x = nodes[k]->args[i];
            if (is_varying(e, x) && x->op != IR_LOCAL && !is_copied_earlier(nodes, k, i))
                emit_line(e, "%s l%d = v%d;", type_of(e, x), x->id, x->id);
        }
    }
    emit_open(e, "FOR_LANES(bits%d)", e->mask);
    e->per_lane = true;
    for (int k = 0; k < count; k++) {
        const ir_node *n = nodes[k];
        bool in_vector_local = ir_class_of(n) == CLASS_PRIVATE && is_varying(e, n->args[0]),
             is_mask = n->type == WEFT_BOOL;
        const char *expression = !in_vector_local ? scalar_expression(e, n)
                                                  : expand(e,
                                                           n->op == IR_LOCAL_GET ? "%0[%1][lane]"
                                                           : is_mask             ? "%0[%1][lane] = -(i32)%2"
                                                                                 : "%0[%1][lane] = %2",
                                                           n, scalar_operand);
        emit_line(e,
                  n != last || !has_value ? "%s;"
                  : is_mask               ? "result[lane] = -(i32)(b8)(%s);"
                                          : "result[lane] = %s;",
                  expression);
    }
    e->per_lane = false;
    emit_close(e);
    if (has_value) emit_line(e, "v%d = result;", last->id);
    emit_close(e);
}

// Writes to the components of one element share a loop.
static int per_lane_run(const emitter *e, ir_node *const *nodes, int most) {
    int count = 1;
    while (count < min_i64(most, LONGEST_RUN) && ir_is_write(nodes[0]) && !e->uses[nodes[count - 1]->id] &&
           nodes[count]->op == nodes[0]->op && nodes[count]->args[0] == nodes[0]->args[0] &&
           nodes[count]->args[1] == nodes[0]->args[1] && form_of(e, nodes[count]) == FORM_PER_LANE) {
        count++;
    }
    return count;
}

// ---- Memory

// Lane 0 of a clamped index, with the scalar tests under which no lane is clamped or wrapped; or NULL.
static const char *unclamped(const emitter *e, const ir_node *n, text *tests, int depth) {
    if (!is_varying(e, n)) return variation_of(e, n).lane_step == 1 ? scalar_operand(e, n) : NULL;
    if (depth > 6 || n->type != WEFT_INT32) return NULL;
    bool wraps = n->op == IR_SELECT && n->args[0]->op == IR_LT && n->args[0]->args[0] == n->args[2];
    if (!wraps && n->op != IR_ADD && n->op != IR_MIN && n->op != IR_MAX) return NULL;
    const ir_node *pair = wraps ? n->args[0] : n;
    int side = !wraps && is_uniform(variation_of(e, pair->args[0]));
    const char *inner = is_uniform(variation_of(e, pair->args[!side]))
                            ? unclamped(e, pair->args[side], tests, depth + 1)
                            : NULL;
    if (!inner) return NULL;
    const char *other = scalar_operand(e, pair->args[!side]);
    if (n->op == IR_ADD) return arena_format(e->arena, "(%s + %s)", inner, other);
    if (n->op == IR_MIN)
        text_printf(tests, " && (i64)%s + (LANES - 1) <= %s", inner, other);
    else
        text_printf(tests, " && %s >= %s && %s <= 0x7fffffff - LANES", inner, other, inner);
    return inner;
}

// Whether a store of whole registers fills an array that the kernel does not otherwise use.
static bool is_streamed(const emitter *e, const ir_node *n) {
    const memory_facts *facts = &e->facts->memories[n->memory];
    return facts->exclusive && !facts->read && !facts->updated &&
           (int)scalar_bytes(n->type) * e->lane_count == e->target->vector_bytes;
}

static void emit_access(emitter *e, ir_node *const *item, lane_form form) {
    const ir_node *n = *item;
    const char *type = type_name(n->type), *offsets = vector_operand(e, n->args[1]),
               *base = scalar_operand(e, n->args[0]);
    size_t size = scalar_bytes(n->type);
    if (n->op == IR_SUM) {
        emit_line(e, "sum%d += BLEND(%s, mask%d, %s, (v%s){0});", n->id, type, e->mask,
                  vector_operand(e, n->args[2]), type);
        return;
    }
    text tests = {.arena = e->arena};
    const char *start = form == FORM_LIKELY_NEAR ? unclamped(e, n->args[1], &tests, 0) : NULL;
    const char *first = form == FORM_VECTOR ? scalar_address(e, n)
                                            : arena_format(e->arena, "AT(%s, %s, %s%s, %u, %" PRId64 ")",
                                                           type, base, start ? start : offsets,
                                                           start ? "" : "[0]", n->scale, (int64_t)n->imm);
    bool is_full = e->is_full && !e->mask;
    const char *loaded = is_full
                             ? arena_format(e->arena, "LOAD_ALL(%s, %s)", type, first)
                             : arena_format(e->arena, "(v%s)LOAD%zu(%s, mask%d)", type, size, first, e->mask);
    const char *near =
        start ? arena_format(e->arena, "__builtin_expect(1%s, 1)", tests.length ? tests.chars : "")
        : form == FORM_LIKELY_NEAR ? arena_format(e->arena, "CONSECUTIVE(%s, mask%d)", offsets, e->mask)
                                   : "1";
    if (n->op == IR_LOAD) {
        const char *gathered = arena_format(e->arena, "(v%s)GATHER%zu(%s, %s * %u + %d, mask%d)", type, size,
                                            base, offsets, n->scale, (int)n->imm, e->mask);
        if (ir_is_in_object(n)) { // which may have more bytes than an int32 counts
            gathered = arena_format(e->arena, "(v%s)GATHER_WORDS(%s + %d, %s, mask%d)", type, base,
                                    (int)n->imm, offsets, e->mask);
        }
        if (form == FORM_LIKELY_NEAR)
            emit_line(e, "v%s v%d = %s ? %s : %s;", type, n->id, near, loaded, gathered);
        else
            emit_line(e, "v%s v%d = %s;", type, n->id, form == FORM_VECTOR ? loaded : gathered);
        return;
    }
    bool adds = n->op == IR_ATOMIC_ADD, is_sure = form == FORM_VECTOR && !adds;
    if (is_sure && is_full && is_streamed(e, n)) {
        emit_line(e, "STREAM(%s, %s, %s, ARG(i64, %zu));", type, first, vector_operand(e, n->args[2]),
                  offsetof(launch_grid, total));
        e->streams = true;
        return;
    }
    if (!is_sure) emit_open(e, "if (%s && %s)", adds ? unshared_flag(e, n) : "1", near);
    emit_line(e, "STORE(%s, %zu, %s, %s%s%s, mask%d, bits%d);", type, size, first, adds ? loaded : "",
              adds ? " + " : "", vector_operand(e, n->args[2]), e->mask, e->mask);
    if (is_sure) return;
    emit_else(e);
    emit_per_lane(e, item, 1);
    emit_close(e);
}

static void emit_local(emitter *e, const ir_node *n) {
    const char *type = type_name(n->type);
    if (n->op == IR_LOCAL) {
        emit_line(e, "v%s v%d[%" PRIu64 "];", type, n->id, n->imm);
        return;
    }
    const char *slot = expand(e, "%0[%1]", n, scalar_operand);
    if (n->op == IR_LOCAL_GET)
        emit_line(e, "v%s v%d = %s;", type, n->id, slot);
    else
        emit_line(e, "%s = BLEND(%s, mask%d, %s, %s);", slot, type, e->mask, vector_operand(e, n->args[2]),
                  slot);
}

static bool may_be_row(const emitter *e, const ir_node *n, lane_form form) {
    bool is_plain = n->op == IR_LOAD || n->op == IR_STORE || (n->op == IR_ATOMIC_ADD && !e->uses[n->id]);
    return is_plain && scalar_bytes(n->type) == 4 && (form == FORM_GATHER || form == FORM_PER_LANE) &&
           !e->parts && !ir_is_in_object(n);
}

// ---- Control flow

static void emit_if(emitter *e, const ir_node *n) {
    const ir_node *condition = n->args[0];
    bool diverges = is_varying(e, condition);
    int outer = e->mask;
    for (int i = 0; i < 2 && (!i || n->blocks[1]->nodes.count || n->results.count); i++) {
        if (diverges) {
            e->mask = ++e->mask_count;
            emit_line(e, "vb8 mask%d = mask%d & %sv%d;", e->mask, outer, i ? "~" : "", condition->id);
            emit_line(e, "u32 bits%d = BITS(mask%d);", e->mask, e->mask);
            emit_open(e, "if (bits%d)", e->mask);
        } else {
            emit_open(e, i ? "else" : "if (%s)", scalar_operand(e, condition));
        }
        emit_lanes_block(e, n->blocks[i]);
        FOR_EACH(item, n->results) {
            const ir_node *result = *item;
            const char *yielded = operand_like(e, n->blocks[i]->yields.items[result->imm], result);
            if (diverges && i)
                emit_line(e, "v%d = BLEND(%s, v%d, v%d, %s);", result->id, type_name(result->type),
                          condition->id, result->id, yielded);
            else
                emit_line(e, "v%d = %s;", result->id, yielded);
        }
        emit_close(e);
    }
    e->mask = outer;
}

// A lane that has left keeps its results, while its carried values run on unseen.
static void emit_loop(emitter *e, const ir_node *n) {
    const ir_block *body = n->blocks[0];
    const ir_node *condition = ir_loop_condition(body);
    bool diverges = is_varying(e, condition);
    int outer = e->mask;
    FOR_EACH(param, body->params)
        emit_line(e, "%s next%d = %s;", type_of(e, *param), (*param)->id,
                  operand_like(e, n->args[(*param)->imm], *param));
    if (diverges) {
        e->mask = ++e->mask_count;
        emit_line(e, "vb8 mask%d = mask%d;", e->mask, outer);
        emit_line(e, "u32 bits%d = bits%d;", e->mask, outer);
    }
    emit_open(e, "for (;;)");
    FOR_EACH(param, body->params)
        emit_line(e, "%s v%d = next%d;", type_of(e, *param), (*param)->id, (*param)->id);
    emit_lanes_block(e, body);
    FOR_EACH(param, body->params) {
        const ir_node *next = body->yields.items[(*param)->imm], *result = n->results.items[(*param)->imm];
        emit_line(e, "next%d = %s;", (*param)->id, operand_like(e, next, *param));
        if (!e->uses[result->id]) continue;
        if (diverges)
            emit_line(e, "v%d = BLEND(%s, mask%d, %s, v%d);", result->id, type_name(result->type), e->mask,
                      vector_operand(e, next), result->id);
        else
            emit_line(e, "v%d = %s;", result->id, operand_like(e, next, result));
    }
    if (diverges) {
        emit_line(e, "mask%d &= v%d;", e->mask, condition->id);
        emit_line(e, "if (!(bits%d = BITS(mask%d))) break;", e->mask, e->mask);
    } else {
        emit_line(e, "if (!%s) break;", scalar_operand(e, condition));
    }
    emit_close(e);
    e->mask = outer;
}

// Neighbouring threads mostly walk the same part of the array. So one counter passes over the ranges of all
// lanes, and what it loads is loaded once. Each lane still makes its own trips, in their order.
static void emit_paced_loop(emitter *e, const ir_node *n, const ir_node *pace) {
    const ir_block *body = n->blocks[0];
    int outer = e->mask, mask = e->mask = ++e->mask_count, counter = pace->id;
    FOR_EACH(result, n->results)
        emit_line(e, "v%d = %s;", (*result)->id, vector_operand(e, n->args[(*result)->imm]));
    emit_line(e, "vi32 first%d = %s;", counter, vector_operand(e, n->args[pace->imm]));
    emit_open(e, "for (vb8 waiting%d = mask%d; BITS(waiting%d);)", mask, outer, mask);
    emit_line(e, "i32 v%d = least_lane(first%d, waiting%d);", counter, counter, mask);
    emit_line(e, "vb8 mask%d = waiting%d & (first%d == v%d);", mask, mask, counter, counter);
    emit_open(e, "for (u32 bits%d; (bits%d = BITS(mask%d));)", mask, mask, mask);
    FOR_EACH(param, body->params) {
        if (*param != pace)
            emit_line(e, "%s v%d = v%d;", type_of(e, *param), (*param)->id,
                      n->results.items[(*param)->imm]->id);
    }
    emit_lanes_block(e, body);
    FOR_EACH(param, body->params) {
        const ir_node *result = n->results.items[(*param)->imm];
        if (*param != pace || e->uses[result->id])
            emit_line(e, "v%d = BLEND(%s, mask%d, %s, v%d);", result->id, type_name(result->type), mask,
                      vector_operand(e, body->yields.items[result->imm]), result->id);
    }
    emit_line(e, "mask%d = (mask%d & %s) | (waiting%d & (first%d == v%d + 1));", mask, mask,
              vector_operand(e, ir_loop_condition(body)), mask, counter, counter);
    emit_line(e, "v%d++;", counter);
    emit_close(e);
    emit_line(e, "waiting%d &= first%d > v%d;", mask, counter, counter);
    emit_close(e);
    e->mask = outer;
}

static void emit_control(emitter *e, const ir_node *n) {
    FOR_EACH(result, n->results) emit_line(e, "%s v%d = {0};", type_of(e, *result), (*result)->id);
    if (n->op == IR_IF) emit_if(e, n);
    const ir_node *pace = n->op == IR_LOOP ? ir_loop_pace(n) : NULL;
    if (pace) emit_paced_loop(e, n, pace);
    if (n->op == IR_LOOP && !pace) emit_loop(e, n);
    if (n->op != IR_CALL) return;
    text list = {.arena = e->arena};
    for (int i = 0; i < n->arg_count; i++) text_printf(&list, ", %s", vector_operand(e, n->args[i]));
    FOR_EACH(result, n->results) text_printf(&list, ", &v%d", (*result)->id);
    emit_line(e, "function%d(mask%d, bits%d%s);", n->callee->id, e->mask, e->mask, list.chars);
}

void emit_lanes_nodes(emitter *e, ir_node *const *nodes, int node_count) {
    for (int i = 0; i < node_count; i++) {
        ir_node *const *item = &nodes[i];
        const ir_node *n = *item;
        int called = emit_part_call(e, n);
        if (called) i += called - 1;
        if (called || in_prologue(e, n) || emit_shared_local(e, n)) continue;
        lane_form form = form_of(e, n);
        int taken = may_be_row(e, n, form) ? emit_rows(e, item, node_count - i) : 0;
        if (taken) {
            i += taken - 1;
        } else if (form == FORM_PER_LANE) {
            int count = per_lane_run(e, item, node_count - i);
            emit_per_lane(e, item, count);
            i += count - 1;
        } else if (form == FORM_SCALAR) {
            emit_scalar_node(e, n);
        } else if (ir_is_access(n)) {
            emit_access(e, item, form);
        } else if (ir_class_of(n) == CLASS_PRIVATE) {
            emit_local(e, n);
        } else if (ir_class_of(n) == CLASS_CONTROL) {
            emit_control(e, n);
        } else {
            emit_line(e, "%s v%d = %s;", type_of(e, n), n->id,
                      expand(e, template_of(e, n), n, vector_operand));
        }
    }
}

void emit_lanes_function(emitter *e, const ir_function *function) {
    const ir_block *body = function->body;
    lanes_enter_function(e, function);
    text list = {.arena = e->arena};
    FOR_EACH(param, body->params) text_printf(&list, ", v%s v%d", type_name((*param)->type), (*param)->id);
    for (int i = 0; i < body->yields.count; i++)
        text_printf(&list, ", v%s *out%d", type_name(body->yields.items[i]->type), i);
    emit_open(e, "FUNCTION void function%d(vb8 mask0, u32 bits0%s)", function->id, list.chars);
    emit_lanes_block(e, body);
    for (int i = 0; i < body->yields.count; i++)
        emit_line(e, "*out%d = %s;", i, vector_operand(e, body->yields.items[i]));
    emit_close(e);
}
