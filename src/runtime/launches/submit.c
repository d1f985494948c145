// The last step of a launch: gives a resolved command to its device's queue.
#include "runtime/kernels/waiting.h"
#include "runtime/launches/accesses.h"
#include "runtime/launches/failures.h"
#include "runtime/launches/launch.h"
#include "runtime/launches/objects.h"
#include "runtime/launches/phases.h"
#include "runtime/launches/retain.h"
#include "runtime/objects/object.h"

static atomic_bool logs_launches;

void weft_set_log_launches(bool enabled) { logs_launches = enabled; }

static void log_launch(const weft_command *c) {
    log_message(WEFT_LOG_INFO, "kernel: %s%s%s, dim: %s, device: %s", c->kernel->function.name,
                c->job.adjoint ? " (adjoint)" : "", c->job.tangent ? " (tangent)" : "",
                describe_shape(c->ndim, c->dim).chars, c->device->info.alias);
}

static void release_kernel(void *kernel) { weft_kernel_release(kernel); }

static weft_status declare_uses(const queue *q, const weft_command *c) {
    if (queue_defers_work(q)) {
        for (int m = 0; m < memory_count(c); m++) WEFT_TRY(queue_use(q, array_of_memory(c, m)));
    }
    if (c->job.facts->object_use_count) WEFT_TRY(launch_check_anchors(c));
    return c->objects ? queue_use_objects(q, c->objects) : WEFT_OK;
}

static weft_status declare_to_graph(const capture_scope *scope, const weft_command *c, weft_array *record) {
    static const kept_kind kept_kernel = {release_kernel};
    weft_kernel *counted = c->kernel->origin ? c->kernel->origin : c->kernel;
    WEFT_TRY(keeper_add(scope->keeper, &kept_kernel, counted));
    WEFT_TRY(keeper_add_waiting(scope->keeper, c->form));
    if (c->rival) WEFT_TRY(keeper_add_waiting(scope->keeper, c->rival));
    WEFT_TRY(footprint_add_launch(scope, c));
    return record ? graph_add_check(scope, c->form, record) : WEFT_OK;
}

static weft_status require_code(const weft_command *c) {
    if (c->form->waiting) WEFT_TRY(form_require_code(c->form));
    return c->rival ? form_require_code(c->rival) : WEFT_OK;
}

// The value of a fill travels with its command, so a graph has its own copy of it.
static weft_status submit_through_memory(const queue *q, device_command launch) {
    buffer *copy;
    launch_job job = *launch.launch;
    WEFT_TRY(buffer_create(q->device, WEFT_MEMORY_UNKNOWN, job.argument_bytes, CONTENTS_ANY, &copy));
    job.arguments_on_device = copy->data;
    launch.launch = &job;
    weft_status status =
        queue_fill(q, &(view){copy->data, job.argument_bytes, 1, {1}, {job.argument_bytes}}, job.arguments);
    if (status == WEFT_OK) status = queue_submit(q, &launch);
    buffer_release(copy);
    return status;
}

static weft_status submit_launch(const queue *q, const device_command *launch) {
    return launch->launch->facts->has_arguments_in_memory ? submit_through_memory(q, *launch)
                                                          : queue_submit(q, launch);
}

static weft_status submit_job(const queue *q, const weft_command *c) {
    const weft_function *f = &c->kernel->function;
    if (c->job.facts->has_phases) return submit_phases(q, c, submit_launch);
    return submit_launch(q, &(device_command){COMMAND_LAUNCH, f->name, f->is_builtin, .launch = &c->job});
}

static weft_status submit_to(const queue *q, const weft_command *c, weft_array *record) {
    WEFT_TRY(declare_uses(q, c));
    if (!q->scope.commands) WEFT_TRY(require_code(c)); // only a capture of Weft's own builds at its end
    if (queue_is_capturing(q)) WEFT_TRY(declare_to_graph(&q->scope, c, record));
    WEFT_TRY(submit_job(q, c));
    if (queue_is_capturing(q)) return WEFT_OK;
    if (record) return report_failure(c->form, record);
    return q->stream && verifies_launches ? weft_stream_synchronize(q->stream) : WEFT_OK;
}

static bool needs_record(const weft_command *c) { return c->job.facts->can_fail || c->job.facts->can_refuse; }

// `record` is NULL unless it is needed.
static weft_status submit(const weft_command *c, weft_array *record) {
    queue q;
    weft_status status = queue_open(c->device, &q);
    return queue_close(&q, status == WEFT_OK ? submit_to(&q, c, record) : status);
}

// A graph zeroes its records before each launch, so that a loop in it does not wipe out a failure.
static weft_status run_checked(weft_command *c) {
    weft_array *record;
    weft_array_desc desc = {.type = weft_type_scalar(WEFT_INT64),
                            .device = c->device,
                            .shape = {sizeof(launch_failure) / sizeof(int64_t)}};
    WEFT_TRY(array_create(&desc, is_captured(c->device) ? CONTENTS_UNTOUCHED : CONTENTS_ZEROS, &record));
    grid_of(c)->failure = (uintptr_t)record->info.data;
    weft_status status = submit(c, record);
    weft_array_release(record);
    return status;
}

static weft_status add_assumed_gradients(weft_command *c) {
    for (int slot = 0; slot < slot_count(c); slot++) {
        bound_array *bound = &c->slots[slot];
        if (c->job.facts->memories[gradient_memory(slot)].assumed && bound->values && !bound->gradient)
            WEFT_TRY(array_create_shadow(bound->values, &bound->gradient));
    }
    return WEFT_OK;
}

// Runs a copy that has somewhere to report a failure, and a stand-in for each gradient that is assumed and
// missing.
static weft_status run_with_extras(const weft_command *command) {
    weft_command *c;
    WEFT_TRY(command_clone(command, command->job.adjoint, &c));
    weft_status status = add_assumed_gradients(c);
    if (status == WEFT_OK) status = launch_resolve(c);
    if (status == WEFT_OK) status = needs_record(c) ? run_checked(c) : submit(c, NULL);
    weft_command_release(c);
    return status;
}

// A command with a late error is checked again, which says what is wrong with it, unless that has been put
// right.
static weft_status resolve_again_and_run(const weft_command *command) {
    weft_command *c;
    WEFT_TRY(command_clone(command, command->job.adjoint, &c));
    c->has_late_error = false;
    weft_status status = launch_resolve(c);
    if (status == WEFT_OK) status = weft_command_launch(c);
    weft_command_release(c);
    return status;
}

weft_status launch_submit(const weft_command *c) {
    if (c->has_late_error) return resolve_again_and_run(c);
    if (logs_launches) log_launch(c);
    if (!c->job.entry) return WEFT_OK;
    weft_status status =
        needs_record(c) || c->job.facts->assumes_gradients ? run_with_extras(c) : submit(c, NULL);
    if (status != WEFT_OK)
        error_annotate("while launching kernel '%s' on %s", c->kernel->function.name, c->device->info.alias);
    return status;
}

weft_status launch_submit_adjoint(const weft_command *c) {
    retention r = {0};
    weft_status status = retention_before_launch(&r, c);
    if (status == WEFT_OK) status = launch_submit(c);
    return retention_end(&r, status == WEFT_OK ? retention_after(&r) : status);
}
