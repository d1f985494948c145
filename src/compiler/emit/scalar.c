// Scalar code, for both targets.
#include "compiler/emit/emitter.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

// ---- Text

static void put_line(emitter *e, const char *format, va_list args, const char *ending) {
    static const char spaces[] = "                                        ";
    text_add(e->out, spaces, (size_t)min_i64(2 * (int64_t)e->indent, sizeof spaces - 1));
    text_vprintf(e->out, format, args);
    text_put(e->out, ending);
}

void emit_line(emitter *e, const char *format, ...) {
    va_list args;
    va_start(args, format);
    put_line(e, format, args, "\n");
    va_end(args);
}

void emit_open(emitter *e, const char *format, ...) {
    va_list args;
    va_start(args, format);
    put_line(e, format, args, " {\n");
    va_end(args);
    e->indent++;
}

void emit_close(emitter *e) {
    e->indent--;
    emit_line(e, "}");
}

void emit_else(emitter *e) {
    e->indent--;
    emit_open(e, "} else");
}

void enter_function(emitter *e, const ir_function *function) {
    if (!e->all_variations) e->all_variations = analyze_variation(e->arena, e->program);
    e->function = function;
    e->parts = NULL;
    e->variations = e->all_variations + function->first_number;
    e->uses = ir_count_uses(e->arena, function);
    e->mask = 0;
}

// ---- Operands

const char *type_name(weft_scalar type) {
    static const char *const names[WEFT_SCALAR_COUNT] = {"b8",  "i8",  "u8",  "i16",  "u16", "i32", "u32",
                                                         "i64", "u64", "f16", "bf16", "f32", "f64"};
    return names[type];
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
    if (!isfinite(real))
        return arena_format(e->arena, "((%s)%s)", type,
                            isnan(real) ? "NOT_A_NUMBER"
                            : real < 0  ? "-INFINITE"
                                        : "INFINITE");
    int exponent;
    uint64_t digits = (uint64_t)ldexp(frexp(fabs(real), &exponent), 53);
    int zeros = digits ? __builtin_ctzll(digits) : 53;
    return arena_format(e->arena, "(%s0x%" PRIx64 "p%d%s)", signbit(real) ? "-" : "", digits >> zeros,
                        exponent - 53 + zeros, n->type == WEFT_FLOAT32 ? "f" : "");
}

const char *scalar_operand(const emitter *e, const ir_node *n) {
    if (ir_is_const(n)) return literal(e, n);
    if (n->op == IR_TILE) return arena_format(e->arena, "((u64)%s)", tile_pointer(e, n));
    variation v = e->per_lane && n->op != IR_LOCAL ? e->variations[n->id] : (variation){0};
    if (v.varying)
        return arena_format(e->arena, n->type == WEFT_BOOL ? "(l%d[lane] != 0)" : "l%d[lane]", n->id);
    return v.lane_step ? arena_format(e->arena, "(v%d + lane * %d)", n->id, v.lane_step)
                       : arena_format(e->arena, "v%d", n->id);
}

const char *expand(const emitter *e, const char *template, const ir_node *n,
                   const char *(*operand)(const emitter *, const ir_node *)) {
    text t = {.arena = e->arena};
    bool is_wide = scalar_bytes(n->type) == 8;
    for (const char *c = template; *c; c++) {
        size_t plain = strcspn(c, "%");
        text_add(&t, c, plain);
        c += plain;
        if (!*c) break;
        switch (*++c) {
        case 't': text_put(&t, type_name(n->type)); break;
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

// For integers and for floats. Integer arithmetic is unsigned, where overflow is defined.
static const char *const templates[IR_OP_COUNT][2] = {
    [IR_ADD] = {"(%t)((%u)%0 + (%u)%1)", "%0 + %1"},
    [IR_SUB] = {"(%t)((%u)%0 - (%u)%1)", "%0 - %1"},
    [IR_MUL] = {"(%t)((%u)%0 * (%u)%1)", "%0 * %1"},
    [IR_DIV] = {"(%t)(%1 == 0 ? 0 : %0 / %1)", "DIVIDE(%t, %0, %1)"},
    [IR_REM] = {"(%t)(%1 == 0 ? 0 : %0 %% %1)", "EXACT(fmod%f)(%0, %1)"},
    [IR_NEG] = {"(%t)(0 - (%u)%0)", "-%0"},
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
    [IR_CAST] = {"(%t)%0", "(%t)%0"},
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
        return "(%t)(%1 == 0 ? 0 : %1 == -1 ? (%t)(0 - (%u)%0) : %0 / %1)";
    if (n->op == IR_REM && scalar_is_signed(n->type)) return "(%t)(%1 == 0 || %1 == -1 ? 0 : %0 %% %1)";
    if (n->op == IR_CAST && ir_touches_half(n)) return scalar_is_half(n->type) ? "to_%t(%0)" : "from_%s(%0)";
    bool via_int64 = scalar_is_int(n->type) && n->type != WEFT_INT32 && n->type != WEFT_UINT64;
    if (n->op == IR_CAST && via_int64 && scalar_is_float(n->args[0]->type)) return "(%t)(i64)%0";
    if (ir_class_of(n) == CLASS_MATH) return n->arg_count == 2 ? "MATH(%n%f)(%0, %1)" : "MATH(%n%f)(%0)";
    const char *template = templates[n->op][scalar_is_float(n->type)];
    return template ? template : "EXACT(%n%f)(%0)";
}

const char *scalar_address(const emitter *e, const ir_node *n) {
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

static const char *atomic_call(const emitter *e, const ir_node *n, const char *x) {
    const char *name = ir_ops[n->op == IR_SUM ? IR_ATOMIC_ADD : n->op].name,
               *y = n->arg_count > 3 ? scalar_operand(e, n->args[3]) : "0";
    return arena_format(e->arena, "%sATOMIC(%s, %s, %s, %s, %s, %s)", scalar_is_half(n->type) ? "HALF_" : "",
                        name, type_name(n->type), unshared_flag(e, n), scalar_address(e, n), x, y);
}

// The CPU puts what its threads print in this order.
static const char *item_number(const emitter *e) {
    const char *number = "(i64)tid0";
    for (int d = 1; d < e->program->tid_rank; d++)
        number = arena_format(e->arena, "(%s * ARG(u32, %zu) + tid%d)", number, GRID_FIELD(extent, d), d);
    return e->per_lane ? arena_format(e->arena, "%s + lane", number) : number;
}

const char *sum_variable(const emitter *e, const ir_node *n) {
    return arena_format(e->arena, e->parts ? "frame->sum%d" : "sum%d", n->id);
}

// Every byte of the format is written as an escape, so none can end the string.
static const char *print_call(const emitter *e, const ir_node *n) {
    text t = {.arena = e->arena};
    if (e->target)
        text_printf(&t, "PRINT(%zu)(%s, \"", offsetof(launch_grid, print), item_number(e));
    else
        text_put(&t, "printf(\"");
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

// ---- Statements

static void assign_results(emitter *e, const ir_node *n, ir_node *const *values) {
    FOR_EACH(result, n->results)
        emit_line(e, "v%d = %s;", (*result)->id, scalar_operand(e, values[(*result)->position]));
}

// On a GPU, a branch back costs as much as several operations.
static bool is_worth_unrolling(const emitter *e, const ir_block *body) {
    enum { MOST_COST = 24 };
    int cost = 0;
    FOR_EACH(node, body->nodes)
        cost += ir_is_pure(*node) || (*node)->op == IR_LOAD ? ir_ops[(*node)->op].cost : MOST_COST;
    return !e->target && cost < MOST_COST;
}

const char *thread_indices(const emitter *e, bool as_parameters) {
    text list = {.arena = e->arena};
    for (int d = 0; d < e->program->tid_rank; d++)
        text_printf(&list, as_parameters ? ", i32 tid%d" : ", tid%d", d);
    return text_chars(&list);
}

const char *context_of(const emitter *e, const ir_function *function, bool as_parameters) {
    text list = {.arena = e->arena};
    if (function->summary.is_impure) text_put(&list, as_parameters ? ", ARGUMENTS" : ", arguments");
    if (function->summary.asks_thread) text_put(&list, thread_indices(e, as_parameters));
    return text_chars(&list);
}

void emit_failure_test(emitter *e) {
    if (e->facts->can_fail) emit_line(e, "if (*(volatile i64 *)%s) return;", failure_record(e));
}

// The branch that ends a loop's body, if it only works out `b` for the condition `a and b`. Given a way out
// for each, a GPU's compiler sees that `while k > 0 and ...` has few trips.
static const ir_node *first_of_two_tests(const ir_block *body) {
    const ir_node *condition = ir_loop_condition(body), *both[2];
    if (condition->op != IR_RESULT || !ir_split_conjunction(condition, both)) return NULL;
    const ir_node *branch = condition->owner;
    bool is_last = body->nodes.count && body->nodes.items[body->nodes.count - 1] == branch;
    if (!is_last || branch->else_block->nodes.count) return NULL;
    for (int i = 0; i < body->params.count; i++) {
        if (body->yields.items[i]->owner == branch) return NULL;
    }
    return branch;
}

static void emit_control(emitter *e, const ir_node *n) {
    FOR_EACH(result, n->results) emit_line(e, "%s v%d;", type_name((*result)->type), (*result)->id);
    if (!n->blocks[0]) {
        text list = {.arena = e->arena};
        if (n->callee) text_put(&list, context_of(e, n->callee, false));
        if (n->flags & FLAG_CALLS_BACK)
            text_put(&list, e->function == e->program->main || e->function->summary.is_impure
                                ? ", ARGUMENTS_ADDRESS"
                                : ", 0");
        for (int i = 0; i < n->arg_count; i++) text_printf(&list, ", %s", scalar_operand(e, n->args[i]));
        FOR_EACH(result, n->results) text_printf(&list, ", &v%d", (*result)->id);
        if (n->callee)
            emit_line(e, "function%d(%s);", n->callee->id, text_after_comma(&list));
        else
            emit_line(e, "weft_native_%" PRIx64 "(%s);", n->text_hash, text_after_comma(&list));
        if (n->callee && n->callee->summary.has_effects) emit_failure_test(e);
        return;
    }
    const ir_block *first = n->blocks[0];
    if (n->op == IR_LOOP) assign_results(e, n, n->args);
    if (n->op == IR_LOOP && !e->target && (n->flags & FLAG_UNROLLED))
        emit_line(e, "#pragma unroll");
    else if (n->op == IR_LOOP && is_worth_unrolling(e, first))
        emit_line(e, "#pragma unroll 4");
    else if (n->op == IR_LOOP && !e->target && e->program->block_dim)
        emit_line(e, "#pragma unroll 1"); // NVRTC would unroll all loops over a lane's tiles, for minutes
    if (n->op == IR_LOOP)
        emit_open(e, "for (;;)");
    else
        emit_open(e, ir_is_seldom_run(first) ? "if (__builtin_expect(%s, 0))" : "if (%s)",
                  scalar_operand(e, n->args[0]));
    FOR_EACH(param, first->params)
        emit_line(e, "%s v%d = v%d;", type_name((*param)->type), (*param)->id,
                  n->results.items[(*param)->position]->id);
    const ir_node *test = n->op == IR_LOOP && !e->target && !e->parts ? first_of_two_tests(first) : NULL;
    if (test) {
        emit_scalar_nodes(e, first->nodes.items, first->nodes.count - 1);
        emit_open(e, "if (!%s)", scalar_operand(e, test->args[0]));
        assign_results(e, n, first->yields.items);
        emit_line(e, "break;");
        emit_close(e);
        emit_scalar_nodes(e, first->nodes.items + first->nodes.count - 1, 1);
    } else {
        emit_scalar_block(e, first);
    }
    assign_results(e, n, first->yields.items);
    if (n->op == IR_LOOP) {
        emit_line(e, "if (!%s) break;", scalar_operand(e, ir_loop_condition(first)));
    } else if (n->blocks[1]->nodes.count || n->results.count) {
        emit_else(e);
        emit_scalar_block(e, n->blocks[1]);
        assign_results(e, n, n->blocks[1]->yields.items);
    }
    emit_close(e);
}

static void emit_failure(emitter *e, const ir_node *n) {
    const char *record = failure_record(e);
    emit_open(e, "if (CLAIM(%s, %u))", record, ir_label(n));
    for (int i = 0; i < n->arg_count; i++)
        emit_line(e, "%s[%d] = %s;", record, i + 1, scalar_operand(e, n->args[i]));
    emit_close(e);
    emit_line(e, "return;");
}

void emit_scalar_node(emitter *e, const ir_node *n) {
    if (ir_is_const(n)) return;
    if (n->op == IR_EACH)
        emit_row(e, n);
    else if (n->op == IR_SAMPLE)
        emit_sample(e, n);
    else if (ir_class_of(n) == CLASS_CONTROL)
        emit_control(e, n);
    else if (ir_class_of(n) == CLASS_BLOCK)
        emit_block_node(e, n);
    else if (e->turns && (n->op == IR_STACK || n->op == IR_LOCAL))
        emit_lane_memory(e, n);
    else if (n->op == IR_FAIL)
        emit_failure(e, n);
    else if (n->op == IR_STACK)
        emit_line(e, "u64 stack%d[%" PRIu64 "], v%d = (u64)stack%d;", n->id, n->size_bytes / 8 + 1, n->id,
                  n->id);
    else if (n->op == IR_LOCAL)
        emit_line(e, "%s v%d[%" PRIu64 "];", type_name(n->type), n->id, n->length);
    else if (ir_has_value(n))
        emit_line(e, "%s v%d = %s;", type_name(n->type), n->id, scalar_expression(e, n));
    else
        emit_line(e, "%s;", scalar_expression(e, n));
}

void emit_scalar_nodes(emitter *e, ir_node *const *nodes, int count) {
    for (int i = 0; i < count; i++) {
        int taken = emit_part_call(e, nodes[i]);
        if (!taken) taken = emit_cuda_run(e, nodes + i, count - i);
        if (taken)
            i += taken - 1;
        else if (!in_prologue(e, nodes[i]) && !emit_shared_local(e, nodes[i]))
            emit_scalar_node(e, nodes[i]);
    }
}

void emit_scalar_function(emitter *e, const ir_function *function) {
    const ir_block *body = function->body;
    emit_parts(e, function);
    text list = {.arena = e->arena};
    text_put(&list, context_of(e, function, true));
    FOR_EACH(param, body->params) text_printf(&list, ", %s v%d", type_name((*param)->type), (*param)->id);
    for (int i = 0; i < body->yields.count; i++)
        text_printf(&list, ", %s *out%d", type_name(body->yields.items[i]->type), i);
    emit_open(e, "FUNCTION void function%d(%s)", function->id, text_after_comma(&list));
    emit_frame(e);
    emit_scalar_block(e, body);
    for (int i = 0; i < body->yields.count; i++)
        emit_line(e, "*out%d = %s;", i, scalar_operand(e, body->yields.items[i]));
    emit_close(e);
}

void emit_prologue(emitter *e) {
    emit_frame(e);
    ir_list nodes = ir_flatten(e->arena, e->program->main);
    FOR_EACH(node, nodes) {
        if (in_prologue(e, *node)) emit_scalar_node(e, *node);
        if ((*node)->op != IR_SUM) continue;
        emit_line(e, "%s%s sum%d = {0};", e->lane_count > 1 ? "v" : "", type_name((*node)->type),
                  (*node)->id);
        if (e->parts) emit_line(e, "%s = sum%d;", sum_variable(e, *node), (*node)->id);
        e->facts->has_sums = true;
    }
}

// A sum of zero is not added, because its statement may never have run, and then its address need not be
// valid.
void emit_epilogue(emitter *e) {
    ir_list nodes = ir_flatten(e->arena, e->program->main);
    FOR_EACH(node, nodes) {
        const ir_node *n = *node;
        if (n->op != IR_SUM) continue;
        emit_line(e, "%s total%d = TOTAL(%s, %s);", type_name(n->type), n->id, type_name(n->type),
                  sum_variable(e, n));
        emit_line(e, "if (total%d != 0) %s;", n->id,
                  atomic_call(e, n, arena_format(e->arena, "total%d", n->id)));
    }
}
