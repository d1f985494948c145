// Kernels that the tape derives from a program's own. They have its lowered code, and more arrays or other
// options.
//
// One lives as long as the kernel that it comes from, whose count of references it shares.
#include "runtime/kernels/kernel.h"

typedef struct derivation {
    const weft_kernel *from;
    weft_kernel *made;
} derivation;

static void add_slot(arena *a, ir_signature *signature, const weft_type *type, const char *name) {
    PUSH(a, signature->slots, ((ir_slot){type, name, signature->size_bytes}));
    signature->size_bytes += (uint32_t)array_slot_bytes(type->ndim);
}

static bool may_log_64_bits(arena *a, const ir_program *program) {
    ir_list nodes = ir_flatten_program(a, program);
    FOR_EACH(item, nodes) {
        const ir_node *n = *item;
        if ((n->op == IR_LOAD || ir_is_atomic(n)) && scalar_bytes(n->type) == 8) return true;
    }
    return program->uses[IR_NATIVE];
}

static void add_log(arena *a, weft_kernel *made, ir_program *program, ir_signature *signature) {
    const weft_type *cell = weft_type_scalar(may_log_64_bits(a, program) ? WEFT_UINT64 : WEFT_UINT32);
    const weft_type *type = weft_type_array(cell, 2);
    if (!type) arena_throw(a, OUT_OF_MEMORY());
    made->has_log = true;
    made->log_slot = signature->slots.count;
    signature->log_memory = values_memory(made->log_slot);
    signature->logged_slots = made->changes.logged_slots;
    add_slot(a, signature, type, "<log>");
    program->tid_rank = (int)max_i64(program->tid_rank, made->changes.tid_rank);
    uint64_t words[] = {signature->logged_slots, (uint64_t)program->tid_rank};
    digest_bytes(&made->lowered->key, words, sizeof words);
}

static void apply_changes(void *context) {
    const derivation *job = context;
    weft_kernel *made = job->made;
    arena *a = &made->arena;
    ir_program *program = arena_copy(a, job->from->lowered->program, sizeof *program);
    ir_signature *signature = arena_copy(a, job->from->signature, sizeof *signature);
    signature->slots.capacity = signature->slots.count;
    made->lowered->program = program;
    made->signature = program->signature = signature;
    made->options.disable_backward &= !made->changes.enables_backward;
    if (made->changes.adds_log) add_log(a, made, program, signature);
    for (int i = 0; made->changes.adds_shadows && i < job->from->signature->slots.count; i++)
        add_slot(a, signature, signature->slots.items[i].type, signature->slots.items[i].name);
    if (made->changes.adds_shadows) digest_word(&made->lowered->key, (uint64_t)signature->slots.count);
}

static bool are_same_changes(const kernel_changes *x, const kernel_changes *y) {
    return x->adds_shadows == y->adds_shadows && x->enables_backward == y->enables_backward &&
           x->adds_log == y->adds_log && x->logged_slots == y->logged_slots && x->tid_rank == y->tid_rank;
}

weft_status kernel_derive(weft_kernel *kernel, kernel_changes changes, weft_kernel **out) {
    for (*out = kernel->derived; *out; *out = (*out)->next_specialization) {
        if (are_same_changes(&(*out)->changes, &changes)) return WEFT_OK;
    }
    WEFT_TRY(require_lowered(kernel));
    weft_kernel *made;
    WEFT_TRY(kernel_create(&kernel->function, NULL, &kernel->options, &made));
    made->changes = changes;
    made->block_dim = kernel->block_dim;
    made->uses_block = kernel->uses_block;
    made->has_log = kernel->has_log;
    made->log_slot = kernel->log_slot;
    lowered_kernel *lowered = calloc(1, sizeof *lowered);
    made->lowered = lowered;
    if (lowered) *lowered = (lowered_kernel){.kernel = made, .key = kernel->lowered->key};
    weft_status status =
        lowered ? arena_catch(&made->arena, apply_changes, &(derivation){kernel, made}) : OUT_OF_MEMORY();
    if (status != WEFT_OK) weft_kernel_release(made);
    WEFT_TRY(status);
    made->origin = kernel->origin ? kernel->origin : kernel;
    while (!atomic_compare_exchange_weak(&kernel->derived, &made->next_specialization, made)) {
    }
    *out = made;
    return WEFT_OK;
}

weft_status kernel_with_shadows(weft_kernel *kernel, weft_kernel **out) {
    return kernel_derive(kernel, (kernel_changes){.adds_shadows = true}, out);
}
