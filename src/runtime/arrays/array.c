// Making arrays, their gradients and their views.
#include "runtime/arrays/array.h"
#include "compiler/types.h"

#include "runtime/arrays/held.h"
#include "runtime/arrays/typed_uses.h"

#include <inttypes.h>
#include <stdio.h>

_Thread_local loop_step running_step;

shape_text describe_shape(int ndim, const int64_t *shape) {
    shape_text t = {"("};
    size_t used = 1;
    for (int d = 0; d < ndim; d++)
        used +=
            (size_t)snprintf(t.chars + used, sizeof t.chars - used, "%s%" PRId64, d ? ", " : "", shape[d]);
    snprintf(t.chars + used, sizeof t.chars - used, ndim == 1 ? ",)" : ")");
    return t;
}

// Takes over one reference to `memory`, also on failure.
static weft_status array_new(buffer *memory, const weft_type *type, const view *v, bool read_only,
                             weft_array **out) {
    weft_array *array = malloc(sizeof *array);
    if (!array) {
        buffer_release(memory);
        return OUT_OF_MEMORY();
    }
    *array = (weft_array){.references = 1, .view = *v, .buffer = memory};
    int64_t size = view_size(v);
    if (!size) array->view.data = NULL;
    array->info = (weft_array_info){.type = type,
                                    .device = memory->device,
                                    .data = array->view.data,
                                    .ndim = v->ndim,
                                    .size = size,
                                    .is_contiguous = view_is_dense(v),
                                    .read_only = read_only,
                                    .memory = memory->kind};
    memcpy(array->info.shape, v->shape, (size_t)v->ndim * sizeof(int64_t));
    memcpy(array->info.strides_bytes, v->strides_bytes, (size_t)v->ndim * sizeof(int64_t));
    array->low = (uintptr_t)view_extent(&array->view, &array->extent_bytes);
    array->info.extent_bytes = array->extent_bytes;
    *out = array;
    return WEFT_OK;
}

// Allocates what the layout of `v` spans.
static weft_status array_allocate(weft_device *device, weft_memory_kind kind, const weft_type *type, view v,
                                  first_contents contents, weft_array **out) {
    buffer *memory;
    size_t size_bytes;
    v.data = NULL;
    uintptr_t low = (uintptr_t)view_extent(&v, &size_bytes);
    WEFT_TRY(buffer_create(device, kind, size_bytes, contents, &memory));
    v.data = (char *)((uintptr_t)memory->data - low);
    return array_new(memory, type, &v, false, out);
}

static weft_status dense_view(const weft_type *type, int ndim, const int64_t *shape, view *out) {
    if (ndim < 1 || ndim > WEFT_MAX_DIMS)
        return FAIL(WEFT_INVALID_ARGUMENT, "an array has 1 to %d dimensions, not %d", WEFT_MAX_DIMS, ndim);
    *out = (view){.element_bytes = (int64_t)type->size_bytes, .ndim = ndim};
    int64_t bytes = out->element_bytes;
    for (int d = 0; d < ndim; d++) {
        if (shape[d] < 0)
            return FAIL(WEFT_INVALID_ARGUMENT, "the shape %s has a negative extent",
                        describe_shape(ndim, shape).chars);
        if (__builtin_mul_overflow(bytes, max_i64(shape[d], 1), &bytes) || bytes > INT64_MAX / 8) {
            return FAIL(WEFT_INVALID_ARGUMENT, "an array of shape %s and type %s is too large to address",
                        describe_shape(ndim, shape).chars, type->name);
        }
        out->shape[d] = shape[d];
    }
    view_make_dense(out);
    return WEFT_OK;
}

static weft_status read_desc(const weft_array_desc *desc, weft_device **out_device, view *out) {
    REQUIRE(desc);
    if (!desc->type)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "an array's `type` is NULL, which weft_type_named gives for an unknown name");
    if (desc->type->is_generic || desc->type->element) {
        return FAIL(WEFT_INVALID_ARGUMENT, "the elements of an array cannot be of type %s", desc->type->name);
    }
    if ((unsigned)desc->memory > WEFT_MEMORY_MANAGED)
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no kind of memory %d", desc->memory);
    *out_device = desc->device;
    if (!desc->device) WEFT_TRY(weft_device_get(NULL, out_device));
    return dense_view(desc->type, ndim_or_count(desc->ndim, desc->shape), desc->shape, out);
}

// `strides_bytes` may be NULL.
static weft_status set_strides(const weft_type *type, const int64_t *strides_bytes, view *v) {
    uintptr_t address_bits = (uintptr_t)v->data;
    for (int d = 0; d < v->ndim && strides_bytes; d++) {
        int64_t reach, stride = strides_bytes[d];
        if (__builtin_mul_overflow(stride, max_i64(v->shape[d], 1), &reach) || reach > INT64_MAX / 8 ||
            reach < INT64_MIN / 8) {
            return FAIL(WEFT_INVALID_ARGUMENT, "the strides %s are too large to address",
                        describe_shape(v->ndim, strides_bytes).chars);
        }
        v->strides_bytes[d] = stride;
        if (v->shape[d] > 1) address_bits |= (uintptr_t)stride;
    }
    if (address_bits % type->alignment_bytes == 0 || !view_size(v)) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "the address and strides of an array of %s must be multiples of %zu",
                type->name, type->alignment_bytes);
}

static weft_status finish(const weft_array_desc *desc, weft_array **array) {
    weft_status status = desc->requires_grad ? weft_array_require_grad(*array) : WEFT_OK;
    if (status != WEFT_OK) {
        weft_array_release(*array);
        *array = NULL;
    }
    return status;
}

weft_status array_create(const weft_array_desc *desc, first_contents contents, weft_array **out) {
    weft_device *device;
    view v;
    WEFT_TRY(read_desc(desc, &device, &v));
    WEFT_TRY(set_strides(desc->type, desc->strides_bytes, &v));
    WEFT_TRY(array_allocate(device, desc->memory, desc->type, v, contents, out));
    return finish(desc, out);
}

weft_status weft_array_create(const weft_array_desc *desc, weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    return array_create(desc, desc->uninitialized ? CONTENTS_ANY : CONTENTS_ZEROS, out);
}

weft_status array_create_like(const weft_array *like, weft_device *device, weft_array **out) {
    view v = like->view;
    view_make_dense(&v);
    return array_allocate(device, WEFT_MEMORY_UNKNOWN, like->info.type, v, CONTENTS_ANY, out);
}

weft_status array_create_shadow(const weft_array *like, weft_array **out) {
    weft_memory_kind kind = like->buffer->kind;
    if (kind != WEFT_MEMORY_PINNED && (kind != WEFT_MEMORY_MANAGED || like->buffer->allocator))
        kind = WEFT_MEMORY_UNKNOWN;
    return array_allocate(like->info.device, kind, like->info.type, like->view, CONTENTS_ZEROS, out);
}

static weft_status place_view(const weft_type *type, const weft_foreign_memory *memory, view *v) {
    v->data = memory->data;
    if (!v->data && view_size(v))
        return FAIL(WEFT_INVALID_ARGUMENT, "the memory of an array that has elements is NULL");
    return set_strides(type, memory->strides_bytes, v);
}

weft_status weft_array_wrap(const weft_array_desc *desc, const weft_foreign_memory *memory,
                            weft_array **out) {
    REQUIRE(memory);
    weft_device *device = NULL;
    view v;
    weft_status status =
        out ? read_desc(desc, &device, &v) : FAIL(WEFT_INVALID_ARGUMENT, "%s: `out` is NULL", __func__);
    if (out) *out = NULL;
    if (status == WEFT_OK) status = place_view(desc->type, memory, &v);
    buffer *wrapped = status == WEFT_OK ? malloc(sizeof *wrapped) : NULL;
    if (!wrapped) {
        if (memory->release) memory->release(memory->owner);
        return status == WEFT_OK ? OUT_OF_MEMORY() : status;
    }
    *wrapped = (buffer){.references = 1,
                        .device = device,
                        .release = memory->release,
                        .owner = memory->owner,
                        .kind = desc->memory || !device_is_host(device) ? desc->memory : WEFT_MEMORY_HOST,
                        .born_in = running_step};
    wrapped->low = (uintptr_t)view_extent(&v, &wrapped->size_bytes);
    WEFT_TRY(array_new(wrapped, desc->type, &v, memory->read_only, out));
    return finish(desc, out);
}

weft_array *weft_array_retain(weft_array *array) {
    if (array) refcount_retain(&array->references);
    return array;
}

void weft_array_release(weft_array *array) {
    if (!array || !refcount_release(&array->references)) return;
    weft_array_release(array->grad);
    buffer_release(array->buffer);
    free(array);
}

const weft_array_info *weft_array_describe(const weft_array *array) { return array ? &array->info : NULL; }

weft_status weft_array_to_field(const weft_array *array, weft_array_field *out) {
    REQUIRE(out);
    *out = (weft_array_field){0};
    if (!array) return WEFT_OK;
    for (int d = 0; d < array->info.ndim; d++) {
        if (array->info.shape[d] > INT32_MAX || llabs(array->info.strides_bytes[d]) > INT32_MAX) {
            return FAIL(WEFT_INVALID_ARGUMENT,
                        "the extents and byte strides of an array in a stored struct must fit 32 bits");
        }
        out->shape[d] = (int32_t)array->info.shape[d];
        out->strides_bytes[d] = (int32_t)array->info.strides_bytes[d];
    }
    out->data = (uintptr_t)array->info.data;
    out->grad = array->grad ? (uintptr_t)array->grad->info.data : 0;
    out->ndim = (uint16_t)array->info.ndim;
    return WEFT_OK;
}

// ---- Gradients

weft_array *weft_array_grad(const weft_array *array) { return array ? array->grad : NULL; }

weft_status array_check_grad(const weft_array *array, const weft_array *grad) {
    const weft_array_info *a = &array->info, *g = &grad->info;
    bool same_layout = a->ndim == g->ndim;
    for (int d = 0; same_layout && d < a->ndim; d++) {
        same_layout =
            a->shape[d] == g->shape[d] && (a->shape[d] < 2 || a->strides_bytes[d] == g->strides_bytes[d]);
    }
    if (a->type != g->type || a->device != g->device || !same_layout) {
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "expected a gradient of %s with shape %s and strides %s on %s, but found one of %s with "
                    "shape %s and strides %s on %s",
                    a->type->name, describe_shape(a->ndim, a->shape).chars,
                    describe_shape(a->ndim, a->strides_bytes).chars, a->device->info.alias, g->type->name,
                    describe_shape(g->ndim, g->shape).chars, describe_shape(g->ndim, g->strides_bytes).chars,
                    g->device->info.alias);
    }
    return arrays_overlap(array, grad)
               ? FAIL(WEFT_INVALID_ARGUMENT, "an array cannot share memory with its gradient")
               : WEFT_OK;
}

weft_status weft_array_set_grad(weft_array *array, weft_array *grad) {
    REQUIRE(array);
    if (grad) WEFT_TRY(array_check_grad(array, grad));
    for (const weft_array *link = grad; link; link = link->grad) {
        if (link == array)
            return FAIL(WEFT_INVALID_ARGUMENT, "an array cannot be the gradient of its own gradient");
    }
    weft_array *old = array->grad;
    array->grad = weft_array_retain(grad);
    if (grad) array->buffer->has_had_grad = true;
    weft_array_release(old);
    return WEFT_OK;
}

weft_status weft_array_require_grad(weft_array *array) {
    REQUIRE(array);
    array->buffer->has_had_grad = true;
    return array->grad ? WEFT_OK : array_create_shadow(array, &array->grad);
}

bool weft_array_retains_grad(const weft_array *array) {
    return array && array->grad && array->grad->buffer->is_retained;
}

weft_status weft_array_set_retain_grad(weft_array *array, bool retain) {
    REQUIRE(array);
    if (array->grad) array->grad->buffer->is_retained = retain;
    return array->grad || !retain
               ? WEFT_OK
               : FAIL(WEFT_INVALID_ARGUMENT, "retain_grad needs an array with requires_grad");
}

// ---- Views

weft_status array_in_buffer(buffer *memory, const weft_type *type, const view *v, weft_array **out) {
    refcount_retain(&memory->references);
    return array_new(memory, type, v, false, out);
}

weft_status array_view(weft_array *array, const view *v, weft_array **out) {
    refcount_retain(&array->buffer->references);
    WEFT_TRY(array_new(array->buffer, array->info.type, v, array->info.read_only, out));
    if (!array->grad) return WEFT_OK;
    view of_grad = *v;
    of_grad.data =
        (char *)((uintptr_t)array->grad->view.data + ((uintptr_t)v->data - (uintptr_t)array->view.data));
    weft_status status = array_view(array->grad, &of_grad, &(*out)->grad);
    if (status != WEFT_OK) {
        weft_array_release(*out);
        *out = NULL;
    }
    return status;
}

static bool slice_fits(const weft_slice *s, int64_t extent) {
    int64_t last;
    if (!s->drop && s->count <= 0) return s->count == 0;
    if (s->start < 0 || s->start >= extent) return false;
    return s->drop || (s->step && !__builtin_mul_overflow(s->count - 1, s->step, &last) &&
                       last >= -s->start && last < extent - s->start);
}

weft_status weft_array_slice(weft_array *array, const weft_slice *slices, int slice_count, weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(array);
    REQUIRE(slices || !slice_count);
    const view *whole = &array->view;
    if (slice_count < 0 || slice_count > whole->ndim)
        return FAIL(WEFT_OUT_OF_RANGE, "expected at most %d indices, but found %d", whole->ndim, slice_count);
    view v = {.element_bytes = whole->element_bytes, .shape = {1}, .strides_bytes = {whole->element_bytes}};
    int64_t offset_bytes = 0;
    for (int d = 0; d < whole->ndim; d++) {
        weft_slice s = d < slice_count ? slices[d] : (weft_slice){0, whole->shape[d], 1, false};
        if (!slice_fits(&s, whole->shape[d])) {
            return FAIL(WEFT_OUT_OF_RANGE, "the %s at %" PRId64 " does not fit dimension %d of shape %s",
                        s.drop ? "index" : "slice", s.start, d,
                        describe_shape(whole->ndim, whole->shape).chars);
        }
        if (s.drop || s.count) offset_bytes += s.start * whole->strides_bytes[d];
        if (s.drop) continue;
        v.shape[v.ndim] = s.count;
        v.strides_bytes[v.ndim++] = whole->strides_bytes[d] * (s.count > 1 ? s.step : 1);
    }
    v.ndim += !v.ndim;
    v.data = (char *)((uintptr_t)whole->data + (uintptr_t)offset_bytes);
    return array_view(array, &v, out);
}

weft_status weft_array_reshape(weft_array *array, int ndim, const int64_t *shape, weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(array);
    REQUIRE(shape);
    if (!array->info.is_contiguous)
        return FAIL(WEFT_MISMATCH, "only a contiguous array can be reshaped; copy it first");
    int64_t extents[WEFT_MAX_DIMS] = {0};
    int inferred = -1;
    for (int d = 0; d < min_i64(ndim, WEFT_MAX_DIMS); d++) {
        if (shape[d] == -1 && inferred < 0) inferred = d;
        extents[d] = d == inferred ? 1 : shape[d];
    }
    view v;
    WEFT_TRY(dense_view(array->info.type, ndim, extents, &v));
    if (inferred >= 0 && view_size(&v)) v.shape[inferred] = array->info.size / view_size(&v);
    if (view_size(&v) != array->info.size) {
        return FAIL(WEFT_MISMATCH, "%" PRId64 " elements do not make the shape %s", array->info.size,
                    describe_shape(ndim, shape).chars);
    }
    view_make_dense(&v);
    v.data = array->view.data;
    return array_view(array, &v, out);
}

weft_status weft_array_transpose(weft_array *array, const int *axes, weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(array);
    view v = array->view;
    for (int d = 0, used = 0; d < v.ndim; d++) {
        int axis = axes ? axes[d] : v.ndim - 1 - d;
        if (axis < 0 || axis >= v.ndim || (used & 1 << axis))
            return FAIL(WEFT_MISMATCH, "expected each of the axes 0 to %d once, but found %d", v.ndim - 1,
                        axis);
        used |= 1 << axis;
        v.shape[d] = array->view.shape[axis];
        v.strides_bytes[d] = array->view.strides_bytes[axis];
    }
    return array_view(array, &v, out);
}

// The extents that the components of a vector or matrix make.
static int component_shape(const weft_type *type, int64_t out[2]) {
    out[0] = type->rows;
    out[1] = type->columns;
    return type->kind == WEFT_TYPE_MATRIX ? 2 : 1;
}

static bool split_elements(const weft_type *from, const weft_type *to, view *v) {
    int64_t inner[2];
    int count = component_shape(from, inner);
    if (to->size_bytes != from->alignment_bytes || v->ndim + count > WEFT_MAX_DIMS) return false;
    for (int i = 0; i < count; i++) {
        v->shape[v->ndim] = inner[i];
        v->strides_bytes[v->ndim++] = v->element_bytes /= inner[i];
    }
    return true;
}

static bool join_elements(const weft_type *from, const weft_type *to, view *v) {
    int64_t inner[2];
    int count = component_shape(to, inner);
    if (from->size_bytes != to->alignment_bytes || v->ndim < count) return false;
    for (bool is_empty = !view_size(v); count--; v->element_bytes *= inner[count]) {
        int d = --v->ndim;
        if (v->shape[d] != inner[count] ||
            (inner[count] > 1 && !is_empty && v->strides_bytes[d] != v->element_bytes))
            return false;
    }
    if (!v->ndim) *v = (view){v->data, v->element_bytes, 1, {1}, {v->element_bytes}};
    return true;
}

weft_status weft_array_view(weft_array *array, const weft_type *type, weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(array);
    REQUIRE(type);
    const weft_type *from = array->info.type;
    view v = array->view;
    bool fits =
        !type->is_generic && !type->element &&
        (type->size_bytes == from->size_bytes ||
         (type->kind == WEFT_TYPE_SCALAR && type_is_composite(from) && split_elements(from, type, &v)) ||
         (from->kind == WEFT_TYPE_SCALAR && type_is_composite(type) && join_elements(from, type, &v)));
    if (!fits) {
        return FAIL(
            WEFT_TYPE_ERROR,
            "cannot view an array of %s with shape %s as one of %s; expected elements of the same size, or "
            "scalars whose last dimensions are dense and hold the components of the other type",
            from->name, describe_shape(array->info.ndim, array->info.shape).chars, type->name);
    }
    int64_t strides_bytes[WEFT_MAX_DIMS];
    WEFT_TRY(set_strides(type, memcpy(strides_bytes, v.strides_bytes, sizeof strides_bytes), &v));
    WEFT_TRY(array_view(array, &v, out));
    if (from != type && !(type_is_numeric(from) && type_is_numeric(type) && from->scalar == type->scalar)) {
        weft_array_release((*out)->grad);
        (*out)->grad = NULL;
    }
    for (weft_array *link = *out; link; link = link->grad) link->info.type = type;
    return WEFT_OK;
}

// ---- Using

static weft_status use_held(void *q, weft_array *array) {
    WEFT_TRY(queue_use_buffer(q, array->buffer));
    return array->grad ? queue_use_buffer(q, array->grad->buffer) : WEFT_OK;
}

weft_status queue_use(const queue *q, const weft_array *array) {
    if (!array || !queue_defers_work(q)) return WEFT_OK;
    WEFT_TRY(queue_use_buffer(q, array->buffer));
    if (q->scope.commands) WEFT_TRY(typed_use_note(q->scope.keeper, array));
    return held_visit(array, use_held, (void *)q);
}
