// Decides whether a batch can be *folded*: launched once, with the first dimension of the launch and of each
// array running through all members.
//
// Thread i of member m then has the first index m * n + i, where n is the launch's first extent. It cannot
// tell if it uses that index only to pick a row of arrays that have n rows in each member, and uses nothing
// else of those arrays' first dimension: it gets the same rows as it would alone. Any other array that it
// uses must be the same one for all members, and so is only read.
#include "runtime/kernels/forms.h"
#include "xla/xla.h"

// How the kernel uses the array in a slot.
enum {
    BY_THREAD = 1, // it takes the row of its first index
    OTHERWISE = 2, // another row, or the number of rows
};

typedef struct kernel_reach {
    bool sees_position; // it uses its first index in another way, or may
    uint8_t uses[];     // by slot
} kernel_reach;

typedef struct survey {
    arena arena;
    weft_kernel *kernel;
    kernel_reach *reach;
} survey;

// ---- The kernel's uses

static bool is_first_index(const ir_node *n) { return n->op == IR_TID && n->dimension == 0; }

static bool picks_own_row(const ir_node *n) {
    if (n->op != IR_INDEX || ir_step_base(n)->op != IR_MEMORY || !is_first_index(ir_step_index(n)))
        return false;
    const ir_node *stride = ir_step_stride(n);
    return stride->op == IR_STRIDE && ir_stride_dimension(stride) == 0 &&
           ir_stride_slot(stride) == slot_of_memory((int)ir_step_base(n)->memory_number);
}

static void note_argument_word(survey *s, uint64_t offset_bytes) {
    s->reach->sees_position |= offset_bytes < sizeof(launch_grid);
    for (int slot = 0; slot < kernel_slot_count(s->kernel); slot++) {
        uint64_t start = s->kernel->signature->slots.items[slot].offset_bytes;
        if (offset_bytes >= start && offset_bytes < start + array_slot_bytes(1))
            s->reach->uses[slot] |= OTHERWISE;
    }
}

static void note_other_use(survey *s, const ir_node *used) {
    s->reach->sees_position |= is_first_index(used);
    if (used->op == IR_MEMORY) s->reach->uses[slot_of_memory((int)used->memory_number)] |= OTHERWISE;
    if (used->op == IR_ARG) note_argument_word(s, used->offset_bytes);
}

static void note_yields(survey *s, const ir_block *block) {
    FOR_EACH(yielded, block->yields) note_other_use(s, *yielded);
}

static void note_uses(survey *s, const ir_node *n) {
    s->reach->sees_position |= n->op == IR_NATIVE || n->op == IR_LANE;
    if (picks_own_row(n)) {
        s->reach->uses[ir_stride_slot(ir_step_stride(n))] |= BY_THREAD;
        return;
    }
    for (int i = 0; i < n->arg_count; i++) note_other_use(s, n->args[i]);
    for (int i = 0; i < ir_block_count(n); i++) note_yields(s, n->blocks[i]);
}

// Hand-written rules are among the functions here, so the answer holds for the adjoint too.
static void survey_kernel(void *context) {
    survey *s = context;
    kernel_form form = form_described(s->kernel, &(weft_build_desc){0});
    form_build planned;
    arena_check(&s->arena, form_plan(s->kernel, &form, &planned, &(digest){0}));
    const ir_program *code =
        pipeline_run(&s->arena, s->kernel->lowered->program, &s->kernel->options, &planned.form, SHARED_PASS)
            .program;
    s->reach->sees_position |= s->kernel->uses_block;
    FOR_EACH(function, code->functions) {
        ir_list nodes = ir_flatten(&s->arena, *function);
        FOR_EACH(n, nodes) note_uses(s, *n);
        note_yields(s, (*function)->body);
    }
}

// NULL if there is no memory. The launch itself reports an error in the kernel.
static const kernel_reach *find_reach(xla_target *target) {
    if (target->reach) return target->reach;
    weft_kernel *kernel = target->desc.kernel;
    survey s = {.kernel = kernel,
                .reach = calloc(1, sizeof(kernel_reach) + (size_t)kernel_slot_count(kernel))};
    if (!s.reach) return NULL;
    if (arena_catch(&s.arena, survey_kernel, &s) != WEFT_OK) s.reach->sees_position = true;
    arena_free(&s.arena);
    kernel_reach *none = NULL;
    if (!atomic_compare_exchange_strong(&target->reach, &none, s.reach)) free(s.reach);
    return target->reach;
}

// ---- The call's arrays

static bool can_fold_argument(const xla_call *call, int index, unsigned uses) {
    const weft_xla_parameter *p = parameter_at(call, index);
    const xla_argument *a = &call->arguments[index];
    const xla_tensor *passed = passed_tensor(call, index);
    if (uses & OTHERWISE)
        return uses == OTHERWISE && !is_result(p) && passed->member_count == 1 &&
               !(call->is_backward && has_gradient(p));
    bool has_every_member = passed->member_count == call->batch.member_count &&
                            (!is_operand(p) || a->operand.member_count == call->batch.member_count);
    return has_every_member && (!uses || passed->shape[0] == call->dim[0]);
}

bool call_can_fold(const xla_call *call) {
    if (call->dim[0] < 0 || call->dim[0] > INT32_MAX / call->batch.member_count) return false;
    const kernel_reach *reach = find_reach(call->target);
    if (!reach || reach->sees_position) return false;
    for (int i = 0, slot = 0; i < parameter_count(call); i++) {
        if (parameter_at(call, i)->type->element && !can_fold_argument(call, i, reach->uses[slot++]))
            return false;
    }
    return true;
}
