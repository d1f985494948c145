// The CUDA translation unit of a kernel: a grid-stride loop over a flat index.
#include "compiler/emit/emitter.h"

#define GRID_FIELD(field, index) (offsetof(launch_grid, field) + 4 * (size_t)(index))

// The fast variant divides by multiplying.
static void emit_thread_index(emitter *e) {
    if (e->general)
        emit_line(e, "index_t rest = item / ARG(u64, %zu), outer;", offsetof(launch_grid, repeat));
    else
        emit_line(e, "index_t rest = item, outer;");
    for (int d = e->program->tid_rank - 1; d > 0; d--) {
        if (e->general)
            emit_line(e, "outer = rest / ARG(u32, %zu);", GRID_FIELD(extent, d));
        else
            emit_line(e, "outer = (u64)rest * ARG(u32, %zu) >> ARG(u32, %zu);", GRID_FIELD(multiplier, d),
                      GRID_FIELD(shift, d));
        emit_line(e, "i32 tid%d = rest - outer * ARG(u32, %zu);", d, GRID_FIELD(extent, d));
        emit_line(e, "rest = outer;");
    }
    emit_line(e, "i32 tid0 = rest;");
}

// Inlined, the math functions would be most of what a very large kernel costs to build.
static void define_math(emitter *e) {
    bool split = is_split(e->program);
    emit_line(e, "#define MATH(name) %s", split ? "math_##name" : "name");
    for (ir_op op = 0; split && op < IR_OP_COUNT; op++) {
        for (int narrow = 0; ir_ops[op].class == CLASS_MATH && e->program->uses[op] && narrow < 2; narrow++) {
            const char *name = arena_format(e->arena, "%s%s", ir_ops[op].name, narrow ? "f" : "");
            emit_line(e, "template <typename... T> FUNCTION auto math_%s(T... x) { return %s(x...); }", name,
                      name);
        }
    }
}

void emit_cuda(text *out, const ir_program *program, kernel_facts *facts, bool general, bool fast_math) {
    emitter e = {.arena = out->arena,
                 .out = out,
                 .program = program,
                 .facts = facts,
                 .general = general,
                 .loads_constant = !general && !facts->writes_unknown,
                 .lane_count = 1};
    facts->lane_count = 1;
    emit_natives(&e);
    emit_line(&e, "#define FAST_MATH %d", fast_math);
    text_put(out, embedded_text("prelude_types.h"));
    text_put(out, embedded_text("prelude_cuda.cuh"));
    text_put(out, embedded_text("prelude_half.h"));
    define_math(&e);
    FOR_EACH(function, program->functions) {
        if (*function != program->main) emit_scalar_function(&e, *function);
    }
    emit_line(&e, "typedef %s index_t;", general ? "u64" : "u32");
    emit_line(&e, "struct argument_block { u64 words[%u]; };", program->signature->size_bytes / 8);
    emit_parts(&e);
    emit_open(&e, "extern \"C\" __global__ void " KERNEL_ENTRY
                  "(const __grid_constant__ argument_block arguments)");
    emit_prologue(&e);
    // A serial kernel gets one warp, whose other threads only take part in adding up partial sums.
    size_t total = offsetof(launch_grid, total);
    if (facts->serial)
        emit_line(&e, "index_t item = threadIdx.x ? ARG(index_t, %zu) : 0;", total);
    else
        emit_line(&e, "index_t item = (index_t)blockIdx.x * blockDim.x + threadIdx.x;");
    emit_line(&e, "#pragma unroll 1");
    emit_open(&e, "for (; item < ARG(index_t, %zu); item += %s)", total,
              facts->serial ? "1" : "(index_t)gridDim.x * blockDim.x");
    emit_thread_index(&e);
    emit_scalar_block(&e, program->main->body);
    emit_close(&e);
    emit_epilogue(&e);
    emit_close(&e);
}
