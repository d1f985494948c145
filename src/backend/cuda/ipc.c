// The driver's handles for memory and events that processes share.
#include "backend/cuda/cuda.h"

static weft_status open_failure(cu_result result, const char *call) {
    driver_failure(result, call);
    return FAIL(WEFT_DEVICE_ERROR,
                "%s; a handle must come from another process, which still has what it names",
                weft_last_error());
}

// ---- Memory

static weft_status export_memory(weft_device *device, void *data, weft_ipc_handle *out) {
    CU_NEED(cuIpcGetMemHandle);
    BORROW(gpu_of(device));
    RELAX();
    CU_TRY(cuIpcGetMemHandle, out, data);
    return WEFT_OK;
}

static void close_memory(void *data) {
    RELAX();
    driver.cuIpcCloseMemHandle(data);
}

static weft_status open_memory(weft_device *device, const weft_ipc_handle *handle, weft_foreign_memory *out,
                               size_t *out_size_bytes) {
    enum { LAZY_PEER_ACCESS = 1 };
    CU_NEED(cuIpcOpenMemHandle);
    CU_NEED(cuIpcCloseMemHandle);
    CU_NEED(cuMemGetAddressRange);
    BORROW(gpu_of(device));
    RELAX();
    void *data, *base;
    cu_result result = driver.cuIpcOpenMemHandle(&data, *handle, LAZY_PEER_ACCESS);
    if (result) return open_failure(result, "cuIpcOpenMemHandle");
    result = driver.cuMemGetAddressRange(&base, out_size_bytes, data);
    if (result) close_memory(data);
    if (result) return driver_failure(result, "cuMemGetAddressRange");
    *out_size_bytes -= (uintptr_t)data - (uintptr_t)base;
    *out = (weft_foreign_memory){.data = data, .release = close_memory, .owner = data};
    return WEFT_OK;
}

// ---- Events

static weft_status export_event(const weft_event *event, weft_ipc_handle *out) {
    CU_NEED(cuIpcGetEventHandle);
    BORROW(gpu_of(event->info.device));
    RELAX();
    CU_TRY(cuIpcGetEventHandle, out, event->info.handle);
    return WEFT_OK;
}

static weft_status open_event(weft_device *device, const weft_ipc_handle *handle, weft_event **out) {
    CU_NEED(cuIpcOpenEventHandle);
    BORROW(gpu_of(device));
    RELAX();
    cu_handle opened;
    cu_result result = driver.cuIpcOpenEventHandle(&opened, *handle);
    if (result) return open_failure(result, "cuIpcOpenEventHandle");
    weft_status status = cuda_make_event(&(weft_event_desc){device, .interprocess = true}, opened, out);
    if (status == WEFT_OK)
        (*out)->info.is_owned = true;
    else
        driver.cuEventDestroy(opened);
    return status;
}

const sharing_ops cuda_sharing = {
    .dlpack_kinds = {.device = WEFT_DL_CUDA, .managed = WEFT_DL_CUDA_MANAGED, .pinned = WEFT_DL_CUDA_HOST},
    .export_memory = export_memory,
    .open_memory = open_memory,
    .export_event = export_event,
    .open_event = open_event,
    .register_buffer = cuda_register_buffer,
    .register_texture = cuda_register_texture,
    .map_buffer = cuda_map_buffer,
    .map_texture = cuda_map_texture,
    .unmap = cuda_unmap,
};
