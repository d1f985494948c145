// The C translation unit of a CPU kernel.
#include "compiler/emit/cpu/cpu.h"

// In a kernel with tiles, vectors lie along rows of elements, unless each lane has a world.
static int vector_lanes(const emitter *e) {
    return e->program->block_dim && !cpu_of(e)->across_worlds ? cpu_of(e)->tile_rows.lane_count
                                                              : lanes_of(e)->count;
}

// Scalar code calls the vector function too, so that a result does not depend on the form of the kernel.
static void define_math(emitter *e, const ir_node *n) {
    const char *name = expand(e, "%n%f", n, NULL), *type = type_name(n->type);
    if (!e->options.target->has_vector_math || !e->options.target->has_vector_math(name)) {
        emit_line(e, "#define math_%s __builtin_%s", name, name);
        return;
    }
    int width = n->type == WEFT_FLOAT32 ? 8 : 4;
    const char *symbol = arena_format(e->arena, "_ZGVdN%d%s_%s", width, n->arg_count == 2 ? "vv" : "v", name);
    emit_line(e, "VECTOR_MATH%d(%s, %s, %s)", n->arg_count, name, type, symbol);
    if (vector_lanes(e) > 1 && vector_lanes(e) <= width)
        emit_line(e, "LANES_MATH%d(%s, %s, %s)", n->arg_count, name, type, symbol);
}

// Only what the kernel uses is defined, since every definition costs build time.
static void define_helpers(emitter *e) {
    bool defined[IR_OP_COUNT][WEFT_SCALAR_COUNT] = {0};
    FOR_EACH(function, e->program->functions) {
        ir_list nodes = ir_flatten(e->arena, *function);
        FOR_EACH(node, nodes) {
            ir_op op = (*node)->op == IR_SUM ? IR_ATOMIC_ADD : (*node)->op;
            if (defined[op][(*node)->type]) continue;
            defined[op][(*node)->type] = true;
            if (ir_ops[op].class == CLASS_MATH) define_math(e, *node);
            if (ir_ops[op].class == CLASS_ATOMIC)
                emit_line(e, "DEFINE_ATOMIC(%s, %s, %s)", ir_ops[op].name, type_name((*node)->type),
                          scalar_is_half((*node)->type) ? expand(e, "from_%t, to_%t", *node, NULL) : ",");
        }
    }
}

// The range is walked row by row, so that the inner loop is along the last dimension.
static void emit_row_loops(emitter *e) {
    int last = e->program->tid_rank - 1;
    const char *count = e->options.general ? "u32" : "i32"; // an extent may be 2^31
    emit_line(e, "i64 rest = begin;");
    for (int d = last; d > 0; d--) {
        emit_line(e, "%s extent%d = ARG(i32, %zu);", count, d, GRID_FIELD(extent, d));
        emit_line(e, "i32 tid%d = rest %% extent%d;", d, d);
        emit_line(e, "rest /= extent%d;", d);
    }
    emit_line(e, "i32 tid0 = rest;");
    emit_open(e, "while (begin < end)");
    emit_line(e, "i64 stop = tid%d + (end - begin);", last);
    if (last) emit_line(e, "if (stop > extent%d) stop = extent%d;", last, last);
    emit_line(e, "begin += stop - tid%d;", last);
    emit_open(e, "for (; tid%d < (%s)stop; tid%d += %s)", last, count, last,
              lanes_of(e)->count > 1 ? "LANES" : "1");
    if (cpu_of(e)->turns) {
        emit_turns(e);
    } else if (lanes_of(e)->count > 1) {
        if (e->facts->records_sums)
            emit_vector_record(e);
        else
            emit_interior(e, arena_format(e->arena, "tid%d", last));
        emit_line(e, "vb8 mask0 = LANE_NUMBERS < SPLAT(i32, (i32)stop - tid%d);", last);
        emit_line(e, "u32 bits0 = BITS(mask0);");
        emit_lanes_block(e, e->program->main->body);
    } else {
        emit_scalar_block(e, e->program->main->body);
    }
    emit_close(e);
    for (int d = last; d > 0; d--) emit_line(e, "if (tid%d >= extent%d) tid%d = 0, tid%d++;", d, d, d, d - 1);
    emit_close(e);
}

static void emit_entry(emitter *e) {
    emit_open(e, "void " KERNEL_ENTRY "(const char *__restrict arguments, i64 begin, i64 end, char *tiles)");
    if (!cpu_of(e)->turns) emit_prologue(e);
    if (e->facts->records_sums) emit_records_opening(e);
    (cpu_of(e)->across_worlds ? emit_world_loops : emit_row_loops)(e);
    if (cpu_of(e)->streams) emit_line(e, "__builtin_ia32_sfence();");
    emit_epilogue(e);
    emit_close(e);
}

// ---- Hooks

static bool emit_node(emitter *e, const ir_node *n) {
    if (n->op == IR_EACH)
        emit_tile_row(e, n);
    else if (n->op == IR_PRODUCT)
        emit_cpu_product(e, n);
    else if (n->op == IR_BARRIER)
        emit_turn_end(e, n);
    else if (cpu_of(e)->turns && (n->op == IR_STACK || n->op == IR_LOCAL))
        emit_lane_memory(e, n);
    else
        return emit_recorded_sum(e, n);
    return true;
}

// The CPU puts what its threads print in this order.
static const char *item_number(const emitter *e) {
    const char *number = "";
    for (int d = 0; d < e->program->tid_rank; d++) {
        bool has_lanes = lanes_of(e)->per_lane && d == (int)e->facts->lane_dimension;
        const char *index = arena_format(e->arena, has_lanes ? "(i64)tid%d + lane" : "(i64)tid%d", d);
        number = d ? arena_format(e->arena, "(%s) * ARG(u32, %zu) + %s", number, GRID_FIELD(extent, d), index)
                   : index;
    }
    return number;
}

static const char *print_opening(const emitter *e) {
    return arena_format(e->arena, "PRINT(%zu)(%s, ", offsetof(launch_grid, print), item_number(e));
}

static const char *variable_in_lane(const emitter *e, const ir_node *n) {
    if (!lanes_of(e)->per_lane || n->op == IR_LOCAL) return NULL;
    variation v = variation_of(e, n);
    if (v.varying)
        return arena_format(e->arena, n->type == WEFT_BOOL ? "(l%d[lane] != 0)" : "l%d[lane]", n->id);
    return v.lane_step ? arena_format(e->arena, "(v%d + lane * %d)", n->id, v.lane_step) : NULL;
}

static const char *address_in_lane(const emitter *e, const ir_node *n) {
    if (!is_in_world_tile(e, n)) return NULL;
    return arena_format(e->arena, "((%s *)(tiles + (i64)%s * LANES) + lane)", type_name(n->type),
                        tile_offset(e, n, scalar_operand(e, ir_offset(n))));
}

static bool is_vector(const emitter *e, const ir_node *n) {
    return lanes_of(e)->count > 1 && (n->op == IR_SUM || is_varying(e, n));
}

static const char *masks_of_part(const emitter *e, bool as_parameters) {
    const lane_state *lanes = lanes_of(e);
    if (lanes->count == 1) return "";
    if (as_parameters) return ", vb8 mask0, u32 bits0";
    return arena_format(e->arena, ", mask%d, bits%d", lanes->mask, lanes->mask);
}

// ---- The unit

static bool converts_halves(const emitter *e) {
    ir_list nodes = ir_flatten_program(e->arena, e->program);
    FOR_EACH(n, nodes) {
        if ((*n)->op == IR_CAST && ir_touches_half(*n)) return true;
    }
    return false;
}

static void emit_preludes(emitter *e) {
    emit_natives(e);
    // The source is C, but what comes before this line can also be built alone, as C++.
    if (e->program->uses[IR_NATIVE]) emit_line(e, "%s", END_OF_SNIPPETS);
    emit_line(e, "#define LANES %d", vector_lanes(e));
    // One source serves all processors, so that a bundle's code can be built for any.
    if (cpu_of(e)->widens)
        emit_line(e, WIDE_LANES_BEGIN "\n#undef LANES\n#define LANES %d\n#endif", 2 * vector_lanes(e));
    emit_line(e, "#define HELPER %s", cpu_of(e)->inlines_helpers ? "INLINE" : "FUNCTION");
    text_put(e->out, embedded_text("prelude_types.h"));
    text_put(e->out, embedded_text("prelude_cpu.h"));
    text_put(e->out, embedded_text("prelude_half.h"));
    if (vector_lanes(e) > 1) {
        text_put(e->out, embedded_text("prelude_lanes.h"));
        text_put(e->out, embedded_text(e->options.target->has_neon ? "prelude_neon.h" : "prelude_x86.h"));
        if (converts_halves(e)) text_put(e->out, embedded_text("prelude_half_lanes.h"));
    }
    if (e->program->uses[IR_PRODUCT])
        text_put(e->out,
                 embedded_text(cpu_of(e)->across_worlds ? "prelude_world_product.h" : "prelude_product.h"));
    if (e->facts->records_sums) text_put(e->out, embedded_text("prelude_records.h"));
    define_helpers(e);

    const row_helpers *helpers = &cpu_of(e)->helpers;
    if (helpers->has_rows) text_put(e->out, embedded_text("prelude_rows.h"));
    if (helpers->has_even_rows) text_put(e->out, embedded_text("prelude_even_rows.h"));
    text_put(e->out, text_chars(&helpers->definitions));
}

static void emit_functions(emitter *e) {
    const ir_program *program = e->program;
    bool has_lanes = lanes_of(e)->count > 1;
    if (e->facts->records_sums) emit_apply_function(e);
    FOR_EACH(function, program->functions) {
        if (*function == program->main) continue;
        if (has_lanes && !(*function)->is_rare)
            emit_lanes_function(e, *function);
        else
            emit_scalar_function(e, *function);
    }
    emit_exports(e);
    emit_parts(e, program->main, has_lanes ? emit_lanes_nodes : emit_scalar_nodes);
    if (program->block_dim > 1) emit_turn_function(e);
    emit_entry(e);
}

void emit_cpu(emitter common) {
    static const emitter_hooks hooks = {.emit_node = emit_node,
                                        .print_opening = print_opening,
                                        .variable = variable_in_lane,
                                        .address = address_in_lane,
                                        .is_vector = is_vector,
                                        .part_context = masks_of_part};
    cpu_emitter cpu = {common, .helpers.definitions.arena = common.arena};
    emitter *e = &cpu.common;
    e->hooks = &hooks;
    choose_lanes(e);
    e->facts->lane_count = cpu.lanes.count > 1 ? (uint32_t)cpu.lanes.count << cpu.widens : 1;
    e->facts->lane_dimension = cpu.across_worlds ? 0 : (uint32_t)e->program->tid_rank - 1;
    if (cpu.across_worlds) e->facts->tile_bytes *= e->facts->lane_count;

    // The code is made first, since it shows which preludes are needed.
    text code = {.arena = e->arena};
    e->out = &code;
    emit_functions(e);
    e->out = common.out;
    emit_preludes(e);
    text_add(e->out, code.chars, code.length);
}
