// GPU memory and events that processes share. A handle is plain bytes, which only another process can open.
#ifndef WEFT_IPC_H
#define WEFT_IPC_H

#include "weft/array.h"

typedef struct weft_ipc_handle {
    char bytes[64];
} weft_ipc_handle;

// The array must start at the start of WEFT_MEMORY_DEVICE that Weft has allocated, and outlive its use by
// other processes.
WEFT_CHECKED weft_status weft_array_ipc_handle(const weft_array *array, weft_ipc_handle *out);
// `strides_bytes` may be NULL for a dense array, which has to fit the memory.
WEFT_CHECKED weft_status weft_array_open_ipc(const weft_ipc_handle *handle, const weft_array_desc *desc,
                                             const int64_t *strides_bytes, weft_array **out);

// The event must have been made with `interprocess`.
WEFT_CHECKED weft_status weft_event_ipc_handle(const weft_event *event, weft_ipc_handle *out);
// `device` may be NULL for the default.
WEFT_CHECKED weft_status weft_event_open_ipc(const weft_ipc_handle *handle, weft_device *device,
                                             weft_event **out);

#endif
