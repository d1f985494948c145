// The driver's handles for memory and events that processes share.
#include "backend/cuda/cuda.h"
#include "backend/cuda/sharing.h"

static weft_status require_ipc(weft_device *device, gpu **out) {
    WEFT_TRY(require_gpu(device, "IPC handles", out));
    const weft_device_info *info = &(*out)->device.info;
    return info->has_ipc ? WEFT_OK : FAIL(WEFT_MISMATCH, "%s cannot share with other processes", info->alias);
}

static weft_status open_failure(cu_result result, const char *call) {
    driver_failure(result, call);
    return FAIL(WEFT_DEVICE_ERROR,
                "%s; a handle must come from another process, which still has what it names",
                weft_last_error());
}

// ---- Memory

weft_status cuda_ipc_export(weft_device *device, void *data, weft_ipc_handle *out) {
    gpu *g;
    WEFT_TRY(require_ipc(device, &g));
    CU_NEED(cuIpcGetMemHandle);
    BORROW(g);
    RELAX();
    CU_TRY(cuIpcGetMemHandle, out, data);
    return WEFT_OK;
}

static void close_memory(void *data) {
    RELAX();
    driver.cuIpcCloseMemHandle(data);
}

weft_status cuda_ipc_open(weft_device *device, const weft_ipc_handle *handle, weft_foreign_memory *out,
                          size_t *out_size_bytes) {
    enum { LAZY_PEER_ACCESS = 1 };
    gpu *g;
    WEFT_TRY(require_ipc(device, &g));
    CU_NEED(cuIpcOpenMemHandle);
    CU_NEED(cuIpcCloseMemHandle);
    CU_NEED(cuMemGetAddressRange);
    BORROW(g);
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

weft_status weft_event_ipc_handle(const weft_event *event, weft_ipc_handle *out) {
    REQUIRE(event);
    REQUIRE(out);
    if (!event->info.is_interprocess)
        return FAIL(WEFT_MISMATCH, "only an event that was made with `interprocess` has an IPC handle");
    gpu *g;
    WEFT_TRY(require_ipc(event->info.device, &g));
    CU_NEED(cuIpcGetEventHandle);
    BORROW(g);
    RELAX();
    CU_TRY(cuIpcGetEventHandle, out, event->info.handle);
    return WEFT_OK;
}

weft_status weft_event_open_ipc(const weft_ipc_handle *handle, weft_device *device, weft_event **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(handle);
    gpu *g;
    WEFT_TRY(require_ipc(device, &g));
    CU_NEED(cuIpcOpenEventHandle);
    BORROW(g);
    RELAX();
    cu_handle opened;
    cu_result result = driver.cuIpcOpenEventHandle(&opened, *handle);
    if (result) return open_failure(result, "cuIpcOpenEventHandle");
    weft_status status = weft_event_wrap(&(weft_event_desc){&g->device, .interprocess = true}, opened, out);
    if (status == WEFT_OK)
        (*out)->info.is_owned = true;
    else
        driver.cuEventDestroy(opened);
    return status;
}
