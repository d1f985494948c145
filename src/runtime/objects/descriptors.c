// The memory of descriptors, and the way from an id to its object.
//
// That memory is never freed, so a kernel can always look at a stale id. A slot is emptied when its object
// goes, and used again only after many others have gone too.
#include "runtime/objects/object.h"

#include <pthread.h>

enum { FIRST_SLAB_SLOTS = 64, MOST_SLAB_SLOTS = 4096, RESTING_SLOTS = 4096 };

typedef struct descriptor_slot {
    retiree retiree;
    struct descriptor_slot *next; // among those that rest
    struct descriptor_pool *pool;
    char *data;
    object *object;
    const object_kind *former;
    bool has_unordered_uses;
    void *fence;
} descriptor_slot;

typedef struct slab {
    struct slab *next;
    char *memory, *first; // as allocated, and aligned
    size_t used, capacity;
    descriptor_slot slots[];
} slab;

typedef struct descriptor_pool {
    struct descriptor_pool *next;
    weft_device *device;
    slab *slabs;
    descriptor_slot *oldest, *newest;
    size_t resting;
} descriptor_pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static descriptor_pool *pools;

static descriptor_pool *pool_of(weft_device *device) {
    descriptor_pool *pool = pools;
    while (pool && pool->device != device) pool = pool->next;
    if (pool || !(pool = calloc(1, sizeof *pool))) return pool;
    *pool = (descriptor_pool){pools, device};
    return pools = pool;
}

static weft_status make_slab(weft_device *device, size_t capacity, slab **out) {
    slab *s = calloc(1, sizeof *s + capacity * sizeof(descriptor_slot));
    if (!s) return OUT_OF_MEMORY();
    void *memory = NULL;
    size_t size_bytes = capacity * DESCRIPTOR_BYTES + OBJECT_ALIGNMENT;
    allocation wanted = {.device = device,
                         .kind = device_is_host(device) ? WEFT_MEMORY_HOST : WEFT_MEMORY_DEVICE,
                         .size_bytes = size_bytes,
                         .zeroed = true};
    weft_status status = device->backend->memory->allocate(&wanted, &memory);
    *s = (slab){NULL, memory, (char *)round_up((uintptr_t)memory, OBJECT_ALIGNMENT), 0, capacity};
    if (status != WEFT_OK) free(s);
    *out = status == WEFT_OK ? s : NULL;
    return status;
}

static descriptor_slot *free_slot(descriptor_pool *pool) {
    descriptor_slot *slot = pool->oldest;
    if (pool->resting > RESTING_SLOTS) {
        pool->oldest = slot->next;
        pool->resting--;
        return slot;
    }
    slab *s = pool->slabs;
    if (!s || s->used == s->capacity) return NULL;
    s->slots[s->used] = (descriptor_slot){.pool = pool, .data = s->first + s->used * DESCRIPTOR_BYTES};
    return &s->slots[s->used++];
}

// Allocating may release objects, so it is done without the lock.
weft_status descriptor_take(object *o) {
    pthread_mutex_lock(&lock);
    descriptor_pool *pool = pool_of(o->device);
    weft_status status = pool ? WEFT_OK : OUT_OF_MEMORY();
    while (status == WEFT_OK && !(o->slot = free_slot(pool))) {
        size_t capacity = pool->slabs ? 2 * pool->slabs->capacity : FIRST_SLAB_SLOTS;
        slab *made = NULL;
        pthread_mutex_unlock(&lock);
        status = make_slab(o->device, capacity < MOST_SLAB_SLOTS ? capacity : MOST_SLAB_SLOTS, &made);
        pthread_mutex_lock(&lock);
        if (!made) break;
        made->next = pool->slabs;
        pool->slabs = made;
    }
    if (o->slot) {
        o->slot->object = o;
        o->id = (uintptr_t)o->slot->data;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

// ---- Giving back

// The NULL stream comes after all blocking ones.
static bool empty_slot(retiree *r) {
    descriptor_slot *slot = (descriptor_slot *)r;
    weft_device *device = slot->pool->device;
    const memory_ops *memory = device->backend->memory;
    if (slot->has_unordered_uses && !memory->uses_have_ended(device, &slot->fence)) return false;
    view bytes = view_of_bytes(slot->data, DESCRIPTOR_BYTES);
    memory->fill(device, NULL, &bytes, NULL);
    return true;
}

static void rest(retiree *r) {
    descriptor_slot *slot = (descriptor_slot *)r;
    descriptor_pool *pool = slot->pool;
    pthread_mutex_lock(&lock);
    *(pool->resting++ ? &pool->newest->next : &pool->oldest) = slot;
    pool->newest = slot;
    pthread_mutex_unlock(&lock);
}

void descriptor_give_back(object *o) {
    descriptor_slot *slot = o->slot;
    if (!slot) return;
    pthread_mutex_lock(&lock);
    slot->object = NULL;
    slot->former = o->kind;
    pthread_mutex_unlock(&lock);
    slot->has_unordered_uses = o->descriptor && o->descriptor->buffer->has_unordered_uses;
    slot->fence = NULL;
    slot->retiree = (retiree){NULL, o->device, empty_slot, rest};
    o->device->backend->memory->retire(&slot->retiree);
}

// ---- Finding

static object *retain_if_live(object *o) { return o && refcount_retain_if_live(&o->references) ? o : NULL; }

static const descriptor_slot *slot_at(uint64_t id) {
    for (const descriptor_pool *pool = pools; pool; pool = pool->next) {
        for (const slab *s = pool->slabs; s; s = s->next) {
            uint64_t offset = id - (uintptr_t)s->first;
            if (offset / DESCRIPTOR_BYTES < s->used && offset % DESCRIPTOR_BYTES == 0)
                return &s->slots[offset / DESCRIPTOR_BYTES];
        }
    }
    return NULL;
}

object *object_find(uint64_t id, const object_kind **out_former) {
    pthread_mutex_lock(&lock);
    const descriptor_slot *slot = slot_at(id);
    object *found = slot ? retain_if_live(slot->object) : NULL;
    *out_former = NULL;
    if (slot) *out_former = slot->object ? slot->object->kind : slot->former;
    pthread_mutex_unlock(&lock);
    return found;
}

// Slabs stay, and so does each one's `next`.
weft_status objects_visit(const weft_device *device, uint64_t tag, weft_status (*visit)(void *, object *),
                          void *context) {
    weft_status status = WEFT_OK;
    pthread_mutex_lock(&lock);
    const descriptor_pool *pool = pools;
    while (pool && pool->device != device) pool = pool->next;
    for (const slab *s = pool ? pool->slabs : NULL; s; s = s->next) {
        for (size_t i = 0; i < s->used && status == WEFT_OK; i++) {
            object *o = s->slots[i].object;
            if (!o || (tag && !object_fits(o, tag)) || !retain_if_live(o)) continue;
            pthread_mutex_unlock(&lock);
            status = visit(context, o);
            object_release(o);
            pthread_mutex_lock(&lock);
        }
    }
    pthread_mutex_unlock(&lock);
    return status;
}
