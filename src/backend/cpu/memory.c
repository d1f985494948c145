// Host memory: allocating, copying and filling.
#include "backend/cpu/cpu.h"
#include "base/pool.h"

#include <sys/mman.h>

enum { ALIGNMENT_BYTES = 64, MAPPED_BYTES = 32 << 20, BYTES_PER_THREAD = 256 << 10 };

// A large block is mapped, so that it is zero already and untouched pages cost nothing. Each starts at
// another offset in its page, or arrays that are walked together would fight over the same cache sets.
weft_status cpu_allocate(size_t size_bytes, bool zeroed, void **out) {
    static atomic_uint count;
    if (size_bytes >= MAPPED_BYTES) {
        char *block =
            mmap(NULL, size_bytes + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *out = block == MAP_FAILED ? NULL : block + (size_t)(count++ * 17 % 64) * ALIGNMENT_BYTES;
        if (*out) madvise(block, size_bytes, MADV_HUGEPAGE);
    } else {
        *out = aligned_alloc(ALIGNMENT_BYTES, round_up(size_bytes, ALIGNMENT_BYTES));
        if (*out && zeroed) memset(*out, 0, size_bytes);
    }
    return *out ? WEFT_OK : FAIL(WEFT_OUT_OF_MEMORY, "cannot allocate %zu bytes on cpu", size_bytes);
}

void cpu_free(void *data, size_t size_bytes) {
    if (size_bytes >= MAPPED_BYTES)
        munmap((char *)data - (uintptr_t)data % 4096, size_bytes + 4096);
    else
        free(data);
}

typedef struct copy_job {
    view dest, source;
    bool zeroes;
} copy_job;

static inline void copy_strided(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                                size_t bytes) {
    for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, bytes);
}

static void copy_row(const copy_job *job, char *to, const char *from, int64_t count) {
    enum { PATTERN_BYTES = 4096 };
    int64_t bytes = job->dest.element_bytes, to_step = job->dest.strides_bytes[3],
            from_step = job->source.strides_bytes[3];
    if (job->zeroes) {
        for (int64_t i = 0; i < (to_step == bytes ? 1 : count); i++)
            memset(to + i * to_step, 0, (size_t)(to_step == bytes ? count * bytes : bytes));
    } else if (to_step == bytes && from_step == bytes) {
        memcpy(to, from, (size_t)(count * bytes));
    } else if (to_step == bytes && from_step == 0) {
        // Doubles what is already filled, up to a piece that stays in the cache.
        memcpy(to, from, (size_t)bytes);
        for (int64_t done = bytes, piece = bytes; done < count * bytes; done += piece) {
            piece = min_i64(done <= PATTERN_BYTES ? done : piece, count * bytes - done);
            memcpy(to + done, to, (size_t)piece);
        }
    } else if (bytes == 4) {
        copy_strided(to, to_step, from, from_step, count, 4);
    } else if (bytes == 8) {
        copy_strided(to, to_step, from, from_step, count, 8);
    } else {
        copy_strided(to, to_step, from, from_step, count, (size_t)bytes);
    }
}

static void copy_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const copy_job *job = context;
    while (begin < end) {
        int64_t to = 0, from = 0, rest = begin,
                count = min_i64(end - begin, job->dest.shape[3] - begin % job->dest.shape[3]);
        for (int d = WEFT_MAX_DIMS - 1; d >= 0 && rest; rest /= job->dest.shape[d--]) {
            to += rest % job->dest.shape[d] * job->dest.strides_bytes[d];
            from += rest % job->dest.shape[d] * job->source.strides_bytes[d];
        }
        copy_row(job, job->dest.data + to, job->zeroes ? NULL : job->source.data + from, count);
        begin += count;
    }
}

weft_status cpu_copy(weft_device *device, void *stream, const view *dest, const view *source) {
    (void)device, (void)stream;
    copy_job job = {*dest, *source, !source->data};
    views_simplify(&job.dest, &job.source);
    int64_t size = view_size(dest), grain = BYTES_PER_THREAD / dest->element_bytes + 1;
    pool_run(copy_range, &job, size, grain, (int)min_i64(pool_size(), size / grain));
    return WEFT_OK;
}

weft_status cpu_fill(weft_device *device, void *stream, const view *dest, const void *value) {
    view source = *dest;
    source.data = (char *)value;
    memset(source.strides_bytes, 0, sizeof source.strides_bytes);
    return cpu_copy(device, stream, dest, &source);
}
