#include "runtime/launches/checks.h"

#include "runtime/kernels/questions.h"

#include <inttypes.h>

static bool is_written(const memory_facts *facts) { return facts->stored || facts->updated; }

// The numbers in the facts of a derivative are those of the forward pass.
static weft_status located(const weft_command *c, uint32_t access, weft_status status) {
    return is_derivative(c) ? status : form_locate_error(c->form, access, status);
}

static weft_status check_absent(const weft_command *c, int m, const memory_facts *facts) {
    uint64_t values[MOST_LAUNCH_STEPS];
    ir_run_steps(c->form->facts, facts->first_thread_access + 1u, c->job.arguments, values);
    if (!values[facts->first_thread_access]) return WEFT_OK;
    return located(c, (uint32_t)values[facts->first_thread_access],
                   fail_argument(c, WEFT_MISMATCH, memory_name(c, m),
                                 "with these arguments the kernel uses this array, but it is %s",
                                 array_of_memory(c, m) ? "empty" : "None"));
}

static weft_status check_memory(const weft_command *c, int m, const memory_facts *facts) {
    const weft_array *array = array_of_memory(c, m);
    const launch_grid *grid = grid_of(c);
    if (array && array->info.read_only && is_written(facts)) {
        return fail_argument(c, WEFT_MISMATCH, memory_name(c, m), "the kernel writes %s, which is read-only",
                             is_gradient_memory(m) ? "its gradient" : "this array");
    }
    if (facts->first_thread_access && !c->memories[m].data) WEFT_TRY(check_absent(c, m, facts));
    if (!facts->always_accessed || facts->assumed) return WEFT_OK;
    if (!array || !array->info.size)
        return located(c, facts->always_accessed,
                       fail_argument(c, WEFT_MISMATCH, memory_name(c, m),
                                     "every thread uses this array, but it is %s", array ? "empty" : "None"));
    for (int d = 0; d < array->info.ndim; d++) {
        if (facts->reach[d].tid < 0) continue;
        int64_t last =
            facts->reach[d].offset + facts->reach[d].scale * ((int64_t)grid->extent[facts->reach[d].tid] - 1);
        if (last < array->info.shape[d]) continue;
        return located(c, facts->reach[d].access,
                       fail_argument(c, WEFT_MISMATCH, memory_name(c, m),
                                     "a launch of %s would reach index %" PRId64
                                     " in dimension %d of shape %s",
                                     describe_shape(c->ndim, c->dim).chars, last, d,
                                     describe_shape(array->info.ndim, array->info.shape).chars));
    }
    return WEFT_OK;
}

weft_status check_arrays(const weft_command *c) {
    for (int m = 0; m < memory_count(c); m++) {
        if (is_gradient_memory(m) && !array_of_memory(c, m)) continue;
        WEFT_TRY(check_memory(c, m, &c->form->facts->memories[m]));
    }
    return WEFT_OK;
}

weft_status check_overlaps(const weft_command *c, const overlaps *found) {
    if (found->into_object != NO_MEMORY && is_derivative(c)) {
        return fail_argument(c, WEFT_GRADIENT_ERROR, memory_name(c, found->into_object),
                             "the kernel writes an array of an object that it also queries, so the gradient "
                             "cannot tell what it read; write to another array");
    }
    if (found->lost_read == NO_MEMORY) return WEFT_OK;
    return fail_argument(c, WEFT_GRADIENT_ERROR, memory_name(c, found->lost_read),
                         "the gradient needs its values, but the kernel may overwrite them through '%s' "
                         "before it reads them; pass separate arrays",
                         memory_name(c, found->lost_to));
}
