// Vector code for the CPU: one thread index in each lane, along the last dimension of the launch or, as
// worlds.c describes, the first.
//
// A value that is uniform or affine stays a scalar, that of lane 0. A varying bool is a mask of 32-bit lanes.
// Code runs only while some lane is active, so a uniform load is as safe as in scalar code. Inactive lanes
// hold garbage, which never reaches memory. What has no vector form is done one lane at a time.
#include "compiler/emit/cpu/cpu.h"
#include "compiler/emit/groups.h"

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

static const char *expression_in_lane(const emitter *e, const ir_node *n) {
    bool is_in_vector_local = ir_class_of(n) == CLASS_PRIVATE && is_varying(e, n->args[0]);
    if (!is_in_vector_local) return scalar_expression(e, n);
    if (n->op == IR_LOCAL_GET) return expand(e, "%0[%1][lane]", n, scalar_operand);
    return expand(e, n->type == WEFT_BOOL ? "%0[%1][lane] = -(i32)%2" : "%0[%1][lane] = %2", n,
                  scalar_operand);
}

// Indexing a vector by a variable puts it in memory, so that is done to copies.
void emit_per_lane(emitter *e, ir_node *const *nodes, int count) {
    lane_state *lanes = lanes_of(e);
    const ir_node *last = nodes[count - 1];
    bool has_value = ir_has_value(last) && e->uses[last->id];
    // With no loop, the processor has the writes of all lanes under way at once.
    bool unrolls = has_all_lanes(e) && (last->op == IR_STORE || e->is_unshared);
    if (has_value) emit_line(e, "%s v%d;", type_of(e, last), last->id);
    emit_open(e, "/* per lane */");
    if (has_value) emit_line(e, "%s result = {0};", type_of(e, last));
    for (int k = 0; k < count; k++) {
        for (int i = 0; i < nodes[k]->arg_count; i++) {
            const ir_node *x = nodes[k]->args[i];
            if (!is_varying(e, x) || x->op == IR_LOCAL || is_copied_earlier(nodes, k, i)) continue;
            emit_line(e, "%s l%d = v%d;", type_of(e, x), x->id, x->id);
            if (unrolls && scalar_is_float(x->type)) emit_line(e, "KEEP_IN_MEMORY(l%d);", x->id);
        }
    }
    emit_open(e, unrolls ? "FOR_ALL_LANES" : "FOR_LANES(bits%d)", lanes->mask);
    lanes->per_lane = true;
    for (int k = 0; k < count - has_value; k++) emit_line(e, "%s;", expression_in_lane(e, nodes[k]));
    if (has_value)
        emit_line(e, last->type == WEFT_BOOL ? "result[lane] = -(i32)(b8)(%s);" : "result[lane] = %s;",
                  expression_in_lane(e, last));
    lanes->per_lane = false;
    emit_close(e);
    if (has_value) emit_line(e, "v%d = result;", last->id);
    emit_close(e);
}

// Writes to the components of one element share a loop.
static int per_lane_count(const emitter *e, ir_node *const *nodes, int most) {
    int count = 1;
    while (count < min_i64(most, LARGEST_GROUP) && ir_is_write(nodes[0]) && !e->uses[nodes[count - 1]->id] &&
           nodes[count]->op == nodes[0]->op && ir_address(nodes[count]) == ir_address(nodes[0]) &&
           ir_offset(nodes[count]) == ir_offset(nodes[0]) && form_of(e, nodes[count]) == FORM_PER_LANE) {
        count++;
    }
    return count;
}

static bool may_be_row(const emitter *e, const ir_node *n, lane_form form) {
    if (form != FORM_SCATTERED && form != FORM_PER_LANE) return false;
    bool is_plain = n->op == IR_LOAD || n->op == IR_STORE || (n->op == IR_ATOMIC_ADD && !e->uses[n->id]);
    bool has_size =
        scalar_bytes(n->type) == 4 || (n->op == IR_LOAD && scalar_bytes(n->type) < 4 && n->type != WEFT_BOOL);
    return is_plain && has_size && !ir_is_in_object(n) && !is_in_world_tile(e, n);
}

// ---- Control flow

static void emit_if(emitter *e, const ir_node *n) {
    lane_state *lanes = lanes_of(e);
    const ir_node *condition = ir_condition(n);
    bool diverges = is_varying(e, condition);
    int outer = lanes->mask;
    // If the branch is seldom taken, the values of an empty `else` come first, and only the branch pays for
    // blends.
    bool is_seldom = ir_is_seldom_run(n->then_block);
    bool has_else = n->else_block->nodes.count || (n->results.count && !(diverges && is_seldom));
    if (!has_else) {
        for (int i = 0; i < n->results.count; i++)
            emit_line(e, "v%d = %s;", n->results.items[i]->id,
                      vector_operand(e, n->else_block->yields.items[i]));
    }
    for (int i = 0; i < 1 + has_else; i++) {
        if (diverges) {
            lanes->mask = ++lanes->mask_count;
            emit_line(e, "vb8 mask%d = mask%d & %sv%d;", lanes->mask, outer, i ? "~" : "", condition->id);
            emit_line(e, "u32 bits%d = BITS(mask%d);", lanes->mask, lanes->mask);
            emit_open(e, is_seldom && !i ? "if (__builtin_expect(bits%d, 0))" : "if (bits%d)", lanes->mask);
        } else {
            emit_open(e, i ? "else" : "if (%s)", scalar_operand(e, condition));
        }
        emit_lanes_block(e, n->blocks[i]);
        FOR_EACH(item, n->results) {
            const ir_node *result = *item;
            const char *yielded = operand_like(e, ir_yielded(n->blocks[i], result), result);
            if (diverges && i)
                emit_line(e, "v%d = BLEND(%s, v%d, v%d, %s);", result->id, type_name(result->type),
                          condition->id, result->id, yielded);
            else if (!has_else)
                emit_line(e, "v%d = BLEND(%s, v%d, %s, v%d);", result->id, type_name(result->type),
                          condition->id, yielded, result->id);
            else
                emit_line(e, "v%d = %s;", result->id, yielded);
        }
        emit_close(e);
    }
    lanes->mask = outer;
}

// A lane that has left keeps its results, while its carried values run on unseen.
static void emit_loop(emitter *e, const ir_node *n) {
    lane_state *lanes = lanes_of(e);
    const ir_block *body = n->body;
    const ir_node *condition = ir_loop_condition(body);
    bool diverges = is_varying(e, condition);
    int outer = lanes->mask;
    FOR_EACH(param, body->params)
        emit_line(e, "%s next%d = %s;", type_of(e, *param), (*param)->id,
                  operand_like(e, ir_passed(n, *param), *param));
    if (diverges) {
        lanes->mask = ++lanes->mask_count;
        emit_line(e, "vb8 mask%d = mask%d;", lanes->mask, outer);
        emit_line(e, "u32 bits%d = bits%d;", lanes->mask, outer);
    }
    emit_open(e, "for (;;)");
    FOR_EACH(param, body->params)
        emit_line(e, "%s v%d = next%d;", type_of(e, *param), (*param)->id, (*param)->id);
    emit_lanes_block(e, body);
    FOR_EACH(param, body->params) {
        const ir_node *next = ir_yielded(body, *param), *result = n->results.items[(*param)->position];
        emit_line(e, "next%d = %s;", (*param)->id, operand_like(e, next, *param));
        if (!e->uses[result->id]) continue;
        if (diverges)
            emit_line(e, "v%d = BLEND(%s, mask%d, %s, v%d);", result->id, type_name(result->type),
                      lanes->mask, vector_operand(e, next), result->id);
        else
            emit_line(e, "v%d = %s;", result->id, operand_like(e, next, result));
    }
    if (diverges) {
        emit_line(e, "mask%d &= v%d;", lanes->mask, condition->id);
        emit_line(e, "if (!(bits%d = BITS(mask%d))) break;", lanes->mask, lanes->mask);
    } else {
        emit_line(e, "if (!%s) break;", scalar_operand(e, condition));
    }
    emit_close(e);
    lanes->mask = outer;
}

// Neighbouring threads mostly walk the same part of the array. So one counter passes over the ranges of all
// lanes, and what it loads is loaded once. Each lane still makes its own trips, in their order.
static void emit_shared_loop(emitter *e, const ir_node *n, const ir_node *counter) {
    lane_state *lanes = lanes_of(e);
    const ir_block *body = n->body;
    int outer = lanes->mask, mask = lanes->mask = ++lanes->mask_count, id = counter->id;
    FOR_EACH(result, n->results)
        emit_line(e, "v%d = %s;", (*result)->id, vector_operand(e, ir_passed(n, *result)));
    emit_line(e, "vi32 first%d = %s;", id, vector_operand(e, ir_passed(n, counter)));
    emit_open(e, "for (vb8 waiting%d = mask%d; BITS(waiting%d);)", mask, outer, mask);
    emit_line(e, "i32 v%d = least_lane(first%d, waiting%d);", id, id, mask);
    emit_line(e, "vb8 mask%d = waiting%d & (first%d == v%d);", mask, mask, id, id);
    emit_open(e, "for (u32 bits%d; (bits%d = BITS(mask%d));)", mask, mask, mask);
    FOR_EACH(param, body->params) {
        if (*param != counter)
            emit_line(e, "%s v%d = v%d;", type_of(e, *param), (*param)->id,
                      n->results.items[(*param)->position]->id);
    }
    emit_lanes_block(e, body);
    FOR_EACH(param, body->params) {
        const ir_node *result = n->results.items[(*param)->position];
        if (*param != counter || e->uses[result->id])
            emit_line(e, "v%d = BLEND(%s, mask%d, %s, v%d);", result->id, type_name(result->type), mask,
                      vector_operand(e, ir_yielded(body, result)), result->id);
    }
    emit_line(e, "mask%d = (mask%d & %s) | (waiting%d & (first%d == v%d + 1));", mask, mask,
              vector_operand(e, ir_loop_condition(body)), mask, id, id);
    emit_line(e, "v%d++;", id);
    emit_close(e);
    emit_line(e, "waiting%d &= first%d > v%d;", mask, id, id);
    emit_close(e);
    lanes->mask = outer;
}

static void emit_call(emitter *e, const ir_node *n) {
    text list = {.arena = e->arena};
    text_put(&list, context_of(e, n->callee, false));
    FOR_EACH(param, n->callee->body->params) {
        const ir_node *given = ir_passed(n, *param);
        bool is_vector = e->all_variations[ir_number(*param)].varying;
        text_printf(&list, ", %s", is_vector ? vector_operand(e, given) : scalar_operand(e, given));
    }
    FOR_EACH(result, n->results) text_printf(&list, ", &v%d", (*result)->id);
    emit_line(e, "function%d(mask%d, bits%d%s);", n->callee->id, lanes_of(e)->mask, lanes_of(e)->mask,
              list.chars);
}

static void emit_rare_call(emitter *e, const ir_node *n) {
    emit_open(e, "/* per lane */");
    text list = {.arena = e->arena};
    for (int i = 0; i < n->arg_count; i++) {
        const char *type = type_name(n->args[i]->type);
        emit_line(e, "v%s in%d = %s;", type, i, vector_operand(e, n->args[i]));
        text_printf(&list, ", in%d[lane]", i);
    }
    FOR_EACH(item, n->results) {
        emit_line(e, "%s results%d[LANES] = {0};", type_name((*item)->type), (*item)->id);
        text_printf(&list, ", results%d + lane", (*item)->id);
    }
    emit_line(e, "FOR_LANES(bits%d) function%d(%s);", lanes_of(e)->mask, n->callee->id,
              text_after_comma(&list));
    FOR_EACH(item, n->results) {
        int id = (*item)->id;
        if (scalar_bytes((*item)->type) >= 4)
            emit_line(e, "v%d = LOAD_ALL(%s, results%d);", id, type_name((*item)->type), id);
        else
            emit_line(e, "FOR_ALL_LANES v%d[lane] = %sresults%d[lane];", id,
                      (*item)->type == WEFT_BOOL ? "-" : "", id);
    }
    emit_close(e);
}

static void emit_control(emitter *e, const ir_node *n) {
    FOR_EACH(result, n->results) emit_line(e, "%s v%d = {0};", type_of(e, *result), (*result)->id);
    if (n->op == IR_IF) emit_if(e, n);
    if (n->op == IR_EACH) emit_world_row(e, n);
    const ir_node *counter = shared_counter(n);
    if (counter) emit_shared_loop(e, n, counter);
    if (n->op == IR_LOOP && !counter) emit_loop(e, n);
    if (n->op == IR_CALL) (n->callee->is_rare ? emit_rare_call : emit_call)(e, n);
}

void emit_lanes_nodes(emitter *e, ir_node *const *nodes, int node_count) {
    for (int i = 0; i < node_count; i++) {
        ir_node *const *item = &nodes[i];
        const ir_node *n = *item;
        int called = emit_part_call(e, n);
        if (called) i += called - 1;
        if (called || in_prologue(e, n) || emit_shared_local(e, n) || emit_affine_node(e, n) ||
            emit_staged_access(e, n) || emit_recorded_sum(e, n))
            continue;
        lane_form form = form_of(e, n);
        int taken = may_be_row(e, n, form) ? emit_rows(e, item, node_count - i) : 0;
        if (taken) {
            i += taken - 1;
        } else if (form == FORM_PER_LANE) {
            int count = per_lane_count(e, item, node_count - i);
            emit_per_lane(e, item, count);
            i += count - 1;
        } else if (form == FORM_SCALAR) {
            emit_scalar_node(e, n);
        } else if (ir_is_access(n)) {
            emit_vector_access(e, item, form);
        } else if (n->op == IR_PRODUCT) {
            emit_world_product(e, n);
        } else if (ir_class_of(n) == CLASS_PRIVATE) {
            emit_vector_local(e, n);
        } else if (ir_class_of(n) == CLASS_CONTROL) {
            emit_control(e, n);
        } else {
            emit_line(e, "%s v%d = %s;", type_of(e, n), n->id,
                      expand(e, vector_template(e, n), n, vector_operand));
        }
    }
}

void emit_lanes_function(emitter *e, const ir_function *function) {
    const ir_block *body = function->body;
    emit_parts(e, function, emit_lanes_nodes);
    text list = {.arena = e->arena};
    text_put(&list, context_of(e, function, true));
    FOR_EACH(param, body->params) text_printf(&list, ", %s v%d", type_of(e, *param), (*param)->id);
    for (int i = 0; i < body->yields.count; i++)
        text_printf(&list, ", v%s *out%d", type_name(body->yields.items[i]->type), i);
    emit_open(e, "FUNCTION void function%d(vb8 mask0, u32 bits0%s)", function->id, list.chars);
    emit_frame(e);
    emit_lanes_block(e, body);
    for (int i = 0; i < body->yields.count; i++)
        emit_line(e, "*out%d = %s;", i, vector_operand(e, body->yields.items[i]));
    emit_close(e);
}
