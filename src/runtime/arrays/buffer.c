// The memory behind arrays: which allocator it comes from, and when it goes back.
#include "runtime/arrays/buffer.h"

#include "backend/cache.h"
#include "backend/gpus.h"
#include "runtime/arrays/held.h"
#include "runtime/arrays/tracking.h"
#include "runtime/hook.h"

#include <pthread.h>

static _Atomic int64_t live_array_bytes;

weft_statistics weft_get_statistics(void) {
    return (weft_statistics){live_array_bytes, cache_compile_count, cache_hit_count};
}

// ---- Allocators of the caller's

typedef struct device_allocator {
    refcount references;
    weft_allocator given;
} device_allocator;

static pthread_mutex_t allocators_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_any_allocator_set; // or ever was

static void allocator_release(device_allocator *allocator) {
    if (!allocator || !refcount_release(&allocator->references)) return;
    if (allocator->given.release) allocator->given.release(allocator->given.user);
    free(allocator);
}

static device_allocator *allocator_of(const weft_device *device) {
    if (!is_any_allocator_set) return NULL;
    pthread_mutex_lock(&allocators_lock);
    device_allocator *allocator = device->allocator;
    if (allocator) refcount_retain(&allocator->references);
    pthread_mutex_unlock(&allocators_lock);
    return allocator;
}

static bool has_kind(const weft_device *device, weft_memory_kind kind) {
    switch (kind) {
    case WEFT_MEMORY_HOST:
    case WEFT_MEMORY_PINNED: return device_is_host(device);
    case WEFT_MEMORY_DEVICE: return !device_is_host(device);
    case WEFT_MEMORY_POOLED: return device->info.has_pool;
    case WEFT_MEMORY_MANAGED: return device->info.has_managed_memory;
    default: return true;
    }
}

static weft_status check_kind(const weft_device *device, weft_memory_kind kind) {
    static const char *const names[] = {"", "host", "pinned", "device", "pooled", "managed"};
    if ((unsigned)kind >= COUNT_OF(names))
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no kind of memory %d", kind);
    return has_kind(device, kind)
               ? WEFT_OK
               : FAIL(WEFT_MISMATCH, "%s has no %s memory", device->info.alias, names[kind]);
}

static weft_status check_allocator(const weft_device *device, const weft_allocator *allocator) {
    REQUIRE(device);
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
    if (made) is_any_allocator_set = true;
    pthread_mutex_unlock(&allocators_lock);
    allocator_release(old);
    return WEFT_OK;
}

// Host memory is aligned here, so that any allocator will do.
enum { HOST_ALIGNMENT_BYTES = 64 };

static size_t bytes_from_allocator(const buffer *b) {
    return b->size_bytes + (device_is_host(b->device) ? HOST_ALIGNMENT_BYTES : 0);
}

static weft_status call_allocator(void *context) {
    buffer *b = context;
    void *data = NULL;
    if (b->size_bytes <= PTRDIFF_MAX)
        WEFT_TRY(b->allocator->given.allocate(b->allocator->given.user, bytes_from_allocator(b), &data));
    if (!data)
        return FAIL(WEFT_OUT_OF_MEMORY, "the allocator of %s gave no memory for %zu bytes",
                    b->device->info.alias, b->size_bytes);
    if (device_is_host(b->device)) b->skipped_bytes = -(uintptr_t)data % HOST_ALIGNMENT_BYTES;
    b->data = (char *)data + b->skipped_bytes;
    return WEFT_OK;
}

// ---- Releasing

static bool finish(retiree *r) {
    buffer *b = OWNER_OF(r, buffer, retiree);
    const memory_ops *memory = memory_manager(b->device, b->kind);
    if (!b->data && !device_is_host(b->device)) return memory->uses_have_ended(b->device, &b->fence);
    if (b->data && !b->allocator)
        memory->free(b->device, b->kind, b->data, b->size_bytes, b->has_unordered_uses);
    else
        memory->await_uses(b->device, b->has_unordered_uses);
    return true;
}

static void dispose(retiree *r) {
    buffer *b = OWNER_OF(r, buffer, retiree);
    if (b->data && b->allocator)
        b->allocator->given.free(b->allocator->given.user, (char *)b->data - b->skipped_bytes,
                                 bytes_from_allocator(b));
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
    // The owner is taken to reuse it in the order of the NULL stream, as PyTorch and CuPy do.
    bool is_ordered = !device_is_host(b->device) && !b->data && !b->has_unordered_uses;
    b->retiree = (retiree){NULL, b->device, is_ordered ? NULL : finish, dispose};
    if (b->data || b->release)
        memory_manager(b->device, b->kind)->retire(&b->retiree);
    else
        dispose(&b->retiree);
}

static void release_kept(void *b) { buffer_release(b); }
const kept_kind kept_buffer = {release_kept};

// ---- Using

weft_status queue_use_buffer(const queue *q, buffer *b) {
    if (b->made_in && b->made_on != q->stream) b->made_in = 0;
    if (queue_is_capturing(q)) return keeper_add(q->scope.keeper, &kept_buffer, b);
    if (!q->stream || device_is_host(b->device)) return WEFT_OK;
    if (ops_of_stream(q->stream)->note_use(q->stream, b->device) && !b->has_unordered_uses)
        b->has_unordered_uses = true;
    return WEFT_OK;
}

// The count only has to change, so threads that race may lose some.
void buffer_count_write(buffer *b) {
    atomic_store_explicit(&b->write_count, atomic_load_explicit(&b->write_count, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    weft_tape *tape = begun_tape();
    if (tape) hook_of(tape)->note_write(tape, b);
}

// ---- Allocating

// What tapes knew of its last use no longer holds.
static void clear_spare(buffer *spare) {
    spare->is_retained = spare->is_internal = false;
    spare->offsets = (offset_notes){0};
    spare->has_had_grad = false;
    spare->varies = false;
    weft_array_release(atomic_exchange(&spare->gradient, NULL));
}

static weft_status allocate(const queue *q, buffer *b, bool zeroed) {
    if (b->allocator && device_is_host(b->device)) {
        WEFT_TRY(call_allocator(b));
        if (zeroed) memset(b->data, 0, b->size_bytes);
    } else if (b->allocator) {
        WEFT_TRY(b->device->backend->gpus->call_inside(b->device, call_allocator, b));
    } else {
        allocation wanted = {.device = b->device,
                             .kind = b->kind,
                             .size_bytes = b->size_bytes,
                             .zeroed = zeroed,
                             .stream = q->handle,
                             .is_capturing = queue_is_capturing(q)};
        void *data = NULL;
        WEFT_TRY(memory_manager(b->device, b->kind)->allocate(&wanted, &data));
        b->data = data;
    }
    b->is_reusable = queue_is_capturing(q);
    b->low = (uintptr_t)b->data;
    live_array_bytes += (int64_t)b->size_bytes;
    b->tracked = tracking_add(b->device, b->size_bytes);
    return WEFT_OK;
}

// Gives the new buffer its memory, or puts a spare one in its place.
static weft_status provide(const queue *q, buffer **b, first_contents contents) {
    buffer *made = *b;
    made->made_in = q->scope.id;
    made->made_on = q->stream;
    bool comes_zeroed =
        contents == CONTENTS_ZEROS && !queue_is_capturing(q) && made->kind == WEFT_MEMORY_HOST;
    buffer *spare = queue_is_capturing(q) && contents != CONTENTS_UNTOUCHED ? spare_take(made) : NULL;
    if (spare) {
        buffer_release(made);
        *b = made = spare;
        clear_spare(spare);
    } else {
        WEFT_TRY(allocate(q, made, comes_zeroed));
    }
    made->born_in = running_step;
    WEFT_TRY(queue_use_buffer(q, made));
    if (contents != CONTENTS_ZEROS || comes_zeroed) return WEFT_OK;
    view bytes = view_of_bytes(made->data, made->size_bytes);
    return queue_fill(q, &bytes, NULL);
}

static weft_memory_kind own_kind(const weft_device *device, weft_memory_kind kind) {
    if (kind == WEFT_MEMORY_PINNED && !gpu_count()) return WEFT_MEMORY_HOST;
    if (kind) return kind;
    if (device_is_host(device)) return WEFT_MEMORY_HOST;
    return weft_pool_is_enabled(device) ? WEFT_MEMORY_POOLED : WEFT_MEMORY_DEVICE;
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
        if (!b->kind && device_is_host(b->device)) b->kind = WEFT_MEMORY_HOST;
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
