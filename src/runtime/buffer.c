// The memory behind arrays: which allocator it comes from, and when it goes back.
#include "runtime/timing.h"

#include <pthread.h>

_Atomic int64_t live_array_bytes;

// ---- Allocators of the caller's

typedef struct device_allocator {
    refcount references;
    weft_allocator given;
} device_allocator;

static pthread_mutex_t allocators_lock = PTHREAD_MUTEX_INITIALIZER;

static void allocator_release(device_allocator *allocator) {
    if (!allocator || !refcount_release(&allocator->references)) return;
    if (allocator->given.release) allocator->given.release(allocator->given.user);
    free(allocator);
}

static device_allocator *allocator_of(const weft_device *device) {
    if (!device->info.is_cuda) return NULL;
    pthread_mutex_lock(&allocators_lock);
    device_allocator *allocator = device->allocator;
    if (allocator) refcount_retain(&allocator->references);
    pthread_mutex_unlock(&allocators_lock);
    return allocator;
}

static weft_status check_kind(const weft_device *device, weft_memory_kind kind) {
    static const char *const names[] = {"", "host", "pinned", "device", "pooled", "managed"};
    if ((unsigned)kind >= COUNT_OF(names))
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no kind of memory %d", kind);
    const weft_device_info *info = &device->info;
    bool has = kind == WEFT_MEMORY_POOLED    ? info->has_pool
               : kind == WEFT_MEMORY_MANAGED ? info->has_managed_memory
                                             : info->is_cuda == (kind == WEFT_MEMORY_DEVICE);
    return has || !kind ? WEFT_OK : FAIL(WEFT_MISMATCH, "%s has no %s memory", info->alias, names[kind]);
}

static weft_status check_allocator(const weft_device *device, const weft_allocator *allocator) {
    REQUIRE(device);
    if (!device->info.is_cuda)
        return FAIL(WEFT_MISMATCH, "expected a CUDA device for an allocator, but found the CPU");
    if (allocator && !allocator->allocate != !allocator->free)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected both `allocate` and `free` in an allocator, or neither");
    return allocator ? check_kind(device, allocator->kind) : WEFT_OK;
}

weft_status weft_device_set_allocator(weft_device *device, const weft_allocator *allocator) {
    weft_status status = check_allocator(device, allocator);
    device_allocator *made = allocator && status == WEFT_OK ? malloc(sizeof *made) : NULL;
    if (allocator && !made && allocator->release) allocator->release(allocator->user);
    WEFT_TRY(status);
    if (allocator && !made) return OUT_OF_MEMORY();
    if (made) *made = (device_allocator){1, *allocator};
    pthread_mutex_lock(&allocators_lock);
    device_allocator *old = device->allocator;
    device->allocator = made;
    pthread_mutex_unlock(&allocators_lock);
    allocator_release(old);
    return WEFT_OK;
}

static weft_status call_allocator(void *context) {
    buffer *b = context;
    void *data = NULL;
    WEFT_TRY(b->allocator->given.allocate(b->allocator->given.user, b->size_bytes, &data));
    b->data = data;
    return data ? WEFT_OK
                : FAIL(WEFT_OUT_OF_MEMORY, "the allocator of %s gave no memory for %zu bytes",
                       b->device->info.alias, b->size_bytes);
}

// ---- Releasing

static bool finish(retiree *r) {
    buffer *b = OWNER_OF(r, buffer, retiree);
    if (!b->data && b->device->info.is_cuda) return cuda_uses_have_ended(b->device, &b->fence);
    if (b->data && !b->allocator)
        cuda_free(b->device, b->kind, b->data, b->is_astray);
    else
        cuda_await_uses(b->device, b->is_astray);
    return true;
}

static void dispose(retiree *r) {
    buffer *b = OWNER_OF(r, buffer, retiree);
    if (b->data && b->kind == WEFT_MEMORY_HOST) cpu_free(b->data, b->size_bytes);
    if (b->data && b->allocator) b->allocator->given.free(b->allocator->given.user, b->data, b->size_bytes);
    allocator_release(b->allocator);
    if (b->release) b->release(b->owner);
    held_free(b->held);
    free(b);
}

// The owner of wrapped GPU memory may call the driver too, so it also waits for captures to end.
void buffer_release(buffer *b) {
    if (!b || !(b->is_reusable ? spare_release(b) : refcount_release(&b->references))) return;
    if (b->data) live_array_bytes -= (int64_t)b->size_bytes;
    tracking_remove(b->tracked);
    weft_array_release(b->gradient);
    bool is_gpu = b->device->info.is_cuda;
    // The owner is taken to reuse it in the order of the NULL stream, as PyTorch and CuPy do.
    bool is_ordered = is_gpu && !b->data && !b->is_astray;
    b->retiree = (retiree){NULL, is_gpu ? b->device : NULL, is_ordered ? NULL : finish, dispose};
    if ((b->data || b->release) && (is_gpu || (b->kind == WEFT_MEMORY_PINNED && cuda_is_running())))
        retire(&b->retiree);
    else
        dispose(&b->retiree);
}

static void release_kept(void *b) { buffer_release(b); }
const kept_kind kept_buffer = {release_kept};

// ---- Allocating

// Gives the new buffer its memory, or puts a spare one in its place.
static weft_status provide(const queue *q, buffer **b, first_contents contents) {
    bool zeroed = contents == CONTENTS_ZEROS;
    (*b)->made_in = q->scope.id;
    (*b)->made_on = q->stream;
    buffer *made = *b;
    buffer *spare = q->scope.keeper && contents != CONTENTS_UNTOUCHED ? spare_take(made) : NULL;
    view bytes = {NULL, 1, 1, {(int64_t)made->size_bytes}, {1}};
    bool comes_zeroed = zeroed && !q->scope.keeper && made->kind == WEFT_MEMORY_HOST;
    if (spare) {
        buffer_release(made);
        *b = spare;
        spare->is_retained = spare->is_internal = false;
        spare->offsets = (offset_notes){0};
        spare->has_had_grad = false;
        spare->varies = false;
        weft_array_release(atomic_exchange(&spare->gradient, NULL));
    } else {
        void *data = NULL;
        WEFT_TRY(made->allocator                  ? cuda_call_inside(q->device, call_allocator, made)
                 : made->kind == WEFT_MEMORY_HOST ? cpu_allocate(made->size_bytes, comes_zeroed, &data)
                                                  : cuda_allocate(q->device, q->stream, q->scope.keeper,
                                                                  made->kind, made->size_bytes, &data));
        if (data) made->data = data;
        made->is_reusable = q->scope.keeper;
        made->low = (uintptr_t)made->data;
        live_array_bytes += (int64_t)made->size_bytes;
        made->tracked = tracking_add(made->device, made->size_bytes);
    }
    (*b)->born_in = running_step;
    WEFT_TRY(queue_use_buffer(q, *b));
    bytes.data = (*b)->data;
    if (!zeroed || comes_zeroed) return WEFT_OK;
    return TIMED(timing_start_write(q, &bytes, NULL, NULL),
                 q->backend->fill(q->device, q->handle, &bytes, NULL));
}

static weft_memory_kind own_kind(const weft_device *device, weft_memory_kind kind) {
    if (kind) return kind == WEFT_MEMORY_PINNED && !weft_cuda_device_count() ? WEFT_MEMORY_HOST : kind;
    return !device->info.is_cuda          ? WEFT_MEMORY_HOST
           : weft_pool_is_enabled(device) ? WEFT_MEMORY_POOLED
                                          : WEFT_MEMORY_DEVICE;
}

weft_status memory_choose(const weft_device *device, weft_memory_kind *kind) {
    WEFT_TRY(check_kind(device, *kind));
    *kind = own_kind(device, *kind);
    return WEFT_OK;
}

static void choose_allocator(buffer *b) {
    device_allocator *chosen = b->kind ? NULL : allocator_of(b->device);
    if (chosen) b->kind = chosen->given.kind;
    if (chosen && chosen->given.allocate) {
        b->allocator = chosen;
        return;
    }
    allocator_release(chosen);
    b->kind = own_kind(b->device, b->kind);
}

weft_status buffer_create(weft_device *device, weft_memory_kind kind, size_t size_bytes,
                          first_contents contents, buffer **out) {
    WEFT_TRY(check_kind(device, kind));
    buffer *b = malloc(sizeof *b);
    if (!b) return OUT_OF_MEMORY();
    *b = (buffer){.references = 1, .device = device, .size_bytes = size_bytes, .kind = kind};
    choose_allocator(b);
    weft_status status = WEFT_OK;
    if (size_bytes) {
        queue q;
        status = queue_open(device, &q);
        status = queue_close(&q, status == WEFT_OK ? provide(&q, &b, contents) : status);
    }
    if (status != WEFT_OK) buffer_release(b);
    *out = status == WEFT_OK ? b : NULL;
    return status;
}
