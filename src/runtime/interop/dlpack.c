// Arrays to and from DLPack's tensors.
#include "weft/dlpack.h"

#include "backend/gpus.h"
#include "backend/sharing.h"
#include "runtime/interop/tensor.h"

enum { MAJOR_VERSION = 1 };

static const uint8_t CODES[WEFT_SCALAR_COUNT] = {
    [WEFT_BOOL] = WEFT_DL_BOOL,     [WEFT_INT8] = WEFT_DL_INT,        [WEFT_UINT8] = WEFT_DL_UINT,
    [WEFT_INT16] = WEFT_DL_INT,     [WEFT_UINT16] = WEFT_DL_UINT,     [WEFT_INT32] = WEFT_DL_INT,
    [WEFT_UINT32] = WEFT_DL_UINT,   [WEFT_INT64] = WEFT_DL_INT,       [WEFT_UINT64] = WEFT_DL_UINT,
    [WEFT_FLOAT16] = WEFT_DL_FLOAT, [WEFT_BFLOAT16] = WEFT_DL_BFLOAT, [WEFT_FLOAT32] = WEFT_DL_FLOAT,
    [WEFT_FLOAT64] = WEFT_DL_FLOAT,
};

// ---- Devices and streams

weft_dl_device weft_dlpack_device(const weft_device *device) {
    if (!device || device_is_host(device)) return (weft_dl_device){WEFT_DL_CPU, 0};
    return (weft_dl_device){device->backend->sharing->dlpack_kinds.device, device->info.ordinal};
}

weft_status weft_dlpack_find_device(weft_dl_device device, weft_device **out) {
    REQUIRE(out);
    *out = NULL;
    const sharing_ops *gpus = gpu_backend()->sharing;
    if (device.kind == gpus->dlpack_kinds.device || device.kind == gpus->dlpack_kinds.managed)
        return gpu_at(device.ordinal, out);
    if (device.kind != WEFT_DL_CPU && device.kind != gpus->dlpack_kinds.pinned)
        return FAIL(WEFT_TYPE_ERROR,
                    "expected a tensor on the CPU or a %s GPU, but its DLPack device is (%d, %d)",
                    gpu_backend()->name, device.kind, device.ordinal);
    *out = host_device();
    return WEFT_OK;
}

weft_status weft_dlpack_stream(weft_device *device, intptr_t *out) {
    REQUIRE(device);
    REQUIRE(out);
    *out = WEFT_DL_NO_STREAM;
    if (!device_has_streams(device)) return WEFT_OK;
    weft_stream *stream;
    WEFT_TRY(weft_device_stream(device, &stream));
    void *handle = weft_stream_describe(stream)->handle;
    if (!weft_stream_is_capturing(stream)) *out = handle ? (intptr_t)handle : WEFT_DL_NULL_STREAM;
    weft_stream_release(stream);
    return WEFT_OK;
}

static weft_status hand_over(weft_device *device, intptr_t consumer) {
    if (!device_has_streams(device) || consumer == WEFT_DL_NO_STREAM) return WEFT_OK;
    if (consumer < 0) return FAIL(WEFT_INVALID_ARGUMENT, "there is no stream %ld", (long)consumer);
    weft_stream *stream;
    WEFT_TRY(weft_device_stream(device, &stream));
    weft_status status = weft_stream_hand_over(stream, (uintptr_t)consumer);
    weft_stream_release(stream);
    return status;
}

// ---- Exporting

typedef struct exported {
    union {
        weft_dl_versioned versioned;
        weft_dl_legacy legacy;
    };
    weft_array *array;
    int64_t shape[MAX_TENSOR_AXES], strides[MAX_TENSOR_AXES];
} exported;

static void delete_exported(exported *e) {
    weft_array_release(e->array);
    free(e);
}
static void delete_versioned(weft_dl_versioned *self) { delete_exported(self->context); }
static void delete_legacy(weft_dl_legacy *self) { delete_exported(self->context); }

static weft_status export_array(weft_array *array, intptr_t stream, exported **out,
                                weft_dl_tensor *out_tensor) {
    REQUIRE(array);
    const weft_array_info *info = &array->info;
    WEFT_TRY(hand_over(info->device, stream));
    exported *e = *out = malloc(sizeof *e);
    if (!e) return OUT_OF_MEMORY();
    e->array = weft_array_retain(array);
    element_axes element = axes_of_element(info->type);
    int64_t scalar_bytes = (int64_t)element.scalar->size_bytes;
    for (int d = 0; d < info->ndim; d++) {
        e->shape[d] = info->shape[d];
        e->strides[d] = info->strides_bytes[d] / scalar_bytes;
    }
    for (int d = 0; d < element.ndim; d++) {
        e->shape[info->ndim + d] = element.shape[d];
        e->strides[info->ndim + d] = d + 1 < element.ndim ? element.shape[d + 1] : 1;
    }
    *out_tensor = (weft_dl_tensor){info->data,
                                   weft_dlpack_device(info->device),
                                   info->ndim + element.ndim,
                                   {CODES[element.scalar->scalar], (uint8_t)(8 * scalar_bytes), 1},
                                   e->shape,
                                   e->strides};
    return WEFT_OK;
}

weft_status weft_dlpack_export(weft_array *array, intptr_t stream, weft_dl_versioned **out) {
    REQUIRE(out);
    *out = NULL;
    exported *e;
    weft_dl_tensor tensor;
    WEFT_TRY(export_array(array, stream, &e, &tensor));
    e->versioned = (weft_dl_versioned){
        MAJOR_VERSION, 0, e, delete_versioned, array->info.read_only ? WEFT_DL_READ_ONLY : 0, tensor};
    *out = &e->versioned;
    return WEFT_OK;
}

weft_status weft_dlpack_export_legacy(weft_array *array, intptr_t stream, weft_dl_legacy **out) {
    REQUIRE(out);
    *out = NULL;
    exported *e;
    weft_dl_tensor tensor;
    WEFT_TRY(export_array(array, stream, &e, &tensor));
    e->legacy = (weft_dl_legacy){tensor, e, delete_legacy};
    *out = &e->legacy;
    return WEFT_OK;
}

// ---- Importing

static weft_status find_scalar(weft_dl_type type, weft_scalar *out) {
    for (weft_scalar s = 0; s < WEFT_SCALAR_COUNT && type.lanes == 1; s++) {
        *out = s;
        if (CODES[s] == type.code && 8 * weft_type_scalar(s)->size_bytes == type.bits) return WEFT_OK;
    }
    return FAIL(WEFT_TYPE_ERROR, "Weft has no type for DLPack's code %d with %d bits and %d lanes", type.code,
                type.bits, type.lanes);
}

static weft_status wrap(const weft_dl_tensor *tensor, const weft_type *type, bool read_only,
                        weft_array **out) {
    weft_tensor_desc desc = {.ndim = tensor->ndim, .shape = tensor->shape, .type = type};
    WEFT_TRY(weft_dlpack_find_device(tensor->device, &desc.device));
    WEFT_TRY(find_scalar(tensor->type, &desc.scalar));
    if (tensor->device.kind == WEFT_DL_CUDA_HOST) desc.memory = WEFT_MEMORY_PINNED;
    if (tensor->device.kind == WEFT_DL_CUDA_MANAGED) desc.memory = WEFT_MEMORY_MANAGED;
    if (tensor->ndim > MAX_TENSOR_AXES)
        return FAIL(WEFT_MISMATCH, "a tensor of %d dimensions has too many for an array", tensor->ndim);
    int64_t strides_bytes[MAX_TENSOR_AXES];
    for (int d = 0; tensor->strides && d < tensor->ndim; d++) {
        if (__builtin_mul_overflow(tensor->strides[d], tensor->type.bits / 8, &strides_bytes[d]))
            return FAIL(WEFT_INVALID_ARGUMENT, "the strides of the tensor are too large to address");
    }
    weft_foreign_memory memory = {tensor->data ? (char *)tensor->data + tensor->offset_bytes : NULL,
                                  tensor->strides ? strides_bytes : NULL, read_only};
    return weft_array_wrap_tensor(&desc, &memory, out);
}

// The last step, so that no failure deletes the tensor.
static void take_ownership(buffer *memory, void (*give_back)(void *), void *tensor) {
    memory->release = give_back;
    memory->owner = tensor;
    memory->has_unordered_uses = true; // the producer may reuse it on any stream, as JAX does
}

static void give_versioned_back(void *owner) {
    weft_dl_versioned *tensor = owner;
    if (tensor->deleter) tensor->deleter(tensor);
}

static void give_legacy_back(void *owner) {
    weft_dl_legacy *tensor = owner;
    if (tensor->deleter) tensor->deleter(tensor);
}

weft_status weft_dlpack_import(weft_dl_versioned *tensor, const weft_type *type, weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(tensor);
    if (tensor->major != MAJOR_VERSION)
        return FAIL(WEFT_MISMATCH, "expected a tensor of DLPack %d, but found one of %u.%u", MAJOR_VERSION,
                    tensor->major, tensor->minor);
    WEFT_TRY(wrap(&tensor->tensor, type, tensor->flags & WEFT_DL_READ_ONLY, out));
    take_ownership((*out)->buffer, give_versioned_back, tensor);
    return WEFT_OK;
}

weft_status weft_dlpack_import_legacy(weft_dl_legacy *tensor, const weft_type *type, weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(tensor);
    WEFT_TRY(wrap(&tensor->tensor, type, false, out));
    take_ownership((*out)->buffer, give_legacy_back, tensor);
    return WEFT_OK;
}
