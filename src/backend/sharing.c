#include "backend/sharing.h"

#include "backend/gpus.h"
#include "backend/streams.h"

weft_status require_ipc(weft_device **device) {
    WEFT_TRY(require_gpu(device, "IPC handles"));
    const weft_device_info *info = &(*device)->info;
    return info->has_ipc ? WEFT_OK : FAIL(WEFT_MISMATCH, "%s cannot share with other processes", info->alias);
}

weft_status weft_event_ipc_handle(const weft_event *event, weft_ipc_handle *out) {
    REQUIRE(event);
    REQUIRE(out);
    if (!event->info.is_interprocess)
        return FAIL(WEFT_MISMATCH, "only an event that was made with `interprocess` has an IPC handle");
    weft_device *device = event->info.device;
    WEFT_TRY(require_ipc(&device));
    return device->backend->sharing->export_event(event, out);
}

weft_status weft_event_open_ipc(const weft_ipc_handle *handle, weft_device *device, weft_event **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(handle);
    WEFT_TRY(require_ipc(&device));
    return device->backend->sharing->open_event(device, handle, out);
}

void graphics_resource_release(graphics_resource *resource) {
    if (resource) resource->retiree.device->backend->memory->retire(&resource->retiree);
}
