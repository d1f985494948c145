// Kernels: making them, and lowering them once.
//
// No lock is held while a kernel is lowered or built, since the host may come back into Weft. Threads that
// race do the work twice and keep one result.
#include "runtime/kernels/kernel.h"

#include "compiler/files/files.h"
#include "compiler/lower/lower.h"
#include "runtime/kernels/forms.h"

// ---- Creation

typedef struct creation {
    weft_kernel *kernel;
    const weft_type *const *types;
} creation;

static void lay_out(void *context) {
    const creation *job = context;
    arena *a = &job->kernel->arena;
    weft_function *f = &job->kernel->function;
    f->parameters = arena_copy(a, f->parameters, (size_t)f->parameter_count * sizeof(weft_parameter));
    for (int i = 0; job->types && i < f->parameter_count; i++) f->parameters[i].type = job->types[i];
    for (int i = 0; i < f->parameter_count; i++) {
        if (f->parameters[i].type->is_generic) return;
    }
    job->kernel->signature = lower_signature(a, f);
}

weft_status kernel_create(weft_function *function, const weft_type *const *types,
                          const weft_kernel_options *options, weft_kernel **out) {
    weft_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return OUT_OF_MEMORY();
    kernel->references = 1;
    kernel->block_dim = 1;
    kernel->function = *weft_function_retain(function);
    if (options) kernel->options = *options;
    if (environment_number("WEFT_CPU_ORDERED", 0)) kernel->options.cpu_order = WEFT_ORDER_ALWAYS;
    weft_status status = arena_catch(&kernel->arena, lay_out, &(creation){kernel, types});
    if (status == WEFT_OK)
        *out = kernel;
    else
        weft_kernel_release(kernel);
    return status;
}

weft_status weft_kernel_create(weft_function *function, const weft_kernel_options *options,
                               weft_kernel **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(function);
    return kernel_create(function, NULL, options, out);
}

weft_status weft_module_kernel(weft_module *module, const char *name, weft_kernel **out) {
    REQUIRE(out);
    *out = NULL;
    const binding *found;
    WEFT_TRY(module_find_kernel(module, name, &found));
    return kernel_create(found->value.function, found->types, &found->options, out);
}

static bool has_types(const weft_kernel *kernel, const weft_type *const *types) {
    for (int i = 0; i < kernel->function.parameter_count; i++) {
        if (kernel->function.parameters[i].type != types[i]) return false;
    }
    return true;
}

weft_status weft_kernel_specialize(weft_kernel *kernel, const weft_type *const *types, int type_count,
                                   weft_kernel **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(kernel);
    REQUIRE(types || !type_count);
    const weft_function *f = &kernel->function;
    if (type_count != f->parameter_count)
        return FAIL(WEFT_MISMATCH, "kernel '%s' takes %d arguments, but was given %d", f->name,
                    f->parameter_count, type_count);
    for (int i = 0; i < type_count; i++) {
        if (weft_type_matches(f->parameters[i].type, types[i]) && !types[i]->is_generic) continue;
        return FAIL(WEFT_MISMATCH, "kernel '%s', argument '%s': expected %s, but found %s", f->name,
                    f->parameters[i].name, f->parameters[i].type->name, types[i] ? types[i]->name : "None");
    }
    for (*out = kernel->signature ? kernel : kernel->specializations; *out;
         *out = (*out)->next_specialization) {
        if (has_types(*out, types)) return WEFT_OK;
    }
    WEFT_TRY(kernel_create(&kernel->function, types, &kernel->options, out));
    while (!atomic_compare_exchange_weak(&kernel->specializations, &(*out)->next_specialization, *out)) {
    }
    return WEFT_OK;
}

weft_kernel *weft_kernel_specialization(const weft_kernel *kernel, int index) {
    weft_kernel *found = kernel && index >= 0 ? kernel->specializations : NULL;
    for (; found && index; index--) found = found->next_specialization;
    return found;
}

weft_kernel *weft_kernel_retain(weft_kernel *kernel) {
    if (kernel) refcount_retain(kernel->origin ? &kernel->origin->references : &kernel->references);
    return kernel;
}

static void lowered_free(lowered_kernel *lowered) {
    if (lowered) arena_free(&lowered->arena);
    free(lowered);
}

static void release_chain(weft_kernel *first) {
    for (weft_kernel *next; first; first = next) {
        next = first->next_specialization;
        weft_kernel_release(first);
    }
}

static void destroy(weft_kernel *kernel) {
    for (loaded_form *form = kernel->forms, *next; form; form = next) {
        next = form->next;
        form_free(form);
    }
    release_chain(kernel->specializations);
    release_chain(kernel->for_other_blocks);
    for (weft_kernel *derived = kernel->derived, *next; derived; derived = next) {
        next = derived->next_specialization;
        destroy(derived);
    }
    lowered_free(kernel->lowered);
    for (int i = 0; i < 2; i++) free(kernel->log_obstacles[i]);
    for (memo *m; (m = kernel->memos); m->release(m)) kernel->memos = m->next;
    arena_free(&kernel->arena);
    weft_function_release(&kernel->function);
    free(kernel);
}

void weft_kernel_release(weft_kernel *kernel) {
    if (kernel && kernel->origin) kernel = kernel->origin;
    if (kernel && refcount_release(&kernel->references)) destroy(kernel);
}

const char *weft_kernel_name(const weft_kernel *kernel) { return kernel ? kernel->function.name : NULL; }
bool weft_kernel_is_generic(const weft_kernel *kernel) { return kernel && !kernel->signature; }
bool weft_kernel_has_backward(const weft_kernel *kernel) {
    return kernel && !kernel->options.disable_backward;
}
int weft_kernel_parameter_count(const weft_kernel *kernel) {
    return kernel ? kernel->function.parameter_count : 0;
}
const weft_parameter *weft_kernel_parameter(const weft_kernel *kernel, int index) {
    return index >= 0 && index < weft_kernel_parameter_count(kernel) ? &kernel->function.parameters[index]
                                                                     : NULL;
}

// ---- Lowering

static void lower(void *context) {
    lowered_kernel *lowered = context;
    weft_kernel *kernel = lowered->kernel;
    lowered->program = lower_kernel(&lowered->arena, &kernel->function, kernel->signature, &kernel->options,
                                    &lowered->block);
    ir_digest(&lowered->key, lowered->program, kernel->options.verify_floats);
    const weft_kernel_options *options = &kernel->options;
    digest_word(&lowered->key, (uint64_t)options->cpu_order << 4 | options->deterministic << 3 |
                                   options->disable_fusion << 2 | options->verify_floats << 1 |
                                   options->fast_math);
    if (options->max_registers || options->resident_threads)
        digest_word(&lowered->key,
                    hash_mix((uint64_t)options->max_registers, (uint64_t)options->resident_threads));
}

// Every form comes from this one program, so all see the same values of the host's names.
weft_status require_lowered(weft_kernel *kernel) {
    if (kernel->lowered) return WEFT_OK;
    if (!kernel->signature)
        return FAIL(WEFT_MISMATCH, "kernel '%s' is generic; give it concrete types first",
                    kernel->function.name);
    lowered_kernel *lowered = calloc(1, sizeof *lowered), *none = NULL;
    if (!lowered) return OUT_OF_MEMORY();
    lowered->kernel = kernel;
    lowered->block.lane_count = kernel->block_dim;
    weft_status status = arena_catch(&lowered->arena, lower, lowered);
    if (lowered->block.is_used) kernel->uses_block = true;
    if (status != WEFT_OK || !atomic_compare_exchange_strong(&kernel->lowered, &none, lowered))
        lowered_free(lowered);
    return status;
}

// Code that is right for the block that it is launched with may have errors for a block of one lane.
weft_status kernel_for_block(weft_kernel *kernel, int block_dim, weft_kernel **out) {
    *out = kernel;
    weft_status status = kernel->lowered || kernel->uses_block ? WEFT_OK : require_lowered(kernel);
    if (!kernel->uses_block) return status;
    if (block_dim == kernel->block_dim) return require_lowered(kernel);
    for (*out = kernel->for_other_blocks; *out; *out = (*out)->next_specialization) {
        if ((*out)->block_dim == block_dim) return require_lowered(*out);
    }
    WEFT_TRY(kernel_create(&kernel->function, NULL, &kernel->options, out));
    (*out)->block_dim = block_dim;
    while (!atomic_compare_exchange_weak(&kernel->for_other_blocks, &(*out)->next_specialization, *out)) {
    }
    return require_lowered(*out);
}

weft_status kernel_described(weft_kernel *kernel, const weft_build_desc *desc, weft_kernel **out) {
    REQUIRE(desc->cuda_arch >= ARCH_CPU_AVX512);
    int preferred = kernel->options.block_dim ? kernel->options.block_dim : DEFAULT_BLOCK_DIM;
    int block_dim = desc->block_dim;
    if (!block_dim) block_dim = backend_for(desc->cuda_arch)->is_gpu ? preferred : 1;
    if (block_dim < 1 || block_dim > LARGEST_BLOCK_DIM)
        return FAIL(WEFT_INVALID_ARGUMENT, "kernel '%s': expected a block_dim from 1 to %d, but found %d",
                    kernel->function.name, LARGEST_BLOCK_DIM, block_dim);
    REQUIRE((unsigned)desc->lanes <= WEFT_LANES_ANYWHERE);
    return kernel_for_block(kernel, block_dim, out);
}

void kernel_keep_memo(weft_kernel *kernel, memo *m) {
    m->next = kernel->memos;
    while (!atomic_compare_exchange_weak(&kernel->memos, &m->next, m)) continue;
}

weft_status kernel_tid_rank(weft_kernel *kernel, int *out, bool *out_is_used) {
    WEFT_TRY(require_lowered(kernel));
    *out = kernel->lowered->program->tid_rank;
    *out_is_used = kernel->lowered->program->uses[IR_TID];
    return WEFT_OK;
}

const char *kernel_object_name(const weft_kernel *kernel, uint64_t tag) {
    FOR_EACH(known, kernel->lowered->program->object_names) {
        if (known->tag == tag) return known->name;
    }
    return "object";
}

static void digest_type(digest *d, const weft_type *type) {
    digest_text(d, type->name);
    if (type->element) digest_type(d, type->element);
    for (int i = 0; i < type->field_count; i++) {
        digest_text(d, type->fields[i].name);
        digest_type(d, type->fields[i].type);
    }
}

weft_status weft_kernel_hash(weft_kernel *kernel, uint64_t out[2]) {
    REQUIRE(kernel);
    REQUIRE(out);
    if (require_lowered(kernel) != WEFT_OK)
        WEFT_TRY(kernel_described(kernel, &(weft_build_desc){.cuda_arch = 1}, &kernel));
    digest hash = kernel->lowered->key;
    digest_text(&hash, kernel->function.name);
    for (int i = 0; i < kernel->function.parameter_count; i++)
        digest_type(&hash, kernel->function.parameters[i].type);
    out[0] = hash.low;
    out[1] = hash.high;
    return WEFT_OK;
}
