// A launch has three steps:
//
//   bind     checks the arguments against the kernel's parameters, and stores them in a command   bind.c
//   resolve  picks the form of the kernel for those arrays, loads it, and checks its facts        resolve.c
//   submit   gives the command to the device's queue, by way of the tape if one is recording      submit.c
//
// weft_launch takes all three with a command on the stack. weft_command_create takes the first two and keeps
// the command, and weft_command_launch the third.
#include "runtime/launches/launch.h"

#include "runtime/hook.h"
#include "runtime/launches/accesses.h"
#include "runtime/launches/objects.h"

// ---- Submitting

weft_status weft_command_launch(weft_command *command) {
    REQUIRE(command);
    if (!command->job.entry) return launch_submit(command);
    if (command->job.adjoint) {
        WEFT_TRY(object_list_refresh(command->objects));
        return command->has_given_adjoints ? launch_submit_given_adjoints(command)
                                           : launch_submit_adjoint(command);
    }
    launch_count_writes(command);
    weft_tape *tape = recording_tape();
    return tape ? hook_of(tape)->launch(tape, command) : launch_submit(command);
}

weft_status weft_command_launch_on(weft_command *command, weft_stream *stream) {
    REQUIRE(command);
    if (!stream) return weft_command_launch(command);
    const weft_device *owner = stream->info.device;
    if (owner != command->device)
        return FAIL(WEFT_MISMATCH,
                    "kernel '%s': expected a stream of %s, where it is launched, but found one of %s",
                    command->kernel->function.name, command->device->info.alias, owner->info.alias);
    ON_STREAM(stream);
    return weft_command_launch(command);
}

// ---- The ways through the steps

typedef weft_status launch_steps(weft_command *c, const weft_launch_desc *desc, char *storage,
                                 weft_command **out);

static weft_status launch_now(weft_command *c, const weft_launch_desc *desc, char *storage,
                              weft_command **out) {
    (void)out;
    WEFT_TRY(launch_bind(c, desc, storage));
    WEFT_TRY(launch_resolve(c));
    WEFT_TRY(held_note_launch(c, true));
    return weft_command_launch_on(c, desc->stream);
}

static weft_status launch_now_without_holding(weft_command *c, const weft_launch_desc *desc, char *storage,
                                              weft_command **out) {
    (void)out;
    WEFT_TRY(launch_bind(c, desc, storage));
    WEFT_TRY(launch_resolve(c));
    return weft_command_launch_on(c, desc->stream);
}

static weft_status keep_for_later(weft_command *c, const weft_launch_desc *desc, char *storage,
                                  weft_command **out) {
    WEFT_TRY(launch_bind(c, desc, storage));
    WEFT_TRY(launch_resolve_kept(c));
    WEFT_TRY(held_note_launch(c, false));
    return command_clone(c, c->job.adjoint, out);
}

static const weft_type *type_of_argument(const weft_type *declared, const weft_arg *arg) {
    if (!declared->is_generic) return declared;
    if (!arg->array) return arg->type;
    return weft_type_array_in(declared->layout, arg->array->info.type, arg->array->info.ndim);
}

// The kernel for the types of the arguments.
static weft_status specialize(const weft_launch_desc *desc, weft_kernel **out) {
    REQUIRE(desc->args && desc->arg_count > 0);
    const weft_function *f = &desc->kernel->function;
    const weft_type **types = calloc((size_t)desc->arg_count, sizeof(weft_type *));
    if (!types) return OUT_OF_MEMORY();
    for (int i = 0; i < min_i64(desc->arg_count, f->parameter_count); i++)
        types[i] = type_of_argument(f->parameters[i].type, &desc->args[i]);
    weft_status status = weft_kernel_specialize(desc->kernel, types, desc->arg_count, out);
    free(types);
    return status;
}

// Gives the steps a concrete kernel and room for a command. Most commands fit on the stack.
static weft_status take_steps(launch_steps *steps, const weft_launch_desc *desc, weft_command **out) {
    REQUIRE(desc);
    REQUIRE(desc->kernel);
    if (!desc->kernel->signature) {
        weft_launch_desc concrete = *desc;
        WEFT_TRY(specialize(desc, &concrete.kernel));
        return take_steps(steps, &concrete, out);
    }
    _Alignas(16) char small[4096];
    size_t bytes = command_storage_bytes(desc->kernel);
    char *storage = bytes <= sizeof small ? memset(small, 0, bytes) : calloc(1, bytes);
    if (!storage) return OUT_OF_MEMORY();
    weft_command c;
    weft_status status = steps(&c, desc, storage, out);
    object_list_release(c.objects);
    if (storage != small) free(storage);
    return status;
}

weft_status weft_launch(const weft_launch_desc *desc) { return take_steps(launch_now, desc, NULL); }
weft_status launch_without_holding(const weft_launch_desc *desc) {
    return take_steps(launch_now_without_holding, desc, NULL);
}

weft_status weft_command_create(const weft_launch_desc *desc, weft_command **out) {
    REQUIRE(out);
    *out = NULL;
    return take_steps(keep_for_later, desc, out);
}

weft_status library_run(library_kernel_id id, weft_launch_desc desc) {
    weft_command *command;
    WEFT_TRY(library_kernel(id, &desc.kernel));
    WEFT_TRY(weft_command_create(&desc, &command));
    weft_status status = launch_submit(command);
    weft_command_release(command);
    return status;
}
