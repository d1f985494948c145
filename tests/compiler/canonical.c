// Writes the nodes that are not pure in their order, each with its pure operands spelled out.
#include "ir_text.h"

#include <inttypes.h>

typedef struct writer {
    text out;
    int *labels; // by number, in the order in which they are written
    int label_count;
} writer;

static void write_value(writer *w, const ir_node *n) {
    if (!ir_is_pure(n)) {
        int *label = &w->labels[ir_number(n)];
        if (!*label) *label = ++w->label_count;
        text_printf(&w->out, " %%%d", *label);
        return;
    }
    text_printf(&w->out, " (%s %s %" PRId64, ir_ops[n->op].name, scalar_name(n->type), (int64_t)n->immediate);
    for (int i = 0; i < n->arg_count; i++) write_value(w, n->args[i]);
    text_put(&w->out, ")");
}

static void write_block(writer *w, const ir_block *block) {
    text_put(&w->out, " {");
    FOR_EACH(param, block->params) write_value(w, *param);
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        if (ir_is_pure(n)) continue;
        text_put(&w->out, "\n");
        write_value(w, n);
        FOR_EACH(result, n->results) write_value(w, *result);
        text_printf(&w->out, " = %s %" PRId64, ir_ops[n->op].name, (int64_t)n->immediate);
        for (int i = 0; i < n->arg_count; i++) write_value(w, n->args[i]);
        for (int i = 0; i < ir_block_count(n); i++) write_block(w, n->blocks[i]);
        if (n->callee) text_printf(&w->out, " @%d", n->callee->id);
    }
    text_put(&w->out, "\n yield");
    FOR_EACH(yield, block->yields) write_value(w, *yield);
    text_put(&w->out, " }");
}

const char *canonical_ir(arena *a, const ir_program *program) {
    writer w = {{.arena = a}, NEW_ARRAY(a, int, program->node_count)};
    FOR_EACH(function, program->functions) write_block(&w, (*function)->body);
    return w.out.chars;
}
