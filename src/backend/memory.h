// Allocating, freeing and writing a device's memory.
#ifndef WEFT_BACKEND_MEMORY_H
#define WEFT_BACKEND_MEMORY_H

#include "backend/backend.h"
#include "backend/view.h"
#include "weft/memory.h"

typedef struct allocation {
    weft_device *device;
    weft_memory_kind kind;
    size_t size_bytes;
    bool zeroed;       // it holds zeros on return, even in a capture; only for host and plain device memory
    void *stream;      // that pooled memory is ordered on
    bool is_capturing; // that stream is, so the memory has to be usable at once
} allocation;

// Dense bytes between the host and a GPU, or between two GPUs.
typedef struct transfer {
    weft_device *to, *from;
    void *dest;
    const void *source;
    size_t size_bytes;
    bool *out_is_refused; // set if a capture cannot reach the memory from this stream
} transfer;

// Something that has been released, and that a driver may not be told of while a capture is open.
typedef struct retiree {
    struct retiree *next;
    weft_device *device; // the host's or NULL for what any GPU may have used
    // These run with the device's context current. The first is optional, runs while no capture can begin,
    // and returns false to be called again later. The second may release other things.
    bool (*finish)(struct retiree *);
    void (*dispose)(struct retiree *);
} retiree;

// A free comes after the work of the device's blocking streams. Memory that any other stream has used has
// *unordered uses*, which a free has to wait for separately.
typedef struct memory_ops {
    weft_status (*allocate)(const allocation *wanted, void **out);
    // Finishes it now if that is safe, else at a later release, allocation, synchronization or end of a
    // capture.
    void (*retire)(retiree *r);

    // These three are for the `finish` of a retiree.
    void (*free)(weft_device *device, weft_memory_kind kind, void *data, size_t size_bytes,
                 bool has_unordered_uses);
    // Blocks until the work that may use the device's memory has ended; for the host, that of all GPUs.
    void (*await_uses)(weft_device *device, bool has_unordered_uses);
    // The same for all streams, without blocking. Ask until it is true, with a `*fence` that starts as NULL.
    bool (*uses_have_ended)(weft_device *device, void **fence);
    // Blocks for all streams, from outside a retiree. False, at once, while a capture is open.
    bool (*try_await_uses)(weft_device *device);

    // Between two views of one shape on this device, which do not overlap.
    weft_status (*copy)(weft_device *device, void *stream, const view *dest, const view *source);
    // `value` is one element on the host, or NULL for zeros.
    weft_status (*fill)(weft_device *device, void *stream, const view *dest, const void *value);

    // The rest is for GPUs.
    // As many fills with zeros, outside a capture, in fewer launches.
    weft_status (*zero_all)(weft_device *device, void *stream, const view *views, int count);
    weft_status (*transfer)(weft_device *device, void *stream, bool is_capturing, const transfer *t);
    // Either may be NULL.
    weft_status (*measure)(weft_device *device, size_t *out_total_bytes, size_t *out_free_bytes);
    weft_status (*find_owner)(weft_device *any, const void *address, int *out_ordinal);

    void (*enable_pools_by_default)(bool enabled);
    void (*enable_pool)(weft_device *device, bool enabled);
    bool (*pool_is_enabled)(const weft_device *device);
    weft_status (*describe_pool)(weft_device *device, weft_pool_info *out);
    weft_status (*set_release_threshold)(weft_device *device, uint64_t size_bytes);

    bool (*can_access)(weft_device *target, weft_device *peer);
    // For two GPUs of which that is true. It sets the access if `wanted` is given, and else reads it.
    weft_status (*visit_access)(weft_access kind, weft_device *target, weft_device *peer, const bool *wanted,
                                bool *out_is_on);
} memory_ops;

// Who manages this kind of memory. Pinned memory belongs to the host, but to the GPUs' driver once that runs.
const memory_ops *memory_manager(const weft_device *device, weft_memory_kind kind);

#endif
