// An inspector is the kernel with nothing left but a store of true for each write that is watched, and of
// false for each load. What the kernel reads from memory is `lost` to it. It takes both arms of a branch that
// depends on that, and leaves out a dimension whose index does; both can only make more accesses meet.
#include "compiler/inspect.h"

#include "compiler/ir/dependence.h"
#include "compiler/passes/derivative.h"
#include "compiler/passes/tiles/passes.h"

// ---- Making it

static bool keep_addresses(cloner *c, const ir_node *n) {
    const kernel_facts *facts = c->pass->user;
    ir_builder *b = c->b;
    if (ir_is_access(n) && n->memory != UNKNOWN_MEMORY && facts->memories[n->memory].may_mix) {
        ir_access(b, IR_STORE, WEFT_BOOL, clone_of(c, ir_address(n)), clone_of(c, ir_gradient_distance(n)), 0,
                  ir_bool(b, ir_is_write(n)), NULL);
    }
    if (ir_is_rule(n)) {
        clone_results(c, n, clone_operands(c, n));
        return true;
    }
    if (n->op == IR_EACH) {
        clone_each_as_loops(c, n);
        FOR_EACH(result, n->results) c->map[(*result)->id] = lost_value(b, (*result)->type, NULL);
        return true;
    }
    bool is_inexact =
        ir_class_of(n) == CLASS_MATH || n->op == IR_LANE || n->op == IR_OBJECT || n->op == IR_FIELD;
    if (ir_block_count(n) || n->op == IR_CALL || (ir_is_pure(n) && !is_inexact)) return false;
    c->map[n->id] = lost_value(b, n->type, NULL);
    FOR_EACH(result, n->results) c->map[(*result)->id] = lost_value(b, (*result)->type, NULL);
    return true;
}

const ir_program *inspector_of(arena *a, const ir_program *forward, const kernel_facts *derivative) {
    access_summary summary = analyze_access(a, forward);
    for (uint32_t m = 0; m < derivative->memory_count; m++) {
        if (derivative->memories[m].may_mix) {
            for (int i = 0; i < summary.by_memory[m].count; i++) {
                if (!ir_locate(forward, summary.by_memory[m].items[i])->ndim) return NULL;
            }
        }
    }
    if (derivative->mixes_unknown) return NULL;
    ir_program *kept =
        ir_pass_run(&(ir_pass){.rewrite = keep_addresses, .user = (void *)derivative}, a, forward);
    return pass_simplify(a, pass_simplify(a, kept, NULL), NULL);
}

// ---- Running it

typedef struct number {
    uint64_t bits;
    bool is_lost;
} number;

typedef struct element {
    uint64_t first_thread : 61; // to touch it
    uint64_t is_touched : 1, is_written : 1, has_other_threads : 1;
} element;

typedef struct inspection {
    arena *arena;
    const ir_program *program;
    const char *arguments;
    number *values;     // by number
    element **elements; // for each memory, once it is touched
    unsigned *left_out; // for each memory, a bit for each dimension
    uint64_t thread, tids[WEFT_MAX_DIMS];
    int64_t steps_left;
    bool must_restart, may_meet;
    bool has_guessed; // at an index or a path
} inspection;

static number *value_of(const inspection *in, const ir_node *n) { return &in->values[ir_number(n)]; }
static bool goes_on(const inspection *in) { return !in->must_restart && !in->may_meet; }

static void touch(inspection *in, int memory, const int64_t *indices, bool writes) {
    const ir_slot *slot = ir_slot_of(in->program, memory);
    const array_slot *array = (const array_slot *)(in->arguments + slot->offset_bytes);
    int64_t position = 0, count = 1;
    for (int d = 0; d < slot->type->ndim; d++) {
        if (in->left_out[memory] & 1u << d) continue;
        int64_t extent = array->dims[d].extent;
        if (indices[d] < 0 || indices[d] >= extent) return; // on a path that is not taken
        position = position * extent + indices[d];
        count *= extent;
    }
    if (!in->elements[memory]) in->elements[memory] = NEW_ARRAY(in->arena, element, count);
    element *known = &in->elements[memory][position];
    if (!known->is_touched) *known = (element){.first_thread = in->thread, .is_touched = true};
    known->has_other_threads |= known->first_thread != in->thread;
    known->is_written |= writes;
    in->may_meet |= known->is_written && known->has_other_threads;
}

// Each stride of an argument counts as 1, so that of a slice is its step.
static void run_access(inspection *in, const ir_node *n) {
    int64_t indices[WEFT_MAX_DIMS] = {0};
    for (const ir_node *step = ir_address(n); step->op == IR_INDEX; step = ir_step_base(step)) {
        const ir_node *root = ir_stride_root(ir_step_stride(step));
        if (!root) continue;
        int d = ir_stride_dimension(root);
        number index = *value_of(in, ir_step_index(step)), extent = *value_of(in, ir_step_extent(step)),
               stride = *value_of(in, ir_step_stride(step));
        bool wraps = step->wraps && (int64_t)index.bits < 0;
        if (index.is_lost || stride.is_lost || (wraps && extent.is_lost)) {
            in->must_restart |= !(in->left_out[n->memory] & 1u << d);
            in->left_out[n->memory] |= 1u << d;
            in->has_guessed = true;
        }
        indices[d] = (int64_t)((uint64_t)indices[d] + (index.bits + (wraps ? extent.bits : 0)) * stride.bits);
    }
    if (goes_on(in)) touch(in, n->memory, indices, ir_written_value(n)->bits);
}

static number run_operation(const inspection *in, const ir_node *n) {
    switch (n->op) {
    case IR_CONST: return (number){n->bits};
    case IR_ARG:
        return (number){scalar_read(n->type, in->arguments + n->offset_bytes),
                        n->offset_bytes < sizeof(launch_grid)};
    case IR_TID: return (number){in->tids[n->dimension]};
    case IR_STRIDE: return (number){1};
    default: break;
    }
    uint64_t operands[4] = {0};
    bool is_lost = !n->arg_count || n->op == IR_INDEX || n->op == IR_GRADIENT_OF || n->op == IR_PREFETCH;
    for (int i = 0; i < n->arg_count; i++) {
        operands[i] = value_of(in, n->args[i])->bits;
        is_lost |= value_of(in, n->args[i])->is_lost;
    }
    return (number){is_lost ? 0 : ir_evaluate(n->op, n->type, n->args[n->arg_count - 1]->type, operands),
                    is_lost};
}

// Assigns each source to its target. With `sources` NULL, the targets are lost.
static void assign(const inspection *in, const ir_list *targets, ir_node *const *sources) {
    for (int i = 0; i < targets->count; i++)
        *value_of(in, targets->items[i]) = sources ? *value_of(in, sources[i]) : (number){.is_lost = true};
}

static void run_block(inspection *in, const ir_block *block);

static void run_branch(inspection *in, const ir_node *n) {
    number condition = *value_of(in, ir_condition(n));
    in->has_guessed |= condition.is_lost;
    const ir_block *arm = n->blocks[!condition.bits];
    run_block(in, arm);
    if (condition.is_lost) run_block(in, n->blocks[condition.bits != 0]);
    assign(in, &n->results, condition.is_lost ? NULL : arm->yields.items);
}

// One trip with all that it carries lost stands for any number of them.
static void run_loop(inspection *in, const ir_node *n) {
    const ir_block *body = n->body;
    const number *condition = value_of(in, ir_loop_condition(body));
    assign(in, &n->results, n->args);
    do {
        assign(in, &body->params, n->results.items);
        run_block(in, body);
        assign(in, &n->results, body->yields.items);
    } while (goes_on(in) && !condition->is_lost && condition->bits);
    if (!condition->is_lost) return;
    in->has_guessed = true;
    assign(in, &body->params, NULL);
    run_block(in, body);
    assign(in, &n->results, NULL);
}

static void run_block(inspection *in, const ir_block *block) {
    in->steps_left -= block->nodes.count + 1;
    if (in->steps_left < 0) in->may_meet = in->has_guessed = true;
    for (int i = 0; i < block->nodes.count && goes_on(in); i++) {
        const ir_node *n = block->nodes.items[i];
        if (n->op == IR_STORE) {
            run_access(in, n);
        } else if (n->op == IR_IF) {
            run_branch(in, n);
        } else if (n->op == IR_LOOP) {
            run_loop(in, n);
        } else if (n->op == IR_CALL) {
            assign(in, &n->callee->body->params, n->args);
            run_block(in, n->callee->body);
            assign(in, &n->results, n->callee->body->yields.items);
        } else {
            *value_of(in, n) = run_operation(in, n);
        }
    }
}

thread_meeting inspect_threads(arena *a, const ir_program *inspector, const char *arguments) {
    enum { STEPS = 1 << 28, STEPS_PER_THREAD = 1 << 12 }; // a loop on a path that is not taken may be endless
    const launch_grid *grid = (const launch_grid *)arguments;
    inspection in = {.arena = a,
                     .program = inspector,
                     .arguments = arguments,
                     .values = NEW_ARRAY(a, number, inspector->node_count),
                     .left_out = NEW_ARRAY(a, unsigned, ir_memory_count(inspector))};
    do {
        in.must_restart = false;
        in.elements = NEW_ARRAY(a, element *, ir_memory_count(inspector));
        in.steps_left = STEPS + STEPS_PER_THREAD * min_i64(grid->total, INT64_MAX / 2 / STEPS_PER_THREAD);
        for (in.thread = 0; in.thread < (uint64_t)grid->total && goes_on(&in); in.thread++) {
            uint64_t rest = in.thread / (uint64_t)grid->repeat;
            for (int d = WEFT_MAX_DIMS - 1; d >= 0; rest /= grid->extent[d--])
                in.tids[d] = rest % grid->extent[d];
            run_block(&in, inspector->main->body);
        }
    } while (in.must_restart);
    if (!in.may_meet) return THREADS_KEEP_APART;
    return in.has_guessed ? THREADS_MAY_MEET : THREADS_MEET;
}
