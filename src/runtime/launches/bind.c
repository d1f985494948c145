// The first step of a launch: checks the arguments against the parameters, and stores them in a command.
#include "runtime/launches/args.h"
#include "runtime/launches/launch.h"
#include "runtime/objects/object.h"

// ---- Arguments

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
    const ir_slot *slot = slot_at(c, slot_number);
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
    if (array && !grad) grad = array->grad;
    c->slots[slot_number] = (bound_array){.values = array, .gradient = array ? grad : NULL};
    return WEFT_OK;
}

// The array for slot `i` of a parameter of `type`. `arg` may be NULL.
static weft_array *array_in(const weft_arg *arg, const weft_type *type, int i) {
    if (arg && arg->type == type && arg->arrays)
        return arg_check_size(arg) == WEFT_OK ? arg->arrays[i] : NULL;
    return arg && type->element && !i ? arg->array : NULL;
}

static const char *describe_argument(const weft_arg *arg, bool has_value) {
    if (arg->array) return "an array";
    if (arg->data && !arg->type)
        return "a value whose type is NULL, which weft_type_named gives for an unknown name";
    return has_value ? arg->type->name : "None";
}

static weft_status bind_argument(weft_command *c, int index, int first_slot, const weft_arg *arg,
                                 const weft_arg *adjoint) {
    const weft_parameter *parameter = &c->kernel->function.parameters[index];
    const weft_type *type = parameter->type;
    // A strided array serves as an indexed one with no indices, and None as an array of any layout.
    bool is_array = type->element && !arg->type && (!arg->array || type->layout <= WEFT_LAYOUT_INDEXED);
    bool is_given = arg->type && (arg->data || arg->type->layout);
    if (!is_array && (arg->type != type || !is_given || type->kind == WEFT_TYPE_ARRAY)) {
        return fail_argument(c, WEFT_MISMATCH, parameter->name, "expected %s, but found %s", type->name,
                             describe_argument(arg, is_given));
    }
    if (arg->data && arg_check_size(arg) != WEFT_OK)
        return fail_argument(c, WEFT_MISMATCH, parameter->name, "%s", weft_last_error());
    if (!type->element && arg->data)
        memcpy(c->job.arguments + c->kernel->signature->value_offsets[index], arg_data(arg),
               type->size_bytes);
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

static int first_slot_of(const weft_command *c, int index) {
    int slot = 0;
    for (int i = 0; i < index; i++) slot += c->kernel->function.parameters[i].type->array_count;
    return slot;
}

weft_status launch_bind_argument(weft_command *c, int index, const weft_arg *arg) {
    return bind_argument(c, index, first_slot_of(c, index), arg, NULL);
}

// The first slot of an indexed array is its data; no other slot of an indirect array has a gradient.
weft_status launch_bind_adjoint(weft_command *c, int index, const weft_arg *adjoint) {
    const weft_parameter *parameter = &c->kernel->function.parameters[index];
    const weft_type *type = parameter->type;
    if (adjoint->type ? adjoint->type != type : adjoint->array && !type->element)
        return fail_argument(c, WEFT_MISMATCH, parameter->name, "expected %s as its adjoint", type->name);
    int first_slot = first_slot_of(c, index),
        count = type->element ? type->layout <= WEFT_LAYOUT_INDEXED : type->array_count;
    for (int i = 0; i < count; i++) {
        weft_array *array = c->slots[first_slot + i].values, *grad = array_in(adjoint, type, i);
        if (grad && !array)
            return fail_argument(c, WEFT_MISMATCH, parameter->name, "set the array before its adjoint");
        WEFT_TRY(bind_array(c, first_slot + i, array, grad));
    }
    return WEFT_OK;
}

// ---- Threads and blocks

weft_status launch_bind_dim(weft_command *c, int ndim, const int64_t *dim) {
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
    if (device && !device_is_gpu(device) && !has_cpu_blocks) return 1;
    return block_dim ? block_dim : DEFAULT_BLOCK_DIM;
}

static int lane_count(const weft_command *c, const weft_launch_desc *desc) {
    return weft_lane_count(desc->has_cpu_blocks ? NULL : c->device, c->job.block_dim);
}

int weft_command_block_dim(const weft_command *command) { return command ? command->job.block_dim : 0; }

static weft_status bind_block(weft_command *c, const weft_launch_desc *desc) {
    const char *name = c->kernel->function.name;
    if (desc->block_dim < 0 || desc->block_dim > LARGEST_BLOCK_DIM) {
        return FAIL(desc->block_dim < 0 || !device_is_gpu(c->device) ? WEFT_INVALID_ARGUMENT : WEFT_MISMATCH,
                    "kernel '%s': expected a block_dim of at most %d, but found %d", name, LARGEST_BLOCK_DIM,
                    desc->block_dim);
    }
    if (!device_is_gpu(c->device)) c->job.block_dim = lane_count(c, desc);
    int ndim = ndim_or_count(desc->ndim, desc->dim);
    if (!desc->is_tiled) return launch_bind_dim(c, ndim, desc->dim);
    if (ndim < 1 || ndim >= WEFT_MAX_DIMS)
        return FAIL(WEFT_MISMATCH, "kernel '%s': a tiled launch has 1 to %d dimensions of blocks, not %d",
                    name, WEFT_MAX_DIMS - 1, ndim);
    int64_t dim[WEFT_MAX_DIMS];
    memcpy(dim, desc->dim, sizeof dim);
    dim[ndim] = c->job.block_dim = lane_count(c, desc);
    return launch_bind_dim(c, ndim + 1, dim);
}

// ---- The whole

static weft_status fail_argument_count(const weft_function *f, int count) {
    weft_fail(WEFT_MISMATCH, "kernel '%s' takes %d arguments, but was given %d", f->name, f->parameter_count,
              count);
    if (count >= 0 && count < f->parameter_count)
        error_annotate("the first without one is '%s'", f->parameters[count].name);
    else if (f->parameter_count)
        error_annotate("its last parameter is '%s'", f->parameters[f->parameter_count - 1].name);
    return WEFT_MISMATCH;
}

weft_status launch_bind(weft_command *c, const weft_launch_desc *desc, char *storage) {
    const weft_function *f = &desc->kernel->function;
    *c = (weft_command){
        .kernel = desc->kernel,
        .device = desc->device,
        .skip_tape = desc->skip_tape,
        .checks_late = desc->checks_late,
        .job = {.adjoint = desc->adjoint, .block_dim = desc->block_dim, .max_blocks = desc->max_blocks}};
    command_attach_storage(c, storage);
    if (!c->device && desc->stream) c->device = weft_stream_describe(desc->stream)->device;
    if (!c->device) WEFT_TRY(weft_device_get(NULL, &c->device));
    if (desc->arg_count != f->parameter_count) return fail_argument_count(f, desc->arg_count);
    REQUIRE(desc->args || !desc->arg_count);
    WEFT_TRY(bind_block(c, desc));
    const weft_arg *adjoints = desc->adjoint ? desc->adjoint_args : NULL;
    for (int i = 0, first_slot = 0; i < f->parameter_count; i++) {
        WEFT_TRY(bind_argument(c, i, first_slot, &desc->args[i], adjoints ? &adjoints[i] : NULL));
        first_slot += f->parameters[i].type->array_count;
    }
    return kernel_for_block(c->kernel, lane_count(c, desc), &c->kernel);
}
