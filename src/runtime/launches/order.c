// Whether the threads of a launch can meet, and so have to keep their order.
#include "runtime/kernels/questions.h"
#include "runtime/launches/checks.h"

#include <inttypes.h>

// Threads that share an index meet wherever they write. Only sums come out the same in any order.
static bool repeats_show(const weft_command *c) {
    if (grid_of(c)->repeat <= 1) return false;
    for (int m = 0; m < memory_count(c); m++) {
        const memory_facts *memory = &c->form->facts->memories[m];
        if (memory->stored || (memory->updated && !memory->only_sums)) return true;
    }
    return false;
}

static void log_order(const weft_command *c) {
    const launch_grid *grid = grid_of(c);
    int64_t worlds = 1;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) worlds *= c->job.worlds & 1u << d ? grid->extent[d] : 1;
    if (grid->total > worlds)
        log_message(WEFT_LOG_DEBUG,
                    "kernel '%s' keeps its %" PRId64 " threads in order, in %" PRId64 " world%s",
                    c->kernel->function.name, grid->total, worlds, worlds > 1 ? "s" : "");
}

void log_gpu_order(const weft_command *c) {
    const kernel_facts *facts = c->job.facts;
    bool is_ordered = facts->has_phases ? c->phases.main != PHASE_ALL_THREADS : facts->serial;
    if (is_ordered && device_is_gpu(c->device))
        log_message(WEFT_LOG_DEBUG, "kernel '%s' runs on one GPU thread%s", c->kernel->function.name,
                    facts->has_phases && c->phases.main == PHASE_WORLDS ? " for each world" : "");
}

// No two threads differ in these dimensions.
static unsigned single_dimensions(const launch_grid *grid) {
    unsigned single = 0;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) single |= (unsigned)(grid->extent[d] == 1) << d;
    return single;
}

weft_status launch_find_meeting(const weft_command *c, thread_meeting *out) {
    const kernel_facts *facts = c->form->facts;
    const launch_grid *grid = grid_of(c);
    *out = facts->shared_load && grid->repeat > 1 ? THREADS_MAY_MEET : THREADS_KEEP_APART;
    if (!facts->shared_load || grid->repeat > 1) return WEFT_OK;
    uint64_t values[MOST_LAUNCH_STEPS];
    ir_run_steps(facts, facts->threads.step_count, c->job.arguments, values);
    bool is_proven = (values[facts->threads.unmixed] | single_dimensions(grid)) == ALL_DIMENSIONS;
    return is_proven ? WEFT_OK : launch_inspect(c, out);
}

weft_status order_threads(weft_command *c, const overlaps *found) {
    const kernel_facts *facts = c->form->facts;
    uint64_t values[MOST_LAUNCH_STEPS];
    ir_run_steps(facts, facts->threads.step_count, c->job.arguments, values);
    unsigned single = single_dimensions(grid_of(c));
    thread_meeting meeting;
    WEFT_TRY(launch_find_meeting(c, &meeting));
    if (meeting != THREADS_KEEP_APART) {
        weft_fail(WEFT_GRADIENT_ERROR,
                  "the gradient of kernel '%s' needs the value read here, which another thread of the same "
                  "launch may have written; write to another array",
                  c->kernel->function.name);
        return form_locate_error(c->form, facts->shared_load, WEFT_GRADIENT_ERROR);
    }
    bool may_order = c->kernel->options.cpu_order != WEFT_ORDER_NEVER;
    c->job.ordered = facts->ordered || (values[facts->threads.unordered] | single) != ALL_DIMENSIONS ||
                     (may_order && (found->show_order || repeats_show(c)));
    c->job.worlds = (found->any ? 0 : (unsigned)values[facts->threads.worlds]) | single;
    c->job.has_listed_worlds =
        !job_has_worlds(&c->job) && facts->world_list && !found->any && !c->form->form.variant.general;
    if (c->job.ordered && !device_is_gpu(c->device) && is_logged(WEFT_LOG_DEBUG)) log_order(c);
    return WEFT_OK;
}
