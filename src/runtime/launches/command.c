#include "runtime/launches/command.h"

#include "runtime/launches/objects.h"
#include "runtime/objects/object.h"

#include <stdio.h>

weft_status fail_argument(const weft_command *c, weft_status status, const char *name, const char *format,
                          ...) {
    char problem[ERROR_TEXT_BYTES / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(problem, sizeof problem, format, args);
    va_end(args);
    return FAIL(status, "kernel '%s', argument '%s': %s", c->kernel->function.name, name, problem);
}

// ---- Storage

size_t command_storage_bytes(const weft_kernel *kernel) {
    size_t slot_bytes = sizeof(bound_array) + MEMORIES_PER_SLOT * sizeof(launch_memory);
    return kernel->signature->size_bytes + (size_t)kernel_slot_count(kernel) * slot_bytes;
}

void command_attach_storage(weft_command *c, char *storage) {
    c->job.argument_bytes = c->kernel->signature->size_bytes;
    c->job.arguments = storage;
    c->memories = (launch_memory *)(storage + c->job.argument_bytes);
    c->job.memories = c->memories;
    c->slots = (bound_array *)(c->memories + memory_count(c));
}

void command_retain_arrays(const weft_command *c) {
    for (int slot = 0; slot < slot_count(c); slot++) {
        weft_array_retain(c->slots[slot].values);
        weft_array_retain(c->slots[slot].gradient);
    }
}

void command_release_arrays(const weft_command *c) {
    for (int slot = 0; slot < slot_count(c); slot++) {
        weft_array_release(c->slots[slot].values);
        weft_array_release(c->slots[slot].gradient);
    }
}

void weft_command_release(weft_command *command) {
    if (!command) return;
    command_release_arrays(command);
    object_list_release(command->objects);
    weft_kernel_release(command->kernel);
    free(command);
}

// ---- Copies

weft_status command_clone(const weft_command *command, bool adjoint, weft_command **out) {
    size_t storage_bytes = command_storage_bytes(command->kernel);
    weft_command *c = malloc(sizeof *c + storage_bytes);
    if (!c) return OUT_OF_MEMORY();
    *c = *command;
    command_attach_storage(c, memcpy(command_own_storage(c), command->job.arguments, storage_bytes));
    weft_kernel_retain(c->kernel);
    object_list_retain(c->objects);
    if (adjoint && !command->job.adjoint) {
        for (int slot = 0; slot < slot_count(c); slot++)
            c->slots[slot].gradient = weft_array_grad(c->slots[slot].values);
        c->follows_forward = true;
    }
    command_retain_arrays(c);
    c->job.adjoint = adjoint;
    *out = c;
    return WEFT_OK;
}

static weft_status copy_without_arrays(const weft_command *command, weft_kernel *kernel, weft_command **out) {
    weft_command *c = *out = calloc(1, sizeof *c + command_storage_bytes(kernel));
    if (!c) return OUT_OF_MEMORY();
    *c = *command;
    c->kernel = weft_kernel_retain(kernel);
    object_list_retain(c->objects);
    command_attach_storage(
        c, memcpy(command_own_storage(c), command->job.arguments, command->job.argument_bytes));
    return WEFT_OK;
}

weft_status command_with_kernel(const weft_command *command, weft_kernel *kernel, weft_command **out) {
    WEFT_TRY(copy_without_arrays(command, kernel, out));
    for (int slot = 0; slot < slot_count(command); slot++) (*out)->slots[slot] = command->slots[slot];
    command_retain_arrays(*out);
    return WEFT_OK;
}

weft_status command_derive(const weft_command *launch, weft_kernel *kernel, bool adjoint,
                           weft_command **out) {
    WEFT_TRY(copy_without_arrays(launch, kernel, out));
    (*out)->job.adjoint = adjoint;
    (*out)->job.tangent = (*out)->follows_forward = true;
    return WEFT_OK;
}
