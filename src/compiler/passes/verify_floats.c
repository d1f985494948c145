// The option `verify_fp`: reports floats that are not finite, and goes on.
//
//     %1 = log x    =>    %1 = log x
//                         %2 = lt (abs x), inf
//                         %3 = lt (abs %1), inf
//                         %4 = and %2, (not %3)
//                         if %4 { print %1 }
#include "compiler/passes/passes.h"

#include <math.h>

static ir_node *is_finite(ir_builder *b, ir_node *x) {
    return ir_binary(b, IR_LT, ir_unary(b, IR_ABS, x), ir_real(b, x->type, INFINITY));
}

static void report(ir_builder *b, const ir_node *n, ir_node *when, const char *verb, ir_node *number) {
    text format = {.arena = b->arena};
    for (const char *c = b->where.source ? b->where.source->name : ""; *c; c++)
        text_printf(&format, *c == '%' ? "%%%c" : "%c", *c);
    if (b->where.source) text_printf(&format, ":%d: ", span_line(b->where));
    text_printf(&format, "%s %s %%g\n", ir_ops[n->op].name, verb);
    when = ir_binary(b, IR_AND, when, ir_unary(b, IR_NOT, is_finite(b, number)));
    ir_open(b, false);
    ir_printf(b, format.chars, (ir_node *[]){ir_cast(b, WEFT_FLOAT64, number)}, 1);
    ir_close_when(b, when);
}

static bool verify_node(cloner *c, const ir_node *n) {
    ir_builder *b = c->b;
    bool computes = ir_is_pure(n) && n->arg_count && n->op != IR_SELECT;
    if (!scalar_is_float(n->type) || !(computes || ir_is_write(n))) return false;
    clone_node(c, n);
    ir_node *when = ir_bool(b, true);
    if (computes) {
        for (int i = 0; i < n->arg_count; i++) {
            if (scalar_is_float(n->args[i]->type))
                when = ir_binary(b, IR_AND, when, is_finite(b, clone_of(c, n->args[i])));
        }
    }
    report(b, n, when, computes ? "gave" : "was given", clone_of(c, computes ? n : ir_written_value(n)));
    return true;
}

ir_program *pass_verify_floats(arena *a, const ir_program *program) {
    return ir_pass_run(&(ir_pass){.rewrite = verify_node}, a, program);
}
