// Chooses the launches that keep a log for their derivatives (compiler/passes/log.h).
//
// One does if its derivatives cannot compute its values again, or if the log is much smaller than an array
// that the tape would have to save for them.
#include "runtime/kernels/questions.h"
#include "runtime/launches/checks.h"
#include "runtime/launches/launch.h"
#include "runtime/tape/tape.h"

// ---- What recomputing cannot do

// It spares most kernels the passes that would say for sure.
static bool may_lose_values(const weft_command *launch) {
    const kernel_facts *facts = launch->job.facts;
    bool may_lose = facts->reads_unknown || facts->writes_unknown || facts->has_local_arrays ||
                    facts->has_snippets || facts->has_rules || launch->form->form.variant.may_overlap;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const memory_facts *memory = slot_facts(launch, slot);
        may_lose |= memory->first_write && (memory->read || (memory->updated && !memory->only_sums));
    }
    return may_lose;
}

typedef enum verdict { RECOMPUTES, NEEDS_LOG, HAS_RACE } verdict;

// On a GPU, threads that are sure to meet have no order to follow, and the derivative reports that.
static weft_status judge(const weft_command *launch, bool is_adjoint, verdict *out) {
    kernel_form form = {.adjoint = is_adjoint, .tangent = !is_adjoint, .variant = launch->form->form.variant};
    const kernel_facts *facts;
    WEFT_TRY(kernel_analyze(launch->kernel, &form, &facts));
    *out = NEEDS_LOG;
    if (!facts) return WEFT_OK;
    weft_command derivative = *launch;
    derivative.form = kernel_find_form(launch->kernel, NULL, &form);
    derivative.job.adjoint = form.adjoint;
    derivative.job.tangent = form.tangent;
    thread_meeting meeting;
    WEFT_TRY(launch_find_meeting(&derivative, &meeting));
    bool loses_read =
        form.variant.may_overlap && launch_find_overlaps(&derivative, facts).lost_read != NO_MEMORY;
    if (meeting == THREADS_MEET && device_is_gpu(launch->device))
        *out = HAS_RACE;
    else if (meeting == THREADS_KEEP_APART && !loses_read && !facts->can_refuse)
        *out = RECOMPUTES;
    return WEFT_OK;
}

// A tangent may fail for a reason that no log removes, and must then not slow the adjoint down.
static weft_status judge_both(const weft_command *launch, kernel_changes changes, verdict *out) {
    WEFT_TRY(judge(launch, true, out));
    if (*out != RECOMPUTES) return WEFT_OK;
    verdict of_tangent;
    WEFT_TRY(judge(launch, false, &of_tangent));
    if (of_tangent != NEEDS_LOG) return WEFT_OK;
    weft_kernel *logging;
    const kernel_facts *facts;
    WEFT_TRY(kernel_derive(launch->kernel, changes, &logging));
    WEFT_TRY(
        kernel_analyze(logging, &(kernel_form){.tangent = true, .variant.lanes = launch->lanes}, &facts));
    *out = facts ? NEEDS_LOG : RECOMPUTES;
    return WEFT_OK;
}

// ---- What saving would waste

static bool is_being_overwritten(const weft_tape *tape, const weft_command *launch, const weft_array *array) {
    const buffer_notes *notes = tape_find_used(tape, array);
    if (notes && notes->has_been_saved) return true;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        if (launch->slots[slot].values && slot_facts(launch, slot)->first_write &&
            arrays_overlap(launch->slots[slot].values, array))
            return true;
    }
    return false;
}

static bool is_far_larger(const weft_array *array, const weft_command *launch, int64_t row_count) {
    enum { LEAST_BYTES = 16 << 10, LEAST_RATIO = 4 };
    IN_STANDARD_FLOAT_MODE;
    double size_bytes = (double)array->info.size * (double)array->info.type->size_bytes;
    return size_bytes >= LEAST_BYTES &&
           size_bytes >= LEAST_RATIO * (double)log_thread_count(launch) * (double)row_count * sizeof(float);
}

// The slots of which the launch reads a small part, as of one step in a history.
static weft_status find_sparse_reads(const weft_tape *tape, const weft_command *launch, uint64_t *out) {
    *out = 0;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const memory_facts *memory = slot_facts(launch, slot);
        const weft_array *array = launch->slots[slot].values;
        if (!array || !memory->read || !is_far_larger(array, launch, memory->load_count) ||
            !is_being_overwritten(tape, launch, array))
            continue;
        unsigned timings;
        WEFT_TRY(form_derivative_reads(launch->form, slot, &timings));
        if (timings) *out |= slot_bit(slot);
    }
    return WEFT_OK;
}

// The facts only guess at the trips of loops. An earlier launch has counted them.
static bool has_proved_small(const weft_command *launch, const weft_kernel *logging, uint64_t slots) {
    for (int slot = 0; slot < slot_count(launch); slot++) {
        if (launch->slots[slot].values && (slots & slot_bit(slot)) &&
            is_far_larger(launch->slots[slot].values, launch, logging->log_rows))
            return true;
    }
    return false;
}

// ---- Both

static weft_status choose_kernel(const weft_tape *tape, const weft_command *launch, weft_kernel **out) {
    const launch_grid *grid = grid_of(launch);
    kernel_changes changes = {.adds_log = true, .tid_rank = grid->repeat > 1 ? launch->ndim : 0};
    verdict found = RECOMPUTES;
    *out = NULL;
    if (may_lose_values(launch)) WEFT_TRY(judge_both(launch, changes, &found));
    if (found == HAS_RACE) return WEFT_OK;
    WEFT_TRY(find_sparse_reads(tape, launch, &changes.logged_slots));
    if (changes.logged_slots) WEFT_TRY(kernel_derive(launch->kernel, changes, out));
    if (*out && has_proved_small(launch, *out, changes.logged_slots)) return WEFT_OK;
    *out = NULL;
    changes.logged_slots = 0;
    return found == NEEDS_LOG ? kernel_derive(launch->kernel, changes, out) : WEFT_OK;
}

// A kernel may be too large for a log, or come from a bundle where there is no compiler. The launch then runs
// as it is, and if its derivative does need the log, that says why there is none.
static weft_status try_logging(const weft_command *launch, weft_kernel *logging, weft_command **out) {
    _Atomic(char *) *obstacle = &logging->log_obstacles[device_is_gpu(launch->device)];
    if (!*obstacle) {
        WEFT_TRY(command_with_kernel(launch, logging, out));
        weft_status status = launch_resolve(*out);
        if (status == WEFT_OK) return WEFT_OK;
        char *reason = status == WEFT_OUT_OF_MEMORY ? NULL : strdup(weft_last_error()), *none = NULL;
        weft_command_release(*out);
        if (!reason) return OUT_OF_MEMORY();
        if (!atomic_compare_exchange_strong(obstacle, &none, reason)) free(reason);
    }
    WEFT_TRY(command_clone(launch, false, out));
    (*out)->log_obstacle = *obstacle;
    return WEFT_OK;
}

weft_status log_choose(const weft_tape *tape, const weft_command *launch, weft_command **out) {
    weft_kernel *logging = NULL;
    if (launch_is_differentiated(launch) && log_thread_count(launch) < MOST_LOG_COLUMNS)
        WEFT_TRY(choose_kernel(tape, launch, &logging));
    return logging ? try_logging(launch, logging, out) : command_clone(launch, false, out);
}
