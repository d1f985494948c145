// Copies a program, which drops dead code and lets the builder simplify the rest.
//
// With a memory model, as the pass "forward-loads":
//
//     store a[i], x     =>    store a[i], x
//     %1 = load a[i]          store b[i], x
//     store b[i], %1
#include "compiler/passes/passes.h"

ir_program *pass_simplify(arena *a, const ir_program *program, const memory_model *memory) {
    return ir_pass_run(&(ir_pass){.memory = memory}, a, program);
}

// `%2 = with_adjoint %1, x @0` becomes `%1`.
static bool drop_rule(cloner *c, const ir_node *n) {
    if (ir_is_rule(n)) clone_results(c, n, clone_operands(c, n));
    return ir_is_rule(n);
}

ir_program *pass_drop_rules(arena *a, const ir_program *program) {
    return ir_pass_run(&(ir_pass){.rewrite = drop_rule}, a, program);
}
