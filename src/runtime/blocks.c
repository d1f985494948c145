// Memory without an array, for allocators that are built on Weft's.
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
