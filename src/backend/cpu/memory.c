// Allocating host memory.
#include "backend/cpu/cpu.h"

#include <sys/mman.h>

enum { ALIGNMENT_BYTES = 64, MAPPED_BYTES = 32 << 20, HUGE_PAGE_BYTES = 2 << 20 };

// They save most of the time that a large array spends on translating addresses.
static void ask_for_huge_pages(char *data, size_t size_bytes) {
    size_t before = -(uintptr_t)data % 4096;
    if (data && size_bytes >= 2 * (size_t)HUGE_PAGE_BYTES)
        madvise(data + before, size_bytes - before, MADV_HUGEPAGE);
}

// aligned_alloc takes several times as long. The byte before the data says how far back its block starts.
static void *allocate_aligned(size_t size_bytes) {
    unsigned char *block = malloc(size_bytes + ALIGNMENT_BYTES);
    if (!block) return NULL;
    unsigned char skipped = ALIGNMENT_BYTES - (uintptr_t)block % ALIGNMENT_BYTES;
    block[skipped - 1] = skipped;
    return block + skipped;
}

// Work that repeats asks for the same scratch memory each time, and fresh pages can cost more than the work.
// So the last few blocks are kept, each with its size in its first word. The system may take their pages
// back.
enum { SPARE_COUNT = 8, LARGEST_SPARE_BYTES = 256 << 20 };
static _Atomic(size_t *) spares[SPARE_COUNT];

static void unmap_spare(size_t *block) {
    if (block) munmap(block, *block + 4096);
}

static char *take_spare(size_t size_bytes) {
    for (int i = 0; i < SPARE_COUNT; i++) {
        size_t *block = atomic_exchange(&spares[i], NULL);
        if (block && *block == size_bytes) return (char *)block;
        if (block) unmap_spare(atomic_exchange(&spares[i], block));
    }
    return NULL;
}

static void free_mapped(size_t *block, size_t size_bytes) {
    static atomic_uint count;
    *block = size_bytes;
    bool is_kept =
        size_bytes <= LARGEST_SPARE_BYTES && madvise((char *)block + 4096, size_bytes, MADV_FREE) == 0;
    unmap_spare(is_kept ? atomic_exchange(&spares[count++ % SPARE_COUNT], block) : block);
}

// A large block is mapped, so that it is zero already and untouched pages cost nothing. Each starts at
// another offset in its page, or arrays that are walked together would fight over the same cache sets.
static weft_status allocate(const allocation *wanted, void **out) {
    static atomic_uint count;
    size_t size_bytes = wanted->size_bytes;
    if (size_bytes > PTRDIFF_MAX) {
        *out = NULL;
    } else if (size_bytes >= MAPPED_BYTES) {
        char *block = wanted->zeroed ? NULL : take_spare(size_bytes);
        if (!block)
            block = mmap(NULL, size_bytes + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *out = block == MAP_FAILED ? NULL : block + (size_t)(count++ * 17 % 64) * ALIGNMENT_BYTES;
        if (*out) ask_for_huge_pages(block, size_bytes);
    } else {
        *out = allocate_aligned(size_bytes);
        ask_for_huge_pages(*out, size_bytes);
        if (*out && wanted->zeroed) memset(*out, 0, size_bytes);
    }
    return *out ? WEFT_OK : FAIL(WEFT_OUT_OF_MEMORY, "cannot allocate %zu bytes on cpu", size_bytes);
}

static void free_block(weft_device *device, weft_memory_kind kind, void *data, size_t size_bytes,
                       bool has_unordered_uses) {
    (void)device, (void)kind, (void)has_unordered_uses;
    if (size_bytes >= MAPPED_BYTES)
        free_mapped((size_t *)((char *)data - (uintptr_t)data % 4096), size_bytes);
    else if (data)
        free((char *)data - ((unsigned char *)data)[-1]);
}

// ---- The CPU's work is done when its call returns, so nothing has to wait.

static void retire(retiree *r) {
    if (r->finish) r->finish(r);
    r->dispose(r);
}

static void await_uses(weft_device *device, bool has_unordered_uses) {
    (void)device, (void)has_unordered_uses;
}

static bool uses_have_ended(weft_device *device, void **fence) {
    (void)device, (void)fence;
    return true;
}

static bool try_await_uses(weft_device *device) { return uses_have_ended(device, NULL); }

const memory_ops cpu_memory = {
    .allocate = allocate,
    .retire = retire,
    .free = free_block,
    .await_uses = await_uses,
    .uses_have_ended = uses_have_ended,
    .try_await_uses = try_await_uses,
    .copy = cpu_copy,
    .fill = cpu_fill,
};
