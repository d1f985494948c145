// Runs commands.
#include "runtime/command.h"
#include "runtime/footprint.h"
#include "runtime/object.h"
#include "runtime/timing.h"

atomic_bool verifies_launches;

void weft_set_verify_launches(bool verify) { verifies_launches = verify; }

static atomic_bool logs_launches;

void weft_set_log_launches(bool enabled) { logs_launches = enabled; }

static void log_launch(const weft_command *c) {
    log_message(WEFT_LOG_INFO, "kernel: %s%s%s, dim: %s, device: %s", c->kernel->function.name,
                c->job.adjoint ? " (adjoint)" : "", c->job.tangent ? " (tangent)" : "",
                describe_shape(c->ndim, c->dim).chars, c->device->info.alias);
}

static void release_kernel(void *kernel) { weft_kernel_release(kernel); }

static weft_status submit_to(const queue *q, const weft_command *c, weft_array *record) {
    static const kept_kind kept_kernel = {release_kernel};
    for (int m = 0; (q->stream || q->scope.keeper) && m < memory_count(c->kernel); m++)
        WEFT_TRY(queue_use(q, c->arrays[m]));
    if (c->job.facts->object_use_count) WEFT_TRY(command_check_anchors(c));
    if (c->objects) WEFT_TRY(queue_use_objects(q, c->objects));
    weft_kernel *counted = c->kernel->origin ? c->kernel->origin : c->kernel;
    if (q->scope.keeper) WEFT_TRY(keeper_add(q->scope.keeper, &kept_kernel, counted));
    if (q->scope.keeper) WEFT_TRY(footprint_add_launch(&q->scope, c));
    if (q->scope.keeper && record) WEFT_TRY(graph_add_check(&q->scope, c, record));
    WEFT_TRY(TIMED(timing_start_launch(q, c), q->backend->launch(q->device, q->handle, &c->job)));
    if (q->scope.keeper) return WEFT_OK;
    if (record) return command_report(c, record);
    return q->stream && verifies_launches ? weft_stream_synchronize(q->stream) : WEFT_OK;
}

static bool needs_record(const weft_command *c) { return c->job.facts->can_fail || c->job.facts->can_refuse; }

// `record` is NULL unless it is needed.
static weft_status submit(const weft_command *c, weft_array *record) {
    queue q;
    weft_status status = queue_open(c->device, &q);
    return queue_close(&q, status == WEFT_OK ? submit_to(&q, c, record) : status);
}

weft_status command_report(const weft_command *c, weft_array *record) {
    launch_failure failure;
    WEFT_TRY(weft_array_read(record, &failure, sizeof failure));
    return failure.check ? form_report_failure(c->form, &failure) : WEFT_OK;
}

// A graph zeroes its records before each launch, so that a loop in it does not wipe out a failure.
static weft_status run_checked(weft_command *c) {
    weft_array *record;
    weft_array_desc desc = {.type = weft_type_scalar(WEFT_INT64),
                            .device = c->device,
                            .shape = {sizeof(launch_failure) / sizeof(int64_t)}};
    WEFT_TRY(array_create(&desc, is_captured(c->device) ? CONTENTS_UNTOUCHED : CONTENTS_ZEROS, &record));
    ((launch_grid *)c->job.arguments)->failure = (uintptr_t)record->info.data;
    weft_status status = submit(c, record);
    weft_array_release(record);
    return status;
}

// Runs a copy that has somewhere to report a failure, and a stand-in for each gradient that is assumed and
// missing.
static weft_status run_with_extras(const weft_command *command) {
    weft_command *c;
    WEFT_TRY(command_clone(command, command->job.adjoint, &c));
    weft_status status = WEFT_OK;
    for (int m = 1; m < memory_count(c->kernel) && status == WEFT_OK; m += 2) {
        if (c->job.facts->memories[m].assumed && c->arrays[m - 1] && !c->arrays[m])
            status = array_create_shadow(c->arrays[m - 1], &c->arrays[m]);
    }
    if (status == WEFT_OK) status = command_resolve(c);
    if (status == WEFT_OK) status = needs_record(c) ? run_checked(c) : submit(c, NULL);
    weft_command_release(c);
    return status;
}

// An unfit command is checked again, which says what is wrong with it, unless that has been put right.
static weft_status run_refitted(const weft_command *command) {
    weft_command *c;
    WEFT_TRY(command_clone(command, command->job.adjoint, &c));
    c->is_unfit = false;
    weft_status status = command_resolve(c);
    if (status == WEFT_OK) status = weft_command_launch(c);
    weft_command_release(c);
    return status;
}

weft_status command_run(const weft_command *c) {
    if (c->is_unfit) return run_refitted(c);
    if (logs_launches) log_launch(c);
    if (!c->job.entry) return WEFT_OK;
    weft_status status =
        needs_record(c) || c->job.facts->assumes_gradients ? run_with_extras(c) : submit(c, NULL);
    if (status != WEFT_OK)
        error_annotate("while launching kernel '%s' on %s", c->kernel->function.name, c->device->info.alias);
    return status;
}

weft_status command_run_adjoint(const weft_command *c) {
    retention r = {0};
    weft_status status = retention_before_launch(&r, c);
    if (status == WEFT_OK) status = command_run(c);
    return retention_end(&r, status == WEFT_OK ? retention_after(&r) : status);
}

weft_status weft_command_launch(weft_command *command) {
    REQUIRE(command);
    if (!command->job.entry) return command_run(command);
    if (command->job.adjoint) WEFT_TRY(object_list_refresh(command->objects));
    if (command->job.adjoint)
        return command->has_given_adjoints ? command_run_given_adjoints(command)
                                           : command_run_adjoint(command);
    for (int m = 0; m < memory_count(command->kernel); m += 2) {
        if (command->job.facts->memories[m].first_write && command->arrays[m])
            array_count_write(command->arrays[m]);
    }
    weft_tape *tape = recording_tape();
    return tape ? tape_launch(tape, command) : command_run(command);
}

weft_status weft_command_launch_on(weft_command *command, weft_stream *stream) {
    REQUIRE(command);
    if (!stream) return weft_command_launch(command);
    const weft_device *owner = weft_stream_describe(stream)->device;
    if (owner != command->device)
        return FAIL(WEFT_MISMATCH,
                    "kernel '%s': expected a stream of %s, where it is launched, but found one of %s",
                    command->kernel->function.name, command->device->info.alias, owner->info.alias);
    weft_stream *outer = named_stream;
    named_stream = stream;
    weft_status status = weft_command_launch(command);
    named_stream = outer;
    return status;
}
