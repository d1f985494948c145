// Chooses the calls that are replaced by the body of their function.
//
// Inlining saves a call and lets the builder simplify across it, but the code must stay in proportion to the
// source. So a function that is called from several places is inlined only while the copies are few and have
// not outgrown the source that they come from.
//
//     function @0 (%0) {    =>    %1 = load a[1]
//       %1 = add %0, %0           %2 = add %1, %1
//       yield %1                  store a[0], %2
//     }
//     %2 = load a[1]
//     %3 = call %2 @0
//     store a[0], %3
#include "compiler/passes/passes.h"

enum { SMALL_NODES = 64, MOST_COPIED_NODES = 4000, MOST_GROWTH = 4, MOST_INLINED_NODES = 1 << 19 };

typedef struct function_size {
    int64_t inlined;               // with the calls that are inlined in it
    int64_t source;                // with one copy of each function that is
    bool is_demanded;              // it has an operation that `inlines_function`
    const ir_function *counted_in; // the latest function whose `source` has this one's
} function_size;

// What an inlined call of `inner` adds to the source of `function`.
static int64_t added_source(const ir_function *function, function_size *inner) {
    bool is_counted = inner->counted_in == function;
    inner->counted_in = function;
    return is_counted ? 1 : inner->source;
}

static function_size measure(arena *a, const ir_function *function, function_size *sizes,
                             const bool *is_inlined) {
    function_size size = {0};
    ir_list nodes = ir_flatten(a, function);
    FOR_EACH(item, nodes) {
        const ir_node *n = *item;
        if (n->op == IR_CALL && is_inlined[n->callee->id]) {
            function_size *inner = &sizes[n->callee->id];
            size.inlined += inner->inlined;
            size.source += added_source(function, inner);
            size.is_demanded |= inner->is_demanded;
        } else if (!ir_is_const(n)) {
            size.inlined++;
            size.source++;
            size.is_demanded |= ir_ops[n->op].inlines_function;
        }
    }
    size.inlined = min_i64(size.inlined, INT32_MAX);
    size.source = min_i64(size.source, INT32_MAX);
    return size;
}

typedef enum policy { INLINE_BY_COST, INLINE_WITHOUT_GROWTH, INLINE_IMPURE } policy;

static bool is_chosen(const ir_function *function, function_size size, policy choice) {
    if (function->summary.uses_block) return true;
    if (function->is_rare) return false;
    if (choice == INLINE_IMPURE) return function->summary.is_impure;
    if (function->must_inline || size.is_demanded) return true;
    if (function->stays_call || function->call_count < 2) return !function->stays_call;
    int64_t copied = size.inlined * (function->call_count - 1);
    if (choice == INLINE_WITHOUT_GROWTH) return copied <= SMALL_NODES;
    return size.inlined <= SMALL_NODES ||
           (copied <= MOST_COPIED_NODES && size.inlined <= MOST_GROWTH * size.source);
}

static bool inline_call(cloner *c, const ir_node *n) {
    const bool *is_inlined = c->pass->user;
    if (n->op != IR_CALL || !(is_inlined[n->callee->id] || c->b->function->is_rare)) return false;
    clone_inline(c, n);
    return true;
}

static ir_program *inline_by(arena *a, const ir_program *program, policy choice) {
    bool *is_inlined = NEW_ARRAY(a, bool, program->functions.count);
    function_size *sizes = NEW_ARRAY(a, function_size, program->functions.count);
    FOR_EACH(item, program->functions) {
        const ir_function *f = *item;
        sizes[f->id] = measure(a, f, sizes, is_inlined);
        is_inlined[f->id] = is_chosen(f, sizes[f->id], choice);
    }
    if (choice == INLINE_IMPURE && sizes[program->main->id].inlined > MOST_INLINED_NODES) return NULL;
    return ir_pass_run(&(ir_pass){.rewrite = inline_call, .user = is_inlined}, a, program);
}

ir_program *pass_inline(arena *a, const ir_program *program) { return inline_by(a, program, INLINE_BY_COST); }
ir_program *pass_inline_small(arena *a, const ir_program *program) {
    return inline_by(a, program, INLINE_WITHOUT_GROWTH);
}
ir_program *pass_inline_impure(arena *a, const ir_program *program) {
    return inline_by(a, program, INLINE_IMPURE);
}
