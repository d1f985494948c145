// Changes to a command that is kept. Each is made to a copy that holds no references, and the command adopts
// the copy only if that resolves.
#include "runtime/launches/accesses.h"
#include "runtime/launches/launch.h"
#include "runtime/launches/objects.h"

static weft_status begin_change(const weft_command *command, weft_command *draft) {
    size_t bytes = command_storage_bytes(command->kernel);
    char *storage = malloc(bytes);
    if (!storage) return OUT_OF_MEMORY();
    *draft = *command;
    draft->objects = NULL;
    command_attach_storage(draft, memcpy(storage, command->job.arguments, bytes));
    return WEFT_OK;
}

// `status` is that of the binding.
static weft_status end_change(weft_command *command, weft_command *draft, weft_status status) {
    char *storage = draft->job.arguments;
    if (status == WEFT_OK) status = launch_resolve_kept(draft);
    if (status == WEFT_OK) status = held_note_launch(draft, false);
    object_list_release(status == WEFT_OK ? command->objects : draft->objects);
    if (status == WEFT_OK) {
        command_retain_arrays(draft);
        command_release_arrays(command);
        *command = *draft;
        command_attach_storage(
            command, memcpy(command_own_storage(command), storage, command_storage_bytes(draft->kernel)));
    }
    free(storage);
    return status;
}

static weft_status check_parameter(const weft_command *command, int index, const weft_arg *arg) {
    REQUIRE(command);
    REQUIRE(arg);
    if (weft_kernel_parameter(command->kernel, index)) return WEFT_OK;
    return FAIL(WEFT_OUT_OF_RANGE, "kernel '%s' has no parameter %d", command->kernel->function.name, index);
}

weft_status weft_command_set_arg(weft_command *command, int index, const weft_arg *arg) {
    WEFT_TRY(check_parameter(command, index, arg));
    weft_command draft;
    WEFT_TRY(begin_change(command, &draft));
    return end_change(command, &draft, launch_bind_argument(&draft, index, arg));
}

weft_status weft_command_set_adjoint_arg(weft_command *command, int index, const weft_arg *arg) {
    WEFT_TRY(check_parameter(command, index, arg));
    if (!command->job.adjoint)
        return FAIL(WEFT_MISMATCH, "this launch of kernel '%s' runs forward, so it takes no adjoints",
                    command->kernel->function.name);
    weft_command draft;
    WEFT_TRY(begin_change(command, &draft));
    return end_change(command, &draft, launch_bind_adjoint(&draft, index, arg));
}

weft_status weft_command_set_dim(weft_command *command, int ndim, const int64_t *dim) {
    REQUIRE(command);
    REQUIRE(dim);
    weft_command draft;
    WEFT_TRY(begin_change(command, &draft));
    return end_change(command, &draft, launch_bind_dim(&draft, ndim, dim));
}
