// Commands: launches with their arguments bound.
#include "runtime/command.h"

#include "runtime/object.h"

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

static size_t storage_bytes(const weft_kernel *kernel) {
    return (size_t)memory_count(kernel) * (sizeof(weft_array *) + sizeof(launch_memory)) +
           kernel->signature->size_bytes;
}

static void attach_storage(weft_command *c, char *storage) {
    c->job.argument_bytes = c->kernel->signature->size_bytes;
    c->job.arguments = storage;
    c->memories = (launch_memory *)(storage + c->job.argument_bytes);
    c->job.memories = c->memories;
    c->arrays = (weft_array **)(c->memories + memory_count(c->kernel));
}

weft_status command_clone(const weft_command *command, bool adjoint, weft_command **out) {
    weft_command *c = malloc(sizeof *c + storage_bytes(command->kernel));
    if (!c) return OUT_OF_MEMORY();
    *c = *command;
    attach_storage(c, memcpy(c + 1, command->job.arguments, storage_bytes(c->kernel)));
    weft_kernel_retain(c->kernel);
    object_list_retain(c->objects);
    for (int m = 0; m < memory_count(c->kernel); m++) {
        if (m % 2 && adjoint && !command->job.adjoint) c->arrays[m] = weft_array_grad(c->arrays[m - 1]);
        weft_array_retain(c->arrays[m]);
    }
    c->follows_forward |= adjoint && !command->job.adjoint;
    c->job.adjoint = adjoint;
    *out = c;
    return WEFT_OK;
}

weft_status command_with_kernel(const weft_command *command, weft_kernel *kernel, weft_command **out) {
    weft_command *c = *out = calloc(1, sizeof *c + storage_bytes(kernel));
    if (!c) return OUT_OF_MEMORY();
    *c = *command;
    c->kernel = weft_kernel_retain(kernel);
    object_list_retain(c->objects);
    attach_storage(c, memcpy(c + 1, command->job.arguments, command->job.argument_bytes));
    for (int m = 0; m < memory_count(command->kernel); m++)
        c->arrays[m] = weft_array_retain(command->arrays[m]);
    return WEFT_OK;
}

weft_status command_derive(const weft_command *launch, weft_kernel *kernel, bool adjoint,
                           weft_command **out) {
    WEFT_TRY(command_with_kernel(launch, kernel, out));
    weft_command *c = *out;
    c->job.adjoint = adjoint;
    c->job.tangent = c->follows_forward = true;
    for (int m = 0; m < memory_count(kernel); m++) {
        weft_array_release(c->arrays[m]);
        c->arrays[m] = NULL;
    }
    return WEFT_OK;
}

void weft_command_release(weft_command *command) {
    if (!command) return;
    for (int m = 0; m < memory_count(command->kernel); m++) weft_array_release(command->arrays[m]);
    object_list_release(command->objects);
    weft_kernel_release(command->kernel);
    free(command);
}

// ---- Binding

static atomic_bool checks_reach_late;

void weft_set_reach_checked_late(bool late) { checks_reach_late = late; }

weft_status check_reach(const weft_command *c, const char *name, const weft_array *array) {
    if (!array || array->info.device == c->device || !array->info.size || launch_may_use(c->device, array))
        return WEFT_OK;
    return fail_argument(c, WEFT_MISMATCH, name,
                         "expected an array on %s, where the kernel is launched, but it is on %s",
                         c->device->info.alias, array->info.device->info.alias);
}

static bool has_no_threads(const weft_command *c) {
    for (int d = 0; d < c->ndim; d++) {
        if (!c->dim[d]) return true;
    }
    return false;
}

static weft_status bind_array(weft_command *c, int slot_number, weft_array *array, weft_array *grad) {
    const ir_slot *slot = slot_of(c, 2 * slot_number);
    // Programs stand in for any empty array with one of a single dimension.
    if (array && !array->info.size && array->info.ndim != slot->type->ndim && !c->checks_late &&
        has_no_threads(c))
        array = NULL;
    if (array && (array->info.type != slot->type->element || array->info.ndim != slot->type->ndim)) {
        const weft_type *found = weft_type_array(array->info.type, array->info.ndim);
        return fail_argument(c, WEFT_MISMATCH, slot->name, "expected %s, but found %s", slot->type->name,
                             found ? found->name : "another array");
    }
    if (!c->checks_late || !checks_reach_late) WEFT_TRY(check_reach(c, slot->name, array));
    if (object_of_anchor(grad)) grad = NULL; // a texture may be given as its own adjoint
    if (array && grad && check_given_adjoint(array, grad) != WEFT_OK)
        return fail_argument(c, WEFT_MISMATCH, slot->name, "%s", weft_last_error());
    c->has_given_adjoints |= array && grad && grad != array->grad;
    c->arrays[2 * (size_t)slot_number] = array;
    c->arrays[2 * (size_t)slot_number + 1] = !array ? NULL : grad ? grad : array->grad;
    return WEFT_OK;
}

// The array for slot `i` of a parameter of `type`. `arg` may be NULL.
static weft_array *array_in(const weft_arg *arg, const weft_type *type, int i) {
    if (arg && arg->type == type && arg->arrays) return arg->arrays[i];
    return arg && type->element && !i ? arg->array : NULL;
}

static weft_status bind_argument(weft_command *c, int index, int first_slot, const weft_arg *arg,
                                 const weft_arg *adjoint) {
    const weft_parameter *parameter = &c->kernel->function.parameters[index];
    const weft_type *type = parameter->type;
    // A strided array serves as an indexed one with no indices, and None as an array of any layout.
    bool is_array = type->element && !arg->type && (!arg->array || type->layout <= WEFT_LAYOUT_INDEXED);
    bool is_given = arg->type && (arg->data || arg->type->layout);
    if (!is_array && (arg->type != type || !is_given || type->kind == WEFT_TYPE_ARRAY)) {
        const char *found = arg->array ? "an array" : is_given ? arg->type->name : "None";
        return fail_argument(c, WEFT_MISMATCH, parameter->name, "expected %s, but found %s", type->name,
                             found);
    }
    if (!type->element && arg->data)
        memcpy(c->job.arguments + c->kernel->signature->value_offsets[index], arg->data, type->size_bytes);
    if (type->array_count && !is_array && !arg->arrays) {
        return fail_argument(c, WEFT_MISMATCH, parameter->name, "expected the %d arrays of %s in `arrays`",
                             type->array_count, type->name);
    }
    for (int i = 0; i < type->array_count; i++) {
        bool is_index = type->element && (i || type->layout >= WEFT_LAYOUT_FABRIC);
        WEFT_TRY(bind_array(c, first_slot + i, array_in(arg, type, i),
                            is_index ? NULL : array_in(adjoint, type, i)));
    }
    return WEFT_OK;
}

static weft_status bind_dim(weft_command *c, int ndim, const int64_t *dim) {
    const char *name = c->kernel->function.name;
    if (ndim < 1 || ndim > WEFT_MAX_DIMS)
        return FAIL(WEFT_INVALID_ARGUMENT, "kernel '%s': a launch has 1 to %d dimensions, not %d", name,
                    WEFT_MAX_DIMS, ndim);
    int64_t total = 1;
    for (int d = 0; d < ndim; d++) {
        if (dim[d] < 0 || __builtin_mul_overflow(total, max_i64(dim[d], 1), &total)) {
            return FAIL(
                WEFT_INVALID_ARGUMENT,
                "kernel '%s': expected launch dimensions from 0 up whose product fits 63 bits, but found %s",
                name, describe_shape(ndim, dim).chars);
        }
        c->dim[d] = dim[d];
    }
    c->ndim = ndim;
    return WEFT_OK;
}

static atomic_bool has_cpu_blocks;

void weft_set_cpu_blocks(bool enabled) { has_cpu_blocks = enabled; }

int weft_lane_count(const weft_device *device, int block_dim) {
    if (device && !device->info.is_cuda && !has_cpu_blocks) return 1;
    return block_dim ? block_dim : DEFAULT_BLOCK_DIM;
}

static int lane_count(const weft_command *c) { return weft_lane_count(c->device, c->job.block_dim); }

int weft_command_block_dim(const weft_command *command) { return command ? command->job.block_dim : 0; }

static weft_status bind_block(weft_command *c, const weft_launch_desc *desc) {
    const char *name = c->kernel->function.name;
    if (desc->block_dim < 0 || desc->block_dim > LARGEST_BLOCK_DIM) {
        return FAIL(desc->block_dim < 0 || !c->device->info.is_cuda ? WEFT_INVALID_ARGUMENT : WEFT_MISMATCH,
                    "kernel '%s': expected a block_dim of at most %d, but found %d", name, LARGEST_BLOCK_DIM,
                    desc->block_dim);
    }
    if (!c->device->info.is_cuda) c->job.block_dim = lane_count(c);
    int ndim = desc->ndim ? desc->ndim : 1;
    if (!desc->is_tiled) return bind_dim(c, ndim, desc->dim);
    if (ndim < 1 || ndim >= WEFT_MAX_DIMS)
        return FAIL(WEFT_MISMATCH, "kernel '%s': a tiled launch has 1 to %d dimensions of blocks, not %d",
                    name, WEFT_MAX_DIMS - 1, ndim);
    int64_t dim[WEFT_MAX_DIMS];
    memcpy(dim, desc->dim, sizeof dim);
    dim[ndim] = c->job.block_dim = lane_count(c);
    return bind_dim(c, ndim + 1, dim);
}

// `storage` has storage_bytes of zeros.
static weft_status bind_launch(weft_command *c, const weft_launch_desc *desc, char *storage) {
    const weft_function *f = &desc->kernel->function;
    *c = (weft_command){
        .kernel = desc->kernel,
        .device = desc->device,
        .skip_tape = desc->skip_tape,
        .checks_late = desc->checks_late,
        .job = {.adjoint = desc->adjoint, .block_dim = desc->block_dim, .max_blocks = desc->max_blocks}};
    attach_storage(c, storage);
    if (!c->device && desc->stream) c->device = weft_stream_describe(desc->stream)->device;
    if (!c->device) WEFT_TRY(weft_device_get(NULL, &c->device));
    if (desc->arg_count != f->parameter_count) {
        weft_fail(WEFT_MISMATCH, "kernel '%s' takes %d arguments, but was given %d", f->name,
                  f->parameter_count, desc->arg_count);
        if (desc->arg_count >= 0 && desc->arg_count < f->parameter_count)
            error_annotate("the first without one is '%s'", f->parameters[desc->arg_count].name);
        else if (f->parameter_count)
            error_annotate("its last parameter is '%s'", f->parameters[f->parameter_count - 1].name);
        return WEFT_MISMATCH;
    }
    REQUIRE(desc->args || !desc->arg_count);
    WEFT_TRY(bind_block(c, desc));
    for (int i = 0, slot = 0; i < f->parameter_count; slot += f->parameters[i++].type->array_count) {
        WEFT_TRY(bind_argument(c, i, slot, &desc->args[i],
                               desc->adjoint && desc->adjoint_args ? &desc->adjoint_args[i] : NULL));
    }
    return kernel_for_block(c->kernel, lane_count(c), &c->kernel);
}

// ---- Making and changing

// The kernel for the types of the arguments.
static weft_status specialize(const weft_launch_desc *desc, weft_kernel **out) {
    REQUIRE(desc->args && desc->arg_count > 0);
    const weft_type **types = calloc((size_t)desc->arg_count, sizeof(weft_type *));
    if (!types) return OUT_OF_MEMORY();
    for (int i = 0; i < min_i64(desc->arg_count, desc->kernel->function.parameter_count); i++) {
        const weft_arg *arg = &desc->args[i];
        const weft_type *declared = desc->kernel->function.parameters[i].type;
        types[i] = !declared->is_generic ? declared
                   : arg->array
                       ? weft_type_array_in(declared->layout, arg->array->info.type, arg->array->info.ndim)
                       : arg->type;
    }
    weft_status status = weft_kernel_specialize(desc->kernel, types, desc->arg_count, out);
    free(types);
    return status;
}

// Runs the launch, or with `out` keeps it. Most launches fit on the stack.
static weft_status bind_and_use(const weft_launch_desc *desc, bool follows_held, weft_command **out) {
    REQUIRE(desc);
    REQUIRE(desc->kernel);
    if (!desc->kernel->signature) {
        weft_launch_desc concrete = *desc;
        WEFT_TRY(specialize(desc, &concrete.kernel));
        return bind_and_use(&concrete, follows_held, out);
    }
    _Alignas(16) char small[4096];
    size_t bytes = storage_bytes(desc->kernel);
    char *storage = bytes <= sizeof small ? memset(small, 0, bytes) : calloc(1, bytes);
    if (!storage) return OUT_OF_MEMORY();
    weft_command c;
    weft_status status = bind_launch(&c, desc, storage);
    if (status == WEFT_OK) status = out ? resolve_kept(&c) : command_resolve(&c);
    if (status == WEFT_OK && follows_held) status = held_note_command(&c, !out);
    if (status == WEFT_OK)
        status = out ? command_clone(&c, c.job.adjoint, out) : weft_command_launch_on(&c, desc->stream);
    object_list_release(c.objects);
    if (storage != small) free(storage);
    return status;
}

weft_status weft_launch(const weft_launch_desc *desc) { return bind_and_use(desc, true, NULL); }
weft_status launch_without_holding(const weft_launch_desc *desc) { return bind_and_use(desc, false, NULL); }

weft_status weft_command_create(const weft_launch_desc *desc, weft_command **out) {
    REQUIRE(out);
    *out = NULL;
    return bind_and_use(desc, true, out);
}

// The first slot of an indexed array is its data; no other slot of an indirect array has a gradient.
static weft_status bind_adjoint(weft_command *c, int index, int first_slot, const weft_arg *adjoint) {
    const weft_parameter *parameter = &c->kernel->function.parameters[index];
    const weft_type *type = parameter->type;
    if (adjoint->type ? adjoint->type != type : adjoint->array && !type->element)
        return fail_argument(c, WEFT_MISMATCH, parameter->name, "expected %s as its adjoint", type->name);
    int count = type->element ? type->layout <= WEFT_LAYOUT_INDEXED : type->array_count;
    for (int i = 0; i < count; i++) {
        weft_array *array = c->arrays[2 * (size_t)(first_slot + i)], *grad = array_in(adjoint, type, i);
        if (grad && !array)
            return fail_argument(c, WEFT_MISMATCH, parameter->name, "set the array before its adjoint");
        WEFT_TRY(bind_array(c, first_slot + i, array, grad));
    }
    return WEFT_OK;
}

// Changes a copy that holds no references, and adopts it if it resolves.
static weft_status change(weft_command *command, int index, const weft_arg *arg, bool is_adjoint, int ndim,
                          const int64_t *dim) {
    size_t bytes = storage_bytes(command->kernel);
    char *storage = malloc(bytes);
    if (!storage) return OUT_OF_MEMORY();
    weft_command c = *command;
    c.objects = NULL;
    attach_storage(&c, memcpy(storage, command->job.arguments, bytes));
    int first_slot = 0;
    for (int i = 0; i < index; i++) first_slot += c.kernel->function.parameters[i].type->array_count;
    weft_status status = !arg         ? bind_dim(&c, ndim, dim)
                         : is_adjoint ? bind_adjoint(&c, index, first_slot, arg)
                                      : bind_argument(&c, index, first_slot, arg, NULL);
    if (status == WEFT_OK) status = resolve_kept(&c);
    if (status == WEFT_OK) status = held_note_command(&c, false);
    object_list_release(status == WEFT_OK ? command->objects : c.objects);
    if (status == WEFT_OK) {
        for (int m = 0; m < memory_count(c.kernel); m++) weft_array_retain(c.arrays[m]);
        for (int m = 0; m < memory_count(c.kernel); m++) weft_array_release(command->arrays[m]);
        *command = c;
        attach_storage(command, memcpy(command + 1, storage, bytes));
    }
    free(storage);
    return status;
}

static weft_status change_argument(weft_command *command, int index, const weft_arg *arg, bool is_adjoint) {
    REQUIRE(command);
    REQUIRE(arg);
    if (!weft_kernel_parameter(command->kernel, index))
        return FAIL(WEFT_OUT_OF_RANGE, "kernel '%s' has no parameter %d", command->kernel->function.name,
                    index);
    if (is_adjoint && !command->job.adjoint)
        return FAIL(WEFT_MISMATCH, "this launch of kernel '%s' runs forward, so it takes no adjoints",
                    command->kernel->function.name);
    return change(command, index, arg, is_adjoint, 0, NULL);
}

weft_status weft_command_set_arg(weft_command *command, int index, const weft_arg *arg) {
    return change_argument(command, index, arg, false);
}

weft_status weft_command_set_adjoint_arg(weft_command *command, int index, const weft_arg *arg) {
    return change_argument(command, index, arg, true);
}

weft_status weft_command_set_dim(weft_command *command, int ndim, const int64_t *dim) {
    REQUIRE(command);
    REQUIRE(dim);
    return change(command, 0, NULL, false, ndim, dim);
}
