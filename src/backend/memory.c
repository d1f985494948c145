// The public calls about a device's memory: its size, its pool, and which other GPUs may reach it.
#include "backend/memory.h"

#include "backend/gpus.h"
#include "weft/interop.h"

const memory_ops *memory_manager(const weft_device *device, weft_memory_kind kind) {
    if (kind == WEFT_MEMORY_PINNED && gpu_backend()->gpus->is_running()) return gpu_backend()->memory;
    return device->backend->memory;
}

weft_status weft_device_memory(weft_device *device, size_t *out_total_bytes, size_t *out_free_bytes) {
    REQUIRE(device);
    if (out_total_bytes) *out_total_bytes = 0;
    if (out_free_bytes) *out_free_bytes = 0;
    if (device_is_host(device)) return WEFT_OK;
    return device->backend->memory->measure(device, out_total_bytes, out_free_bytes);
}

weft_status weft_device_from_address(const void *address, weft_device **out) {
    REQUIRE(out);
    *out = NULL;
    weft_device *any;
    int ordinal = -1;
    WEFT_TRY(weft_device_get(gpu_backend()->gpus->alias, &any));
    WEFT_TRY(any->backend->memory->find_owner(any, address, &ordinal));
    return gpu_at(ordinal, out);
}

// ---- Pools

static weft_status require_pool(const weft_device *device) {
    REQUIRE(device);
    return device->info.has_pool ? WEFT_OK : FAIL(WEFT_MISMATCH, "%s has no memory pool", device->info.alias);
}

void weft_set_pools_by_default(bool enabled) { gpu_backend()->memory->enable_pools_by_default(enabled); }

bool weft_pool_is_enabled(const weft_device *device) {
    return device && device->info.has_pool && device->backend->memory->pool_is_enabled(device);
}

weft_status weft_pool_set_enabled(weft_device *device, bool enabled) {
    REQUIRE(device);
    if (enabled) WEFT_TRY(require_pool(device));
    if (device->info.has_pool) device->backend->memory->enable_pool(device, enabled);
    return WEFT_OK;
}

weft_status weft_pool_describe(weft_device *device, weft_pool_info *out) {
    REQUIRE(out);
    WEFT_TRY(require_pool(device));
    return device->backend->memory->describe_pool(device, out);
}

weft_status weft_pool_set_release_threshold(weft_device *device, uint64_t size_bytes) {
    WEFT_TRY(require_pool(device));
    return device->backend->memory->set_release_threshold(device, size_bytes);
}

// ---- Access by one GPU to the plain memory, or to the pool, of another

bool weft_access_is_supported(weft_access kind, weft_device *target, weft_device *peer) {
    if (!target || !peer || device_is_host(target) || peer->backend != target->backend) return false;
    return target->backend->memory->can_access(target, peer) &&
           (kind == WEFT_ACCESS_PEER || target->info.has_pool);
}

static weft_status visit_access(weft_access kind, weft_device *target, weft_device *peer, const bool *wanted,
                                bool *out) {
    REQUIRE(target);
    REQUIRE(peer);
    *out = weft_access_is_supported(kind, target, peer);
    if (!*out && wanted && *wanted)
        return FAIL(WEFT_MISMATCH, "%s cannot be given access to the %s of %s", peer->info.alias,
                    kind == WEFT_ACCESS_PEER ? "memory" : "memory pool", target->info.alias);
    if (!*out || target->info.ordinal == peer->info.ordinal) return WEFT_OK;
    return target->backend->memory->visit_access(kind, target, peer, wanted, out);
}

weft_status weft_access_is_enabled(weft_access kind, weft_device *target, weft_device *peer, bool *out) {
    REQUIRE(out);
    return visit_access(kind, target, peer, NULL, out);
}

weft_status weft_access_set_enabled(weft_access kind, weft_device *target, weft_device *peer, bool enabled) {
    return visit_access(kind, target, peer, &enabled, &(bool){false});
}
