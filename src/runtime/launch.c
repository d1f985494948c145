// Launches: binding arguments, picking a variant, and checking what the kernel is known to do.
#include "runtime/timing.h"

#include <inttypes.h>
#include <stdio.h>

// The fast variant counts items and bytes in 32 bits, with room to run past the end.
static const int64_t FAST_LIMIT = INT32_MAX - (1 << 24);

static int memory_count(const weft_kernel *kernel) { return 2 * kernel->signature->slots.count; }
static const ir_slot *slot_of(const weft_command *c, int memory) {
    return &c->kernel->signature->slots.items[memory / 2];
}

static weft_status PRINTF_LIKE(4)
    fail_argument(const weft_command *c, weft_status status, const char *name, const char *format, ...) {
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
    for (int m = 0; m < memory_count(c->kernel); m++) {
        if (m % 2 && adjoint && !command->job.adjoint) c->arrays[m] = weft_array_grad(c->arrays[m - 1]);
        weft_array_retain(c->arrays[m]);
    }
    c->job.adjoint = adjoint;
    *out = c;
    return WEFT_OK;
}

weft_status command_derive(const weft_command *launch, weft_kernel *kernel, bool adjoint,
                           weft_command **out) {
    weft_command *c = calloc(1, sizeof *c + storage_bytes(kernel));
    if (!c) return OUT_OF_MEMORY();
    *c = *launch;
    c->kernel = weft_kernel_retain(kernel);
    c->job.adjoint = adjoint;
    c->job.tangent = true;
    attach_storage(c, memcpy(c + 1, launch->job.arguments, launch->job.argument_bytes));
    *out = c;
    return WEFT_OK;
}

void weft_command_release(weft_command *command) {
    if (!command) return;
    for (int m = 0; m < memory_count(command->kernel); m++) weft_array_release(command->arrays[m]);
    weft_kernel_release(command->kernel);
    free(command);
}

// ---- Binding

static weft_status bind_array(weft_command *c, int slot_number, weft_array *array, weft_array *grad) {
    const ir_slot *slot = slot_of(c, 2 * slot_number);
    if (array && (array->info.type != slot->type->element || array->info.ndim != slot->type->ndim)) {
        const weft_type *found = weft_type_array(array->info.type, array->info.ndim);
        return fail_argument(c, WEFT_MISMATCH, slot->name, "expected %s, but found %s", slot->type->name,
                             found ? found->name : "another array");
    }
    if (array && array->info.device != c->device && array->info.size && !launch_may_use(c->device, array)) {
        return fail_argument(c, WEFT_MISMATCH, slot->name,
                             "expected an array on %s, where the kernel is launched, but it is on %s",
                             c->device->info.alias, array->info.device->info.alias);
    }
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

// `storage` has storage_bytes of zeros.
static weft_status bind_launch(weft_command *c, const weft_launch_desc *desc, char *storage) {
    enum { LARGEST_BLOCK = 1024 };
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
    if (desc->block_dim < 0 || desc->block_dim > LARGEST_BLOCK) {
        return FAIL(desc->block_dim < 0 ? WEFT_INVALID_ARGUMENT : WEFT_MISMATCH,
                    "kernel '%s': expected a block_dim of at most %d, but found %d", f->name, LARGEST_BLOCK,
                    desc->block_dim);
    }
    WEFT_TRY(bind_dim(c, desc->ndim ? desc->ndim : 1, desc->dim));
    for (int i = 0, slot = 0; i < f->parameter_count; slot += f->parameters[i++].type->array_count) {
        WEFT_TRY(bind_argument(c, i, slot, &desc->args[i],
                               desc->adjoint && desc->adjoint_args ? &desc->adjoint_args[i] : NULL));
    }
    return WEFT_OK;
}

// ---- Resolving

// These two return whether the fast variant can take what they wrote.
static bool write_grid(const weft_command *c, int tid_rank) {
    launch_grid *grid = (launch_grid *)c->job.arguments;
    grid->total = grid->repeat = 1;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        int64_t extent = d < c->ndim ? c->dim[d] : 1;
        grid->extent[d] = d < tid_rank ? (int32_t)extent : 1;
        grid->total *= extent;
        if (d >= tid_rank) grid->repeat *= extent;
    }
    return grid->repeat == 1 && grid->total <= FAST_LIMIT;
}

static bool write_slots(const weft_command *c) {
    bool fits = true;
    for (int m = 0; m < memory_count(c->kernel); m++) {
        const weft_array *array = c->arrays[m];
        const ir_slot *slot = slot_of(c, m);
        uint64_t *words = (uint64_t *)(c->job.arguments + slot->offset_bytes);
        c->memories[m] = (launch_memory){array ? array->view.data : NULL, array ? array->extent_bytes : 0,
                                         slot->offset_bytes};
        words[m % 2] = (uintptr_t)c->memories[m].data;
        if (m % 2) continue;
        fits &= !array || (array->info.is_contiguous && array->extent_bytes <= (size_t)FAST_LIMIT);
        words += array_slot_bytes(0) / sizeof *words;
        for (int d = 0; d < slot->type->ndim; d++) {
            *words++ = array ? (uint64_t)array->view.shape[d] : 0;
            *words++ = array ? (uint64_t)array->view.strides_bytes[d] : 0;
        }
    }
    return fits;
}

static bool is_written(const memory_facts *facts) { return facts->stored || facts->updated; }

// The numbers in the facts of a derivative are those of the forward pass.
static weft_status located(const weft_command *c, uint32_t access, weft_status status) {
    return c->job.adjoint || c->job.tangent ? status
                                            : kernel_locate_error(c->kernel, c->form, access, status);
}

static weft_status check_memory(const weft_command *c, int m, const memory_facts *facts) {
    const weft_array *array = c->arrays[m];
    const launch_grid *grid = (const launch_grid *)c->job.arguments;
    const char *name = slot_of(c, m)->name;
    if (array && array->info.read_only && is_written(facts)) {
        return fail_argument(c, WEFT_MISMATCH, name, "the kernel writes %s, which is read-only",
                             m % 2 ? "its gradient" : "this array");
    }
    if (!facts->always_accessed || facts->assumed) return WEFT_OK;
    if (!array || !array->info.size)
        return located(c, facts->always_accessed,
                       fail_argument(c, WEFT_MISMATCH, name, "every thread uses this array, but it is %s",
                                     array ? "empty" : "None"));
    for (int d = 0; d < array->info.ndim; d++) {
        if (facts->reach[d].tid < 0) continue;
        int64_t last =
            facts->reach[d].offset + facts->reach[d].scale * ((int64_t)grid->extent[facts->reach[d].tid] - 1);
        if (last < array->info.shape[d]) continue;
        return located(c, facts->reach[d].access,
                       fail_argument(c, WEFT_MISMATCH, name,
                                     "a launch of %s would reach index %" PRId64
                                     " in dimension %d of shape %s",
                                     describe_shape(c->ndim, c->dim).chars, last, d,
                                     describe_shape(array->info.ndim, array->info.shape).chars));
    }
    return WEFT_OK;
}

typedef struct overlaps {
    bool any;
    bool show_order; // threads meet in them
    int lost_read,
        lost_to; // an adjoint reads the first, and the forward pass may have written it through the second
} overlaps;

static overlaps find_overlaps(const weft_command *c, const kernel_facts *facts) {
    overlaps found = {.lost_read = -1};
    for (int w = 0; w < (int)facts->memory_count; w++) {
        const memory_facts *writer = &facts->memories[w];
        for (int r = 0; writer->first_write && c->arrays[w] && r < (int)facts->memory_count; r++) {
            const memory_facts *other = &facts->memories[r];
            if (r == w || !c->arrays[r] || !(other->read || is_written(other)) ||
                !arrays_overlap(c->arrays[w], c->arrays[r]))
                continue;
            bool in_step = writer->partition && writer->partition == other->partition &&
                           views_equal(&c->arrays[w]->view, &c->arrays[r]->view);
            found.any = true;
            found.show_order |= !in_step && !(writer->only_sums && other->only_sums);
            bool is_safe = in_step && other->last_read < writer->first_write && !other->read_late &&
                           !(other->last_read && writer->read_late);
            if ((c->job.adjoint || c->job.tangent) && w % 2 == 0 && other->read && !is_safe) {
                found.lost_read = r;
                found.lost_to = w;
            }
        }
    }
    return found;
}

weft_status command_resolve(weft_command *c) {
    int tid_rank;
    WEFT_TRY(kernel_tid_rank(c->kernel, &tid_rank));
    for (int d = 0; d < min_i64(c->ndim, tid_rank); d++) {
        if (c->dim[d] <= INT32_MAX) continue;
        return FAIL(
            WEFT_INVALID_ARGUMENT,
            "kernel '%s': expected launch dimensions of at most %d where wp.tid() counts them, but found %s",
            c->kernel->function.name, INT32_MAX, describe_shape(c->ndim, c->dim).chars);
    }
    bool fits = write_grid(c, tid_rank);
    fits &= write_slots(c);
    fits &= c->device->info.is_cuda || !c->kernel->options.disable_lanes;
    c->job.entry = NULL;
    if (!((const launch_grid *)c->job.arguments)->total) return WEFT_OK;

    const loaded_form *form;
    weft_build_desc desc = {.adjoint = c->job.adjoint, .tangent = c->job.tangent, .general = !fits};
    WEFT_TRY(kernel_load(c->kernel, c->device, desc, &form));
    overlaps found = find_overlaps(c, form->facts);
    if (found.any && fits) {
        desc.general = true;
        WEFT_TRY(kernel_load(c->kernel, c->device, desc, &form));
        found = find_overlaps(c, form->facts);
    }
    c->form = form;
    if (form->facts->needs_one_thread && ((const launch_grid *)c->job.arguments)->total > 1) {
        weft_fail(WEFT_GRADIENT_ERROR,
                  "the gradient of kernel '%s' needs the value read here, which another thread of the same "
                  "launch may have written; write to another array",
                  c->kernel->function.name);
        return kernel_locate_error(c->kernel, form, form->facts->needs_one_thread, WEFT_GRADIENT_ERROR);
    }
    if (found.lost_read >= 0) {
        return fail_argument(c, WEFT_GRADIENT_ERROR, slot_of(c, found.lost_read)->name,
                             "the gradient needs its values, but the kernel may overwrite them through '%s' "
                             "before it reads them; pass separate arrays",
                             slot_of(c, found.lost_to)->name);
    }
    for (int m = 0; m < memory_count(c->kernel); m++) WEFT_TRY(check_memory(c, m, &form->facts->memories[m]));

    // Threads that share an index meet wherever they both read and write.
    bool repeats = ((const launch_grid *)c->job.arguments)->repeat > 1;
    for (int m = 0; repeats && m < memory_count(c->kernel); m++)
        found.show_order |= form->facts->memories[m].stored;
    c->job.entry = form->entry;
    c->job.facts = form->facts;
    c->job.general = form->desc.general;
    c->job.ordered =
        form->facts->ordered || (found.show_order && c->kernel->options.cpu_order != WEFT_ORDER_NEVER);
    c->device->backend->prepare(&c->job);
    return WEFT_OK;
}

// For a command that is kept.
static weft_status resolve_kept(weft_command *c) {
    weft_status status = command_resolve(c);
    c->is_unfit = c->checks_late && status == WEFT_MISMATCH;
    return c->is_unfit ? WEFT_OK : status;
}

static weft_status explain_unfit(const weft_command *command) {
    weft_command *c;
    WEFT_TRY(command_clone(command, command->job.adjoint, &c));
    weft_status status = command_resolve(c);
    weft_command_release(c);
    return status;
}

// ---- Running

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
    if (q->scope.keeper) WEFT_TRY(keeper_add(q->scope.keeper, &kept_kernel, c->kernel));
    if (q->scope.keeper && record) WEFT_TRY(graph_add_check(&q->scope, c, record));
    WEFT_TRY(TIMED(timing_start_launch(q, c), q->backend->launch(q->device, q->handle, &c->job)));
    if (q->scope.keeper) return WEFT_OK;
    if (record) return command_report(c, record);
    return q->stream && verifies_launches ? weft_stream_synchronize(q->stream) : WEFT_OK;
}

// `record` is NULL unless the kernel can fail.
static weft_status submit(const weft_command *c, weft_array *record) {
    queue q;
    weft_status status = queue_open(c->device, &q);
    return queue_close(&q, status == WEFT_OK ? submit_to(&q, c, record) : status);
}

weft_status command_report(const weft_command *c, weft_array *record) {
    launch_failure failure;
    WEFT_TRY(weft_array_read(record, &failure, sizeof failure));
    return failure.check ? kernel_report_failure(c->kernel, c->form, &failure) : WEFT_OK;
}

// A graph zeroes its records before each launch, so that a loop in it does not wipe out a failure.
static weft_status run_checked(weft_command *c) {
    weft_array *record;
    weft_array_desc desc = {.type = weft_type_scalar(WEFT_INT64),
                            .device = c->device,
                            .shape = {sizeof(launch_failure) / sizeof(int64_t)},
                            .uninitialized = is_captured(c->device)};
    takes_no_spares = true;
    weft_status status = weft_array_create(&desc, &record);
    takes_no_spares = false;
    WEFT_TRY(status);
    ((launch_grid *)c->job.arguments)->failure = (uintptr_t)record->info.data;
    status = submit(c, record);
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
    if (status == WEFT_OK) status = c->job.facts->can_fail ? run_checked(c) : submit(c, NULL);
    weft_command_release(c);
    return status;
}

weft_status command_run(const weft_command *c) {
    if (c->is_unfit) return explain_unfit(c);
    if (logs_launches) log_launch(c);
    if (!c->job.entry) return WEFT_OK;
    weft_status status =
        c->job.facts->can_fail || c->job.facts->assumes_gradients ? run_with_extras(c) : submit(c, NULL);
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
static weft_status bind_and_use(const weft_launch_desc *desc, weft_command **out) {
    REQUIRE(desc);
    REQUIRE(desc->kernel);
    if (!desc->kernel->signature) {
        weft_launch_desc concrete = *desc;
        WEFT_TRY(specialize(desc, &concrete.kernel));
        return bind_and_use(&concrete, out);
    }
    _Alignas(16) char small[4096];
    size_t bytes = storage_bytes(desc->kernel);
    char *storage = bytes <= sizeof small ? memset(small, 0, bytes) : calloc(1, bytes);
    if (!storage) return OUT_OF_MEMORY();
    weft_command c;
    weft_status status = bind_launch(&c, desc, storage);
    if (status == WEFT_OK) status = out ? resolve_kept(&c) : command_resolve(&c);
    if (status == WEFT_OK)
        status = out ? command_clone(&c, c.job.adjoint, out) : weft_command_launch_on(&c, desc->stream);
    if (storage != small) free(storage);
    return status;
}

weft_status weft_launch(const weft_launch_desc *desc) { return bind_and_use(desc, NULL); }

weft_status weft_command_create(const weft_launch_desc *desc, weft_command **out) {
    REQUIRE(out);
    *out = NULL;
    return bind_and_use(desc, out);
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
    attach_storage(&c, memcpy(storage, command->job.arguments, bytes));
    int first_slot = 0;
    for (int i = 0; i < index; i++) first_slot += c.kernel->function.parameters[i].type->array_count;
    weft_status status = !arg         ? bind_dim(&c, ndim, dim)
                         : is_adjoint ? bind_adjoint(&c, index, first_slot, arg)
                                      : bind_argument(&c, index, first_slot, arg, NULL);
    if (status == WEFT_OK) status = resolve_kept(&c);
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
