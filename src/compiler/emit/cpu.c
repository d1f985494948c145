// The C translation unit of a CPU kernel.
#include "compiler/emit/lanes.h"

// In a kernel with tiles, vectors lie along rows of elements and not along threads.
static int vector_lanes(const emitter *e) {
    return e->program->block_dim ? e->row_lane_count : e->lane_count;
}

// Scalar code calls the vector function too, so that a result does not depend on the form of the kernel.
static void define_math(emitter *e, const ir_node *n) {
    const char *name = expand(e, "%n%f", n, NULL), *type = type_name(n->type);
    if (!e->target->has_vector_math || !e->target->has_vector_math(name)) {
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
static void emit_entry(emitter *e) {
    int last = e->program->tid_rank - 1;
    const char *count = e->general ? "u32" : "i32"; // an extent may be 2^31
    emit_open(e, "void " KERNEL_ENTRY "(const char *__restrict arguments, i64 begin, i64 end, char *tiles)");
    if (!e->turns) emit_prologue(e);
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
    emit_open(e, "for (; tid%d < (%s)stop; tid%d += %d)", last, count, last, e->lane_count);
    if (e->turns) {
        emit_turns(e);
    } else if (e->lane_count > 1) {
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
    if (e->streams) emit_line(e, "__builtin_ia32_sfence();");
    emit_epilogue(e);
    emit_close(e);
}

void emit_cpu(text *out, const ir_program *program, kernel_facts *facts, const code_target *target,
              bool general) {
    emitter e = {.arena = out->arena,
                 .out = out,
                 .row_definitions.arena = out->arena,
                 .program = program,
                 .facts = facts,
                 .target = target,
                 .general = general};
    e.lane_count = program->block_dim ? 1 : choose_lane_count(&e);
    e.row_lane_count = plan_rows(&e);
    facts->lane_count = (uint32_t)e.lane_count;
    facts->lane_dimension = (uint32_t)program->tid_rank - 1;
    emit_natives(&e);
    emit_line(&e, "#define LANES %d", vector_lanes(&e));
    text_put(out, embedded_text("prelude_types.h"));
    text_put(out, embedded_text("prelude_cpu.h"));
    text_put(out, embedded_text("prelude_half.h"));
    if (vector_lanes(&e) > 1) text_put(out, embedded_text("prelude_lanes.h"));
    if (program->uses[IR_PRODUCT]) text_put(out, embedded_text("prelude_product.h"));
    define_helpers(&e);
    text code = {.arena = e.arena};
    e.out = &code;
    FOR_EACH(function, program->functions) {
        if (*function != program->main)
            (e.lane_count > 1 && !(*function)->is_rare ? emit_lanes_function
                                                       : emit_scalar_function)(&e, *function);
    }
    emit_exports(&e);
    emit_parts(&e, program->main);
    if (program->block_dim > 1) emit_turn_function(&e);
    emit_entry(&e);
    if (e.row_definitions.length) text_put(out, embedded_text("prelude_rows.h"));
    if (e.has_even_rows) text_put(out, embedded_text("prelude_even_rows.h"));
    text_put(out, text_chars(&e.row_definitions));
    text_add(out, code.chars, code.length);
}
