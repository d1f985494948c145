// Adjoints that a launch is given in place of its arrays' own gradients.
//
// They are the caller's, such as the `grad_output` of PyTorch: their strides may be any, and that of an
// output has to stay as it is. A kernel takes a gradient in the layout of its array and empties that of an
// output, so such an adjoint gets a stand-in.
#include "runtime/arrays/copy.h"
#include "runtime/kernels/questions.h"
#include "runtime/launches/launch.h"
#include "runtime/launches/retain.h"

weft_status check_given_adjoint(const weft_array *array, const weft_array *adjoint) {
    const weft_array_info *a = &array->info, *g = &adjoint->info;
    bool fits = a->type == g->type && a->device == g->device && a->ndim == g->ndim &&
                memcmp(a->shape, g->shape, sizeof a->shape) == 0 && !arrays_overlap(array, adjoint);
    return fits ? WEFT_OK : array_check_grad(array, adjoint);
}

static bool has_other_strides(const weft_array *array, const weft_array *adjoint) {
    for (int d = 0; d < array->info.ndim; d++) {
        if (array->info.shape[d] > 1 && array->info.strides_bytes[d] != adjoint->info.strides_bytes[d])
            return true;
    }
    return false;
}

static bool repeats_elements(const weft_array *array) {
    for (int d = 0; d < array->info.ndim; d++) {
        if (array->info.shape[d] > 1 && !array->info.strides_bytes[d]) return true;
    }
    return false;
}

static bool serves_twice(const weft_command *c, int slot) {
    for (int other = 0; other < slot_count(c); other++) {
        const weft_array *adjoint = c->slots[other].gradient;
        if (other != slot && adjoint && arrays_overlap(adjoint, c->slots[slot].gradient)) return true;
    }
    return false;
}

static weft_status replace_by_dense(weft_array **array) {
    weft_array *old = *array, *dense;
    WEFT_TRY(array_create_like(old, old->info.device, &dense));
    *array = dense;
    weft_status status = array_copy_values(dense, old);
    weft_array_release(old);
    return status;
}

// `forward` is about that slot of `given`, and `c` is a copy of that.
static weft_status stand_in(const weft_command *given, weft_command *c, int slot,
                            const memory_facts *forward) {
    weft_array *array = given->slots[slot].values, *adjoint = given->slots[slot].gradient, *made;
    if (!adjoint || adjoint == array->grad || !adjoint->info.size) return WEFT_OK;
    bool differs = has_other_strides(array, adjoint), is_shared = serves_twice(given, slot);
    if (!differs && (!forward->stored || forward->read || is_shared)) return WEFT_OK;
    if ((forward->first_write && is_shared) || (forward->read && repeats_elements(adjoint))) {
        return FAIL(WEFT_MISMATCH,
                    "kernel '%s': an adjoint whose strides are not its array's cannot share memory with "
                    "itself or another adjoint, if the launch changes it",
                    c->kernel->function.name);
    }
    if (differs && !array->info.is_contiguous) WEFT_TRY(replace_by_dense(&c->slots[slot].values));
    WEFT_TRY(array_create_shadow(c->slots[slot].values, &made));
    weft_array_release(c->slots[slot].gradient);
    c->slots[slot].gradient = made;
    return forward->first_write ? array_copy_values(made, adjoint) : WEFT_OK;
}

static weft_status run_with_stand_ins(const weft_command *given, weft_command *c) {
    const kernel_facts *forward;
    kernel_form general = form_described(c->kernel, &(weft_build_desc){.general = true});
    WEFT_TRY(kernel_analyze(c->kernel, &general, &forward));
    if (!forward)
        return weft_kernel_build(
            c->kernel, &(weft_build_desc){.general = true, .block_dim = c->kernel->block_dim}); // says why
    for (int slot = 0; slot < slot_count(c); slot++)
        WEFT_TRY(stand_in(given, c, slot, &forward->memories[values_memory(slot)]));
    WEFT_TRY(launch_resolve(c));
    WEFT_TRY(launch_submit_adjoint(c));
    for (int slot = 0; slot < slot_count(c); slot++) {
        weft_array *adjoint = given->slots[slot].gradient, *result = c->slots[slot].gradient;
        if (result == adjoint || !forward->memories[values_memory(slot)].read) continue;
        WEFT_TRY(forward->memories[values_memory(slot)].first_write
                     ? array_copy_values(adjoint, result)
                     : array_accumulate(adjoint, result, NULL));
    }
    return WEFT_OK;
}

weft_status launch_submit_given_adjoints(const weft_command *command) {
    weft_command *c;
    WEFT_TRY(command_clone(command, true, &c));
    weft_status status = run_with_stand_ins(command, c);
    weft_command_release(c);
    return status;
}
