// Memory without an array, for allocators that are built on Weft's.
#include "runtime/arrays/array.h"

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
    queue q;
    weft_status status = queue_open(device, &q);
    allocation wanted = {.device = device,
                         .kind = kind,
                         .size_bytes = size_bytes,
                         .stream = q.handle,
                         .is_capturing = queue_is_capturing(&q)};
    if (status == WEFT_OK) status = memory_manager(device, kind)->allocate(&wanted, out);
    return queue_close(&q, status);
}

typedef struct block {
    retiree retiree;
    weft_memory_kind kind;
    void *data;
    size_t size_bytes;
} block;

// Any stream may have used it.
static bool finish_block(retiree *r) {
    const block *b = (block *)r;
    memory_manager(r->device, b->kind)->free(r->device, b->kind, b->data, b->size_bytes, true);
    return true;
}

static void dispose_block(retiree *r) { free(r); }

weft_status weft_memory_free(weft_device *device, weft_memory_kind kind, void *data, size_t size_bytes) {
    REQUIRE(device);
    WEFT_TRY(require_kind(device, &kind));
    if (!data) return WEFT_OK;
    if (kind == WEFT_MEMORY_HOST) {
        device->backend->memory->free(device, kind, data, size_bytes, false);
        return WEFT_OK;
    }
    block *b = malloc(sizeof *b);
    if (!b) return OUT_OF_MEMORY();
    *b = (block){{NULL, device, finish_block, dispose_block}, kind, data, size_bytes};
    memory_manager(device, kind)->retire(&b->retiree);
    return WEFT_OK;
}
