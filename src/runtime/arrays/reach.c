// Which device reaches which memory.
#include "runtime/arrays/array.h"

bool weft_device_can_access(weft_device *device, weft_device *owner, weft_memory_kind kind) {
    if (!device || !owner) return false;
    if (device == owner) return true;
    const weft_device_info *from = &device->info, *to = &owner->info;
    if (device_is_host(owner))
        return from->reads_host_memory || (kind == WEFT_MEMORY_PINNED && from->has_uva);
    if (kind == WEFT_MEMORY_MANAGED)
        return !device_is_host(device) ? from->has_managed_memory
                                       : to->has_concurrent_managed_access || to->is_read_by_host;
    bool is_on = false;
    weft_access access = kind == WEFT_MEMORY_POOLED ? WEFT_ACCESS_POOL : WEFT_ACCESS_PEER;
    return (kind == WEFT_MEMORY_POOLED || kind == WEFT_MEMORY_DEVICE) &&
           weft_access_is_enabled(access, owner, device, &is_on) == WEFT_OK && is_on;
}

static atomic_bool launches_reach_out;

void weft_set_launches_reach_out(bool allowed) { launches_reach_out = allowed; }

// Plain host memory is freed without waiting for any GPU, so it is refused even where a GPU could read it.
bool launch_may_use(weft_device *device, const weft_array *array) {
    weft_device *owner = array->info.device;
    weft_memory_kind kind = array->buffer->kind;
    return launches_reach_out && (!device_is_host(owner) || kind == WEFT_MEMORY_PINNED) &&
           weft_device_can_access(device, owner, kind) && (!array->grad || array->grad->buffer->kind == kind);
}
