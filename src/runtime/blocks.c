// Memory without an array, for allocators that are built on Weft's; and which device reaches which memory.
#include "runtime/runtime.h"

// The device's choice may have changed by the time of the free.
static weft_status require_kind(const weft_device *device, weft_memory_kind *kind) {
    return *kind ? memory_choose(device, kind)
                 : FAIL(WEFT_INVALID_ARGUMENT, "expected a kind of memory, but found WEFT_MEMORY_UNKNOWN");
}

weft_status weft_memory_allocate(weft_device *device, weft_memory_kind kind, size_t size_bytes, void **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(device);
    WEFT_TRY(require_kind(device, &kind));
    if (!size_bytes) return WEFT_OK;
    if (kind == WEFT_MEMORY_HOST) return cpu_allocate(size_bytes, false, out);
    queue q;
    weft_status status = queue_open(device, &q);
    if (status == WEFT_OK) status = cuda_allocate(device, q.stream, q.scope.keeper, kind, size_bytes, out);
    return queue_close(&q, status);
}

typedef struct block {
    retiree retiree;
    weft_device *device;
    weft_memory_kind kind;
    void *data;
} block;

// Any stream may have used it.
static bool finish_block(retiree *r) {
    const block *b = (block *)r;
    cuda_free(b->device, b->kind, b->data, true);
    return true;
}

static void dispose_block(retiree *r) { free(r); }

weft_status weft_memory_free(weft_device *device, weft_memory_kind kind, void *data, size_t size_bytes) {
    REQUIRE(device);
    WEFT_TRY(require_kind(device, &kind));
    if (!data) return WEFT_OK;
    if (kind == WEFT_MEMORY_HOST) {
        cpu_free(data, size_bytes);
        return WEFT_OK;
    }
    block *b = malloc(sizeof *b);
    if (!b) return OUT_OF_MEMORY();
    *b = (block){
        {NULL, device->info.is_cuda ? device : NULL, finish_block, dispose_block}, device, kind, data};
    retire(&b->retiree);
    return WEFT_OK;
}

bool weft_device_can_access(weft_device *device, weft_device *owner, weft_memory_kind kind) {
    if (!device || !owner) return false;
    if (device == owner) return true;
    const weft_device_info *from = &device->info, *to = &owner->info;
    if (!to->is_cuda) return from->reads_host_memory || (kind == WEFT_MEMORY_PINNED && from->has_uva);
    if (kind == WEFT_MEMORY_MANAGED)
        return from->is_cuda ? from->has_managed_memory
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
    return launches_reach_out && (owner->info.is_cuda || kind == WEFT_MEMORY_PINNED) &&
           weft_device_can_access(device, owner, kind) && (!array->grad || array->grad->buffer->kind == kind);
}
