// Where arrays get their memory, and which GPUs can reach it.
//
// Memory is freed by what allocated it, once the work that uses it has ended on every stream. Releasing does
// not wait for pooled memory. While a graph is being captured, frees are put off until the capture ends.
#ifndef WEFT_MEMORY_H
#define WEFT_MEMORY_H

#include "weft/device.h"

typedef enum weft_memory_kind {
    WEFT_MEMORY_UNKNOWN, // wrapped on a GPU, or from a caller's allocator; in a `desc`, the device's choice
    WEFT_MEMORY_HOST,
    WEFT_MEMORY_PINNED, // copies to and from a GPU do not wait for it; without a GPU, it is plain host memory
    WEFT_MEMORY_DEVICE,
    WEFT_MEMORY_POOLED,
    WEFT_MEMORY_MANAGED,
} weft_memory_kind;

// The callbacks run on any thread that calls Weft, for a GPU with its context current. Host memory needs no
// alignment: Weft asks for a little more, and aligns it.
typedef struct weft_allocator {
    weft_status (*allocate)(void *user, size_t size_bytes, void **out);
    void (*free)(void *user, void *data, size_t size_bytes);
    void *user;
    void (*release)(void *user); // called once nothing uses the allocator, also on failure; optional
    weft_memory_kind kind;       // what it gives; without callbacks, Weft allocates this kind itself
} weft_allocator;

// Has a device's new arrays use `allocator`, those inside meshes, tapes and other objects included, and the
// scratch memory of its routines. NULL restores Weft's own.
WEFT_CHECKED weft_status weft_device_set_allocator(weft_device *device, const weft_allocator *allocator);

// Weft's own allocators, to build others on. Freeing takes the same device, kind and size, and like the
// release of an array comes after the work so far.
WEFT_CHECKED weft_status weft_memory_allocate(weft_device *device, weft_memory_kind kind, size_t size_bytes,
                                              void **out);
WEFT_CHECKED weft_status weft_memory_free(weft_device *device, weft_memory_kind kind, void *data,
                                          size_t size_bytes);

// Whether `device` is known to reach memory of this kind on `owner`. It enables nothing.
WEFT_API bool weft_device_can_access(weft_device *device, weft_device *owner, weft_memory_kind kind);
// Whether a launch takes another device's array in pinned, managed or GPU memory that it can access. It is
// off at first. The caller orders the two devices' work.
WEFT_API void weft_set_launches_reach_out(bool allowed);
// Whether a command with `checks_late` takes an array that it cannot reach. It then fails when it is
// launched, unless the array has been replaced or access has been enabled. It is off at first.
WEFT_API void weft_set_reach_checked_late(bool late);

// ---- Pools

// Whether devices that are first used from now on start with their pools on, as they do by default.
WEFT_API void weft_set_pools_by_default(bool enabled);
WEFT_API bool weft_pool_is_enabled(const weft_device *device);
// Disabling always succeeds.
WEFT_CHECKED weft_status weft_pool_set_enabled(weft_device *device, bool enabled);

typedef struct weft_pool_info {
    // Idle memory above this goes back to the system at each synchronization.
    uint64_t release_threshold_bytes;
    uint64_t used_bytes, most_used_bytes;
} weft_pool_info;

WEFT_CHECKED weft_status weft_pool_describe(weft_device *device, weft_pool_info *out);
WEFT_CHECKED weft_status weft_pool_set_release_threshold(weft_device *device, uint64_t size_bytes);

// ---- Access by `peer` to the memory of `target`. It is one-way, and a device always reaches itself.

typedef enum weft_access {
    WEFT_ACCESS_PEER, // to plain memory
    WEFT_ACCESS_POOL, // to pooled memory
} weft_access;

WEFT_API bool weft_access_is_supported(weft_access kind, weft_device *target, weft_device *peer);
WEFT_CHECKED weft_status weft_access_is_enabled(weft_access kind, weft_device *target, weft_device *peer,
                                                bool *out);
// Disabling what is not supported succeeds.
WEFT_CHECKED weft_status weft_access_set_enabled(weft_access kind, weft_device *target, weft_device *peer,
                                                 bool enabled);

#endif
