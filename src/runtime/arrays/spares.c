// Buffers that were made in a capture and that only its keeper still holds, which the capture hands out
// again.
//
// A buffer is listed when its references fall to one. The list is an index over a line on which each capture
// scope and stream has a stretch, and a buffer lies as far along it as it is large.
#include "base/hash.h"
#include "runtime/arrays/array.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static region_index spares;

static uintptr_t position(const buffer *b, size_t size_bytes) {
    const uint64_t stretch = (uint64_t)1 << 40;
    uint64_t hash =
        hash_mix(hash_mix(hash_mix(0, b->made_in), (uintptr_t)b->made_on), (uintptr_t)b->allocator);
    uint64_t start = hash_mix(hash, b->kind) / 2 / stretch * stretch;
    return start + (size_bytes < stretch ? size_bytes : stretch - 1);
}

static void unlist(buffer *b) {
    if (b->is_spare) regions_remove(&spares, &b->spare);
    b->is_spare = false;
}

// Under the lock, no other thread can free the buffer between the count's fall and the listing.
bool spare_release(buffer *b) {
    pthread_mutex_lock(&lock);
    int left = --b->references;
    if (left == 0) unlist(b);
    if (left == 1 && b->made_in && !b->is_spare) {
        regions_add(&spares, &b->spare, region_at(position(b, b->size_bytes)));
        b->is_spare = true;
    }
    pthread_mutex_unlock(&lock);
    return left == 0;
}

// All of its uses come before the new one's, on their stream.
static bool fits(const buffer *b, const buffer *wanted) {
    return b->made_in == wanted->made_in && b->made_on == wanted->made_on && b->device == wanted->device &&
           b->kind == wanted->kind && b->allocator == wanted->allocator &&
           b->size_bytes >= wanted->size_bytes && b->size_bytes / 2 <= wanted->size_bytes;
}

// The one reference is the keeper's, since the buffer's scope is still open. One that keeps something else
// alive is not taken.
buffer *spare_take(const buffer *wanted) {
    region sizes = region_between(position(wanted, wanted->size_bytes),
                                  position(wanted, 2 * wanted->size_bytes + 1) + 1);
    buffer *taken = NULL;
    pthread_mutex_lock(&lock);
    for (region_node *n = NULL; !taken && (n = regions_next_meeting(&spares, sizes, n));) {
        buffer *b = OWNER_OF(n, buffer, spare);
        if (b->made_in && !fits(b, wanted)) continue;
        unlist(b);
        if (b->made_in && !b->held && !b->release &&
            atomic_compare_exchange_strong(&b->references, &(int){1}, 2))
            taken = b;
    }
    pthread_mutex_unlock(&lock);
    return taken;
}
