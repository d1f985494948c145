// The double's allocators, pools and copies. Its memory is the host's, from one range of addresses.
#include "double.h"

#include <sys/mman.h>

#define RANGE_BYTES ((size_t)128 << 30)

typedef struct allocation {
    struct object object;
    weft_memory_kind kind;
    struct context *context;
    char *data;
    size_t size_bytes;
    bool is_ready, is_given_back; // pooled memory comes and goes in the order of streams
} allocation;

struct pool {
    uint64_t release_threshold_bytes, used_bytes, most_used_bytes;
    int access[MOST_GPUS];
};

static char *range;
static size_t range_used_bytes, gpu_used_bytes[MOST_GPUS];
static list allocations; // by address, the freed ones too
static struct pool pools[MOST_GPUS];

// NULL for pageable memory.
static allocation *find(const void *data, size_t size_bytes) {
    if (!range || (uintptr_t)data - (uintptr_t)range >= RANGE_BYTES) return NULL;
    size_t low = 0;
    for (size_t high = allocations.count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(((allocation *)allocations.items[middle])->data <= (const char *)data ? &low : &high) = middle;
    }
    allocation *a = allocations.items[low];
    if (a->object.is_dead) misuse("memory is used after it was freed");
    if ((const char *)data + size_bytes > a->data + a->size_bytes)
        misuse("an access overruns its allocation");
    return a;
}

static const allocation *find_ready(const void *data, size_t size_bytes) {
    const allocation *a = find(data, size_bytes);
    if (a && !a->is_ready) misuse("pooled memory is used with no order after its allocation");
    return a;
}

static bool pool_admits(const allocation *a, const struct context *c) {
    return !a || a->kind != WEFT_MEMORY_POOLED || a->context->device == c->device ||
           pools[a->context->device].access[c->device];
}

void touch(const void *data, size_t size_bytes) {
    const allocation *a = find_ready(data, size_bytes);
    const struct context *c = running->context;
    if (!a || !pool_admits(a, c) ||
        (a->kind == WEFT_MEMORY_DEVICE && a->context->device != c->device &&
         !list_has(&c->peers, a->context)))
        misuse("a GPU uses memory that it cannot reach");
}

// ---- Allocating

static size_t padded(size_t size_bytes) { return round_up(size_bytes, 1 << 16); }

// Junk goes only at the start, so that a huge allocation costs no pages.
static cu_result allocate(weft_memory_kind kind, size_t size_bytes, void **out) {
    enum { JUNK = 0xAB, MOST_JUNK_BYTES = 1 << 20 };
    if (!size_bytes) return INVALID_VALUE;
    if (!range)
        range = mmap(NULL, RANGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) misuse("cannot reserve addresses");
    if (size_bytes > GPU_BYTES - gpu_used_bytes[current->device] ||
        padded(size_bytes) > RANGE_BYTES - range_used_bytes ||
        mprotect(range + range_used_bytes, padded(size_bytes), PROT_READ | PROT_WRITE))
        return NO_MEMORY;
    allocation *a = new_object(ALLOCATION, sizeof *a);
    *a = (allocation){
        a->object, kind, current, range + range_used_bytes, size_bytes, kind != WEFT_MEMORY_POOLED};
    list_add(&allocations, a);
    range_used_bytes += padded(size_bytes);
    gpu_used_bytes[current->device] += size_bytes;
    *out = memset(a->data, JUNK, (size_t)min_i64((int64_t)size_bytes, MOST_JUNK_BYTES));
    return SUCCESS;
}

static void destroy(allocation *a) {
    if (!a->is_ready) misuse("pooled memory is freed with no order after its allocation");
    end_object(a, ALLOCATION);
    gpu_used_bytes[a->context->device] -= a->size_bytes;
    madvise(a->data, padded(a->size_bytes), MADV_DONTNEED);
    mprotect(a->data, padded(a->size_bytes), PROT_NONE);
}

static allocation *give_back(void *data, bool is_pinned) {
    allocation *a = find(data, 0);
    if (!a || a->data != data || a->is_given_back || is_pinned != (a->kind == WEFT_MEMORY_PINNED))
        misuse("the address is not one that this call can free");
    a->is_given_back = true;
    if (a->kind == WEFT_MEMORY_POOLED) pools[a->context->device].used_bytes -= a->size_bytes;
    return a;
}

#define UNSAFE_CALL()                                                                                        \
    CALL_IN_CONTEXT();                                                                                       \
    TRY(check_unsafe_call())

cu_result cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    CALL_IN_CONTEXT();
    *total_bytes = GPU_BYTES;
    *free_bytes = GPU_BYTES - gpu_used_bytes[current->device];
    return SUCCESS;
}

cu_result cuMemAlloc(void **data, size_t bytes) {
    UNSAFE_CALL();
    return allocate(WEFT_MEMORY_DEVICE, bytes, data);
}

cu_result cuMemAllocManaged(void **data, size_t bytes, unsigned flags) {
    UNSAFE_CALL();
    return flags ? allocate(WEFT_MEMORY_MANAGED, bytes, data) : INVALID_VALUE;
}

cu_result cuMemHostAlloc(void **data, size_t bytes, unsigned flags) {
    UNSAFE_CALL();
    (void)flags;
    return allocate(WEFT_MEMORY_PINNED, bytes, data);
}

// Neither of these two waits for work.
cu_result cuMemFree(void *data) {
    UNSAFE_CALL();
    destroy(give_back(data, false));
    return SUCCESS;
}

cu_result cuMemFreeHost(void *data) {
    UNSAFE_CALL();
    destroy(give_back(data, true));
    return SUCCESS;
}

// ---- Pools

static cu_result find_pool_stream(cu_handle handle, struct stream **out) {
    TRY(find_stream(handle, out));
    if ((*out)->capture) misuse("the double has no memory nodes, since the runtime must not make any");
    if ((*out)->context != current) return INVALID_HANDLE;
    return double_controls.lacks_pool[current->device] ? NOT_SUPPORTED : check_stream_use(*out);
}

static void make_ready(const task *t) { ((allocation *)t->subject)->is_ready = true; }
static void run_free(const task *t) { destroy(t->subject); }

cu_result cuMemAllocAsync(void **data, size_t bytes, cu_handle stream) {
    UNSAFE_CALL();
    struct stream *s;
    TRY(find_pool_stream(stream, &s));
    TRY(allocate(WEFT_MEMORY_POOLED, bytes, data));
    struct pool *p = &pools[current->device];
    p->used_bytes += bytes;
    if (p->used_bytes > p->most_used_bytes) p->most_used_bytes = p->used_bytes;
    return submit(s, (task){.run = make_ready, find(*data, 0)});
}

cu_result cuMemFreeAsync(void *data, cu_handle stream) {
    UNSAFE_CALL();
    struct stream *s;
    TRY(find_pool_stream(stream, &s));
    TRY(submit(s, (task){.run = run_free, give_back(data, false)}));
    hurry(s->last);
    return SUCCESS;
}

cu_result cuDeviceGetMemPool(cu_handle *pool, int device) {
    CALL();
    *pool = &pools[device];
    return double_controls.lacks_pool[device] ? NOT_SUPPORTED : SUCCESS;
}

enum { RELEASE_THRESHOLD = 4, USED_BYTES = 7, MOST_USED_BYTES = 8, READ_AND_WRITE = 3 };

cu_result cuMemPoolGetAttribute(cu_handle pool, int attribute, uint64_t *value) {
    UNSAFE_CALL();
    const struct pool *p = pool;
    switch (attribute) {
    case RELEASE_THRESHOLD: *value = p->release_threshold_bytes; return SUCCESS;
    case USED_BYTES: *value = p->used_bytes; return SUCCESS;
    case MOST_USED_BYTES: *value = p->most_used_bytes; return SUCCESS;
    default: return INVALID_VALUE;
    }
}

cu_result cuMemPoolSetAttribute(cu_handle pool, int attribute, uint64_t *value) {
    UNSAFE_CALL();
    struct pool *p = pool;
    if (attribute == RELEASE_THRESHOLD)
        p->release_threshold_bytes = *value;
    else if (attribute == MOST_USED_BYTES && !*value)
        p->most_used_bytes = p->used_bytes;
    else
        return INVALID_VALUE;
    return SUCCESS;
}

cu_result cuMemPoolGetAccess(int *flags, cu_handle pool, cu_location *location) {
    UNSAFE_CALL();
    *flags = pool == &pools[location->id] ? READ_AND_WRITE : ((struct pool *)pool)->access[location->id];
    return SUCCESS;
}

cu_result cuMemPoolSetAccess(cu_handle pool, const cu_pool_access *access, size_t count) {
    UNSAFE_CALL();
    if (count != 1 || pool == &pools[access->location.id] || double_controls.lacks_peers)
        return INVALID_DEVICE;
    ((struct pool *)pool)->access[access->location.id] = access->flags;
    return SUCCESS;
}

// ---- Copies

static void run_copy(const task *t) {
    find_ready(t->dest, t->size_bytes);
    find_ready(t->source, t->size_bytes);
    memcpy(t->dest, t->source, t->size_bytes);
}

cu_result cuMemcpyAsync(void *dest, const void *source, size_t bytes, cu_handle stream) {
    CALL_IN_CONTEXT();
    struct stream *s;
    TRY(find_stream(stream, &s));
    const allocation *to = find(dest, bytes), *from = find(source, bytes);
    if (s->capture && !(pool_admits(to, s->context) && pool_admits(from, s->context))) return INVALID_VALUE;
    return submit_here(
        stream,
        (task){.kind = to && from ? TASK_WORK : TASK_PAGEABLE_COPY, run_copy, NULL, dest, source, bytes});
}

cu_result cuMemcpyPeerAsync(void *dest, cu_handle to, const void *source, cu_handle from, size_t bytes,
                            cu_handle stream) {
    CALL_IN_CONTEXT();
    struct stream *s;
    TRY(find_stream(stream, &s));
    if (s->capture) return invalidate(s->capture, CAPTURE_UNSUPPORTED);
    const allocation *written = find(dest, bytes), *read = find(source, bytes);
    if (!written || !read || written->context != to || read->context != from) return INVALID_VALUE;
    return submit_here(stream, (task){.run = run_copy, NULL, dest, source, bytes});
}

static void run_memset(const task *t) {
    touch(t->dest, t->size_bytes);
    memset(t->dest, (int)t->value, t->size_bytes);
}

cu_result cuMemsetD8Async(void *dest, unsigned char value, size_t count, cu_handle stream) {
    CALL_IN_CONTEXT();
    if (!find(dest, count)) return INVALID_VALUE;
    return submit_here(stream, (task){.run = run_memset, .dest = dest, .size_bytes = count, value});
}
