// Arrays to and from DLPack (https://github.com/dmlc/dlpack), without a copy.
//
// The structs have the layout of those of DLPack 1.0 under other names, so its own header can be included as
// well, and pointers cast: weft_dl_versioned is DLManagedTensorVersioned, and weft_dl_legacy DLManagedTensor.
#ifndef WEFT_DLPACK_H
#define WEFT_DLPACK_H

#include "weft/interop.h"

enum { WEFT_DL_CPU = 1, WEFT_DL_CUDA = 2, WEFT_DL_CUDA_HOST = 3, WEFT_DL_CUDA_MANAGED = 13 };
enum { WEFT_DL_INT = 0, WEFT_DL_UINT = 1, WEFT_DL_FLOAT = 2, WEFT_DL_BFLOAT = 4, WEFT_DL_BOOL = 6 };
enum { WEFT_DL_READ_ONLY = 1, WEFT_DL_IS_COPIED = 2 };
enum { WEFT_DL_NO_STREAM = -1, WEFT_DL_NULL_STREAM = 1 };

typedef struct weft_dl_device {
    int32_t kind, ordinal;
} weft_dl_device;

typedef struct weft_dl_type {
    uint8_t code, bits;
    uint16_t lanes;
} weft_dl_type;

typedef struct weft_dl_tensor {
    void *data;
    weft_dl_device device;
    int32_t ndim;
    weft_dl_type type;
    int64_t *shape;
    int64_t *strides; // in scalars; NULL if dense
    uint64_t offset_bytes;
} weft_dl_tensor;

typedef struct weft_dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct weft_dl_versioned *self);
    uint64_t flags;
    weft_dl_tensor tensor;
} weft_dl_versioned;

typedef struct weft_dl_legacy {
    weft_dl_tensor tensor;
    void *context;
    void (*deleter)(struct weft_dl_legacy *self);
} weft_dl_legacy;

// Pinned memory goes out as the CPU's and managed memory as a GPU's, which every consumer knows.
WEFT_API weft_dl_device weft_dlpack_device(const weft_device *device);
WEFT_CHECKED weft_status weft_dlpack_find_device(weft_dl_device device, weft_device **out);

// The tensor keeps the array alive until its deleter is called. Vectors and matrices become its last axes,
// and a struct one axis of bytes. `stream` is the consumer's, as weft_stream_hand_over takes it, and waits
// for the device's current one; it may be WEFT_DL_NO_STREAM, and means nothing on the CPU.
WEFT_CHECKED weft_status weft_dlpack_export(weft_array *array, intptr_t stream, weft_dl_versioned **out);
// It cannot say that an array is read-only; the consumer has to know.
WEFT_CHECKED weft_status weft_dlpack_export_legacy(weft_array *array, intptr_t stream, weft_dl_legacy **out);

// The stream that the producer of a tensor on `device` has to be given: the current one, or WEFT_DL_NO_STREAM
// on the CPU and during a capture.
WEFT_CHECKED weft_status weft_dlpack_stream(weft_device *device, intptr_t *out);
// On success the array owns the tensor, and calls its deleter once it is released and the work on it has
// ended. After a failure the tensor is still the caller's. `type` is as in weft_tensor_desc, and may be NULL.
WEFT_CHECKED weft_status weft_dlpack_import(weft_dl_versioned *tensor, const weft_type *type,
                                            weft_array **out);
WEFT_CHECKED weft_status weft_dlpack_import_legacy(weft_dl_legacy *tensor, const weft_type *type,
                                                   weft_array **out);

#endif
