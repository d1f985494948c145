// Copies and fills of indirect arrays.
//
// Gathering and scattering on one device is a launch of a library kernel, so elements are found as in any
// kernel, and tapes and graphs treat it as any launch. All else, such as another device, goes through a dense
// array and copy.c.
#include "compiler/types.h"
#include "runtime/arrays/copy.h"
#include "runtime/arrays/held.h"
#include "runtime/hook.h"
#include "runtime/indirect/indirect.h"
#include "runtime/launches/launch.h"

static bool is_strided(const weft_indirect *x) {
    bool has_indices = false;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) has_indices |= x->info.arrays[1 + d] != NULL;
    return !has_indices && !indirect_is_fabric(x);
}

// ---- On one device

// One side of a launch, which owns its arrays.
typedef struct operand {
    weft_arg arg;
    weft_array *arrays[1 + WEFT_MAX_DIMS];
} operand;

// Dimensions of extent 1 go in front, up to `ndim`.
static weft_status operand_open(const weft_indirect *x, int ndim, operand *out) {
    const weft_type *type = x->info.type;
    weft_array *data = x->info.arrays[0];
    int added = ndim - type->ndim;
    for (int d = 0; d < type->ndim; d++)
        out->arrays[1 + added + d] = weft_array_retain(x->info.arrays[1 + d]);
    if (added) {
        view v = {data->view.data, data->view.element_bytes, ndim, {1, 1, 1, 1}};
        memcpy(v.shape + added, data->view.shape, (size_t)type->ndim * sizeof(int64_t));
        memcpy(v.strides_bytes + added, data->view.strides_bytes, (size_t)type->ndim * sizeof(int64_t));
        WEFT_TRY(array_view(data, &v, &out->arrays[0]));
    } else {
        out->arrays[0] = weft_array_retain(data);
    }
    out->arg = is_strided(x) ? weft_arg_array(out->arrays[0])
                             : (weft_arg){.type = weft_type_array_in(type->layout, type->element, ndim),
                                          .arrays = out->arrays};
    return WEFT_OK;
}

// Replaces `*indices` by ones where all but the last use of an index is out of range. Otherwise the adjoint
// could credit another of the stores that collide than the one that stayed.
static weft_status drop_repeats(weft_array **indices, int64_t extent) {
    int32_t stage = 0;
    weft_arg args[] = {weft_arg_array(*indices), {0}, {0}, weft_arg_value((*indices)->info.type, &stage)};
    weft_launch_desc desc = {
        .device = (*indices)->info.device, .dim = {(*indices)->info.size}, .args = args, .arg_count = 4};
    WEFT_TRY(library_kernel(KERNEL_DROP_REPEATS, &desc.kernel));
    weft_array_desc of_last = {
        (*indices)->info.type, desc.device, 1, {min_i64(extent, INT32_MAX)}, .uninitialized = true};
    weft_status status = weft_array_create(&of_last, &args[1].array);
    if (status == WEFT_OK) status = array_create_like(*indices, desc.device, &args[2].array);
    for (stage = 0; stage < 3 && status == WEFT_OK; stage++) {
        weft_command *command;
        status = weft_command_create(&desc, &command);
        if (status == WEFT_OK) status = launch_submit(command);
        weft_command_release(command);
    }
    weft_array_release(args[1].array);
    weft_array_release(*indices);
    *indices = args[2].array;
    return status;
}

// A kernel moves the components of a struct, and not its padding or the unused parts of its array fields.
static bool has_gaps(const weft_type *type) {
    if (type_is_numeric(type)) return false;
    size_t size_bytes = 0;
    for (int i = 0; i < type_leaf_count(type); i++) size_bytes += scalar_bytes(type_leaves(type)[i].stored);
    return size_bytes != type->size_bytes;
}

// The same operand, with vectors of unsigned integers for its elements.
static weft_status operand_open_words(const operand *x, operand *out) {
    const weft_type *type = x->arg.type, *element = type ? type->element : x->arrays[0]->info.type;
    size_t word_bytes = element->alignment_bytes;
    weft_scalar word = WEFT_UINT8;
    if (word_bytes == 2) word = WEFT_UINT16;
    if (word_bytes == 4) word = WEFT_UINT32;
    if (word_bytes >= 8) word = WEFT_UINT64;
    const weft_type *words = weft_type_vector(word, (int)(element->size_bytes / scalar_bytes(word)));
    if (!words) return WEFT_INVALID_ARGUMENT;
    for (int i = 1; i <= WEFT_MAX_DIMS; i++) out->arrays[i] = weft_array_retain(x->arrays[i]);
    if (type && type->layout >= WEFT_LAYOUT_FABRIC)
        out->arrays[0] = weft_array_retain(x->arrays[0]);
    else
        WEFT_TRY(weft_array_view(x->arrays[0], words, &out->arrays[0]));
    out->arg =
        type ? (weft_arg){.type = weft_type_array_in(type->layout, words, type->ndim), .arrays = out->arrays}
             : weft_arg_array(out->arrays[0]);
    return WEFT_OK;
}

static void operand_close(const operand *x) {
    for (int i = 0; i <= WEFT_MAX_DIMS; i++) weft_array_release(x->arrays[i]);
}

static weft_status launch_words(weft_launch_desc desc, const operand *dest, const operand *source) {
    operand to = {0}, from = {0};
    weft_status status = operand_open_words(dest, &to);
    if (status == WEFT_OK) status = operand_open_words(source, &from);
    desc.args = (weft_arg[]){to.arg, from.arg};
    desc.skip_tape = true;
    if (status == WEFT_OK) status = launch_without_holding(&desc);
    operand_close(&to);
    operand_close(&from);
    return status;
}

// Words carry every byte but no gradient, so a tape, or a graph that may meet one, also gets the components.
static weft_status launch_operands(weft_launch_desc desc, const operand *dest, const operand *source,
                                   const weft_type *element) {
    if (has_gaps(element)) {
        WEFT_TRY(launch_words(desc, dest, source));
        if (!recording_tape() && !is_captured(desc.device)) return WEFT_OK;
    }
    desc.args = (weft_arg[]){dest->arg, source->arg};
    return launch_without_holding(&desc);
}

static weft_status launch_copy(const weft_indirect *dest, const weft_indirect *source) {
    int rank = dest->info.type->ndim, ndim = rank == 1 ? 1 : WEFT_MAX_DIMS;
    weft_launch_desc desc = {.device = dest->info.device, .ndim = ndim, .dim = {1, 1, 1, 1}, .arg_count = 2};
    memcpy(desc.dim + ndim - rank, dest->info.shape, (size_t)rank * sizeof(int64_t));
    WEFT_TRY(library_kernel(ndim == 1 ? KERNEL_COPY_1D : KERNEL_COPY_4D, &desc.kernel));
    WEFT_TRY(held_inherit(dest->info.arrays[0], source->info.arrays[0]));
    operand to = {0}, from = {0};
    weft_status status = operand_open(dest, ndim, &to);
    if (status == WEFT_OK) status = operand_open(source, ndim, &from);
    for (int d = 0; d < ndim && status == WEFT_OK && recording_tape() && to.arrays[0]->grad; d++) {
        if (to.arrays[1 + d]) status = drop_repeats(&to.arrays[1 + d], to.arrays[0]->info.shape[d]);
    }
    const weft_type *element = dest->info.type->element;
    if (status == WEFT_OK) status = launch_operands(desc, &to, &from, element);
    operand_close(&to);
    operand_close(&from);
    WEFT_TRY(status);
    size_t written_bytes = (size_t)dest->info.size * element->size_bytes;
    return held_after_write(dest->info.arrays[0], source->info.arrays[0], written_bytes, false);
}

// ---- Any pairing

static bool reaches_range(const weft_indirect *fabric, uintptr_t low, uintptr_t high) {
    return fabric->low < high && low < fabric->high;
}

static bool may_overwrite(const weft_indirect *dest, const weft_array *array) {
    if (!array) return false;
    return indirect_is_fabric(dest) ? reaches_range(dest, array->low, array->low + array->extent_bytes)
                                    : arrays_overlap(dest->info.arrays[0], array);
}

static bool may_overlap(const weft_indirect *dest, const weft_indirect *source) {
    bool overlaps = indirect_is_fabric(source) &&
                    (indirect_is_fabric(dest) ? reaches_range(dest, source->low, source->high)
                                              : may_overwrite(source, dest->info.arrays[0]));
    for (int i = 0; i <= WEFT_MAX_DIMS; i++) overlaps |= may_overwrite(dest, source->info.arrays[i]);
    return overlaps;
}

static weft_status copy_values(const weft_indirect *dest, const weft_indirect *source);

// Through a dense array with the device and type of `side`. The two copies cannot both need another.
static weft_status copy_through(const weft_indirect *dest, const weft_indirect *source,
                                const weft_indirect *side) {
    const weft_type *type = side->info.type;
    weft_array_desc desc = {type->element, side->info.device, type->ndim,
                            .requires_grad = recording_tape() && source->info.arrays[0]->grad};
    memcpy(desc.shape, side->info.shape, sizeof desc.shape);
    weft_array *packed;
    WEFT_TRY(weft_array_create(&desc, &packed));
    weft_indirect middle = indirect_of(packed);
    weft_status status = copy_values(&middle, source);
    if (status == WEFT_OK) status = copy_values(dest, &middle);
    weft_array_release(packed);
    return status;
}

// The indices of `dest` are among its own elements, so they are put aside first.
static weft_status copy_with_saved_indices(const weft_indirect *dest, const weft_indirect *source, int slot) {
    weft_indirect apart = *dest;
    WEFT_TRY(array_create_like(dest->info.arrays[slot], dest->info.device, &apart.info.arrays[slot]));
    weft_status status = weft_array_copy(apart.info.arrays[slot], dest->info.arrays[slot], NULL);
    if (status == WEFT_OK) status = copy_values(&apart, source);
    weft_array_release(apart.info.arrays[slot]);
    return status;
}

static weft_status copy_values(const weft_indirect *dest, const weft_indirect *source) {
    if (is_strided(dest) && is_strided(source))
        return weft_array_copy(dest->info.arrays[0], source->info.arrays[0], NULL);
    for (int slot = 1; slot <= WEFT_MAX_DIMS; slot++) {
        if (may_overwrite(dest, dest->info.arrays[slot])) return copy_with_saved_indices(dest, source, slot);
    }
    bool is_across = dest->info.device != source->info.device;
    if (!is_across && dest->info.type->element == source->info.type->element && !may_overlap(dest, source))
        return launch_copy(dest, source);
    const weft_indirect *side = is_strided(source) ? dest : source;
    weft_device *other = side == dest ? source->info.device : dest->info.device;
    if (is_across && device_is_host(side->info.device) && is_captured(other))
        return FAIL(WEFT_MISMATCH, "a copy between a GPU and an indexed or fabric array of the CPU is staged "
                                   "on the host, which a capture cannot do");
    return copy_through(dest, source, side);
}

static weft_status check_operand(const weft_indirect *x, bool is_written) {
    if (indirect_is_fabric(x) && x->info.type->ndim > 1)
        return FAIL(WEFT_MISMATCH, "a jagged fabric array cannot be copied or filled; use a kernel");
    return is_written && x->read_only ? FAIL(WEFT_MISMATCH, "the array is read-only") : indirect_check(x);
}

static weft_status copy(const weft_indirect *dest, const weft_indirect *source) {
    WEFT_TRY(check_operand(dest, true));
    WEFT_TRY(check_operand(source, false));
    const weft_type *to = dest->info.type, *from = source->info.type;
    if (to->element->size_bytes != from->element->size_bytes || to->ndim != from->ndim ||
        memcmp(dest->info.shape, source->info.shape, sizeof dest->info.shape) != 0) {
        return FAIL(WEFT_MISMATCH,
                    "a copy with an indexed or fabric array needs equal shapes and element sizes, but it is "
                    "from %s of %s to %s of %s",
                    describe_shape(from->ndim, source->info.shape).chars, from->element->name,
                    describe_shape(to->ndim, dest->info.shape).chars, to->element->name);
    }
    if (!dest->info.size) return WEFT_OK;
    WEFT_TRY(copy_values(dest, source));
    weft_indirect grads[2] = {*dest, *source};
    for (int i = 0; i < 2; i++) grads[i].info.arrays[0] = grads[i].info.arrays[0]->grad;
    bool has_grads = grads[0].info.arrays[0] && grads[1].info.arrays[0];
    return has_grads && !recording_tape() && !grads[0].info.arrays[0]->info.read_only
               ? copy_values(&grads[0], &grads[1])
               : WEFT_OK;
}

weft_status weft_indirect_copy(const weft_indirect *dest, const weft_indirect *source, weft_stream *stream) {
    REQUIRE(dest);
    REQUIRE(source);
    ON_STREAM(stream ? stream : named_stream);
    return copy(dest, source);
}

// It is a copy from one element that stands for all.
weft_status weft_indirect_fill(const weft_indirect *indirect, const void *value) {
    REQUIRE(indirect);
    WEFT_TRY(check_operand(indirect, true));
    const weft_indirect_info *info = &indirect->info;
    if (!info->size || is_strided(indirect))
        return info->size ? weft_array_fill(info->arrays[0], value) : WEFT_OK;
    weft_array *one, *all = NULL;
    WEFT_TRY(weft_array_create(
        &(weft_array_desc){info->type->element, info->device, 1, {1}, .uninitialized = true}, &one));
    view v = {one->view.data, one->view.element_bytes, info->type->ndim};
    memcpy(v.shape, info->shape, sizeof v.shape);
    weft_status status = array_fill_values(one, value);
    if (status == WEFT_OK) status = array_view(one, &v, &all);
    if (status == WEFT_OK) {
        weft_indirect source = indirect_of(all);
        status = copy_values(indirect, &source);
    }
    if (status == WEFT_OK) status = held_after_write(info->arrays[0], NULL, 0, false);
    weft_array_release(all);
    weft_array_release(one);
    return status;
}
