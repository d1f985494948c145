// Keeps the code that is meant for the kind of device at hand. Lowering does not know which that is.
//
// For the CPU:
//
//     %1 = on_gpu                                        =>    ...
//     %2 = if %1 { ... yield x } else { ... yield y }          store a[i], y
//     store a[i], %2
#include "compiler/passes/passes.h"

static bool choose_device(cloner *c, const ir_node *n) {
    const bool *is_gpu = c->pass->user;
    if (n->op == IR_ON_GPU) c->map[n->id] = ir_bool(c->b, *is_gpu);
    return n->op == IR_ON_GPU;
}

// Inlining comes later, and needs to know what the functions have asked for.
static void keep_requests(cloner *c, const ir_function *function) {
    c->b->function->must_inline = function->must_inline;
}

ir_program *pass_choose_device(arena *a, const ir_program *program, bool is_gpu) {
    return ir_pass_run(&(ir_pass){.rewrite = choose_device, .prepare = keep_requests, .user = &is_gpu}, a,
                       program);
}
