// The choice of an emitter, and the lines that it writes.
#include "compiler/emit/emitter.h"

void emit_kernel(text *out, const ir_program *program, kernel_facts *facts, const emit_options *options) {
    emitter e = {.arena = out->arena, .out = out, .program = program, .facts = facts, .options = *options};
    switch (options->target->kind) {
    case TARGET_CPU: emit_cpu(e); break;
    case TARGET_CUDA: emit_cuda(e); break;
    }
}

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
}
