// How the CPU multiplies matrices: it copies the columns that a row of the product gets into a batch, a
// vector at a time, and then works through that in one flat loop.
#ifndef WEFT_SPARSE_BATCHES_H
#define WEFT_SPARSE_BATCHES_H

#include "sparse/bsr_device.h"
#include "sparse/parts.h"

// A group of columns is loaded ahead of the stores that they address, which later loads may have to wait for.
enum { BATCH = 512, BATCH_LANES = 8, BATCH_ROOM = BATCH + BATCH_LANES, GROUP = 4 };

typedef int int_lanes __attribute__((vector_size(4 * BATCH_LANES), aligned(4), may_alias));
typedef unsigned unsigned_lanes __attribute__((vector_size(4 * BATCH_LANES), aligned(4), may_alias));

// Copies BATCH_LANES columns from `first` on, or as many as there are. One outside the matrix becomes
// `limit`.
INLINE void copy_columns(unsigned *out, const bsr_view *m, int64_t first, unsigned limit) {
    if (LIKELY(first + BATCH_LANES <= m->capacity)) {
        unsigned_lanes columns = *(const unsigned_lanes *)(m->columns + first);
        unsigned_lanes is_inside = (unsigned_lanes)(columns < limit);
        *(unsigned_lanes *)out = (columns & is_inside) | (limit & ~is_inside);
        return;
    }
    for (int64_t j = first; j < m->capacity; j++)
        *out++ = (unsigned)m->columns[j] < limit ? (unsigned)m->columns[j] : limit;
}

// Defines the task `name`, which runs `work` built for AVX2 where the processor has that.
#ifdef __x86_64__
#define WIDE_TASK(name, work)                                                                                \
    __attribute__((target("avx2"))) static void name##_avx2(void *context, int worker, int64_t begin,        \
                                                            int64_t end) {                                   \
        work(context, worker, begin, end);                                                                   \
    }                                                                                                        \
    static void name(void *context, int worker, int64_t begin, int64_t end) {                                \
        if (__builtin_cpu_supports("avx2"))                                                                  \
            name##_avx2(context, worker, begin, end);                                                        \
        else                                                                                                 \
            work(context, worker, begin, end);                                                               \
    }
#else
#define WIDE_TASK(name, work)                                                                                \
    static void name(void *context, int worker, int64_t begin, int64_t end) {                                \
        work(context, worker, begin, end);                                                                   \
    }
#endif

#endif
