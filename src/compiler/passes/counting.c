// The part of a kernel that finds how much each thread adds to the counters, for a launch that hands out
// their slots by a scan.
//
//     if x[i] > 0 {                               if x[i] > 0 {
//       %1 = atomic_add count[0], 1       =>        atomic_add count[0], 1
//       store kept[%1], x[i]                      }
//     }
//
// It is the kernel without its other effects. Their results become lost values, which have to end up unused.
#include "compiler/passes/derivative.h"
#include "compiler/passes/passes.h"

static bool drop_other_effects(cloner *c, const ir_node *n) {
    const kernel_facts *facts = c->pass->user;
    if (n->op == IR_NATIVE) {
        ir_node model = *n;
        model.flags |= FLAG_OPTIONAL;
        clone_results(c, n, ir_make_variadic(c->b, &model, clone_operands(c, n)));
        return true;
    }
    if (ir_class_of(n) == CLASS_OUTPUT) return true;
    if (!ir_is_write(n) || ir_is_internal(n)) return false;
    if (facts->memories[n->memory].is_counter) clone_node(c, n);
    if (ir_has_value(n)) c->map[n->id] = lost_value(c->b, n->type, "it depends on other threads");
    return true;
}

ir_program *pass_counting(arena *a, const ir_program *program, const kernel_facts *facts) {
    ir_program *rest =
        ir_pass_run(&(ir_pass){.rewrite = drop_other_effects, .user = (void *)facts}, a, program);
    return pass_simplify(a, pass_simplify(a, rest, NULL), NULL);
}

bool can_count_ahead(arena *a, const access_summary *summary) {
    const kernel_facts *facts = summary->facts;
    FOR_EACH(n, summary->nodes) {
        if ((*n)->op == IR_EXPOSE_WRITE || ((*n)->op == IR_NATIVE && ((*n)->flags & FLAG_STATEFUL)))
            return false;
    }
    access_summary counting = analyze_access(a, pass_counting(a, summary->program, facts));
    FOR_EACH(n, counting.nodes) {
        if ((*n)->op == IR_LOST) return false;
    }
    for (uint32_t m = 0; m < facts->memory_count; m++) {
        if (counting.facts->memories[m].read && (facts->memories[m].stored || facts->memories[m].updated))
            return false;
    }
    return true;
}
