// A scan that reads memory once, as scan.cu does: a thread sums a chunk, which brings it into the cache,
// waits for the total before it, passes the new total on, and scans the chunk. The rounding depends on the
// chunks alone, and not on the threads.
#include "primitives/scan_cpu.h"

#include "base/pool.h"

#include <sched.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { CHUNK_BYTES = 64 << 10, CHUNKS_PER_THREAD = 4, UNCACHED_BYTES = 16 << 20 };
enum { LINE_BYTES = 64, GROUP = 4, MOST_COMPONENTS = 16 };

typedef union carry {
    uint64_t whole;
    double real;
} carry;

typedef struct scan_job {
    scan_step step;
    int64_t chunk_items, chunk_count, ahead_bytes;
    bool bypasses_cache;
    _Alignas(64) _Atomic int64_t next;
    _Alignas(64) _Atomic int64_t finished; // the chunks that `carries` has the sums of
    carry carries[MOST_COMPONENTS];
} scan_job;

typedef uint32_t words4 __attribute__((vector_size(16)));

// Lanes 4 to 7 are zeros.
#ifdef __clang__
#define PICK(v, ...) ((__typeof__(v))__builtin_shufflevector((words4)(v), (words4){0}, __VA_ARGS__))
#else
#define PICK(v, ...) ((__typeof__(v))__builtin_shuffle((words4)(v), (words4){0}, (words4){__VA_ARGS__}))
#endif

static inline void store_words(char *dest, words4 words, bool bypasses_cache) {
#ifdef __SSE2__
    if (bypasses_cache) {
        _mm_stream_si128((__m128i *)dest, (__m128i)words);
        return;
    }
#endif
    (void)bypasses_cache;
    memcpy(dest, &words, sizeof words);
}

// Up to GROUP components of a chunk's elements.
typedef struct part {
    const char *in;
    char *out;
    int64_t count, components;
} part;

#define LOOP static inline __attribute__((always_inline))
#define EACH_COMPONENT _Pragma("GCC unroll 4") for (int c = 0; c < components; c++)
#define FOR_FLAGS(loop, a, b, ...)                                                                           \
    ((a)   ? (b) ? loop(true, true, __VA_ARGS__) : loop(true, false, __VA_ARGS__)                            \
       : (b) ? loop(false, true, __VA_ARGS__)                                                                \
           : loop(false, false, __VA_ARGS__))
#define FOR_COMPONENTS(loop, p, ...)                                                                         \
    ((p).components == 1   ? loop(1, p, __VA_ARGS__)                                                         \
     : (p).components == 2 ? loop(2, p, __VA_ARGS__)                                                         \
     : (p).components == 3 ? loop(3, p, __VA_ARGS__)                                                         \
                           : loop(GROUP, p, __VA_ARGS__))

// The two halves of the work on a part, for items of type T that are carried in `field`. The second fetches
// the chunk that the thread is likely to take next, so that memory is read and written at the same time.
#define DEFINE_SCAN(name, T, field)                                                                          \
    typedef T name##_lanes __attribute__((vector_size(16), aligned(1), may_alias));                          \
    typedef T name##_item __attribute__((aligned(1), may_alias));                                            \
    LOOP void add_loop_##name(int components, part p, const scan_job *job, carry *totals) {                  \
        int64_t stride = job->step.in_stride_bytes, width = 16 / sizeof(T), i = 0;                           \
        name##_lanes a = {0}, b = {0};                                                                       \
        for (; components == 1 && stride == sizeof(T) && i + 4 * width <= p.count; i += 4 * width) {         \
            const name##_lanes *v = (const name##_lanes *)(p.in + i * stride);                               \
            a += v[0] + v[1];                                                                                \
            b += v[2] + v[3];                                                                                \
        }                                                                                                    \
        __typeof__(totals->field) sums[GROUP] = {0};                                                         \
        for (int k = 0; k < width; k++) sums[0] += a[k] + b[k];                                              \
        for (; i < p.count; i++) EACH_COMPONENT sums[c] += ((const name##_item *)(p.in + i * stride))[c];    \
        EACH_COMPONENT totals[c].field = sums[c];                                                            \
    }                                                                                                        \
    LOOP T scan_lines_##name(bool inclusive, bool bypasses_cache, part p, uintptr_t ahead, T start) {        \
        name##_lanes running = {0};                                                                          \
        for (size_t line = 0; line < (size_t)p.count * sizeof(T) / LINE_BYTES * LINE_BYTES;                  \
             line += LINE_BYTES) {                                                                           \
            __builtin_prefetch((const char *)ahead + line, 0, 2);                                            \
            _Pragma("GCC unroll 4") for (size_t at = 0; at < LINE_BYTES; at += 16) {                         \
                name##_lanes v = *(const name##_lanes *)(p.in + line + at);                                  \
                if (sizeof(T) == 4) v += PICK(v, 4, 0, 1, 2);                                                \
                v += PICK(v, 4, 5, 0, 1);                                                                    \
                name##_lanes own = inclusive        ? v                                                      \
                                   : sizeof(T) == 4 ? PICK(v, 4, 0, 1, 2)                                    \
                                                    : PICK(v, 4, 5, 0, 1);                                   \
                store_words(p.out + line + at, (words4)(own + running + start), bypasses_cache);             \
                running += sizeof(T) == 4 ? PICK(v, 3, 3, 3, 3) : PICK(v, 2, 3, 2, 3);                       \
            }                                                                                                \
        }                                                                                                    \
        return running[0];                                                                                   \
    }                                                                                                        \
    LOOP void scan_loop_##name(int components, part p, const scan_job *job, const carry *before) {           \
        int64_t from = job->step.in_stride_bytes, to = job->step.out_stride_bytes, i = 0;                    \
        uintptr_t ahead = (uintptr_t)p.in + (uintptr_t)job->ahead_bytes;                                     \
        bool inclusive = job->step.inclusive;                                                                \
        T starts[GROUP], sums[GROUP] = {0};                                                                  \
        EACH_COMPONENT starts[c] = (T)before[c].field;                                                       \
        if (components == 1 && from == sizeof(T) && to == sizeof(T)) {                                       \
            sums[0] = FOR_FLAGS(scan_lines_##name, inclusive, job->bypasses_cache, p, ahead, starts[0]);     \
            i = p.count - p.count % (int64_t)(LINE_BYTES / sizeof(T));                                       \
        }                                                                                                    \
        for (; i < p.count; i++) {                                                                           \
            __builtin_prefetch((const char *)ahead + i * from, 0, 2);                                        \
            EACH_COMPONENT {                                                                                 \
                T below = sums[c];                                                                           \
                sums[c] += ((const name##_item *)(p.in + i * from))[c];                                      \
                ((name##_item *)(p.out + i * to))[c] = (inclusive ? sums[c] : below) + starts[c];            \
            }                                                                                                \
        }                                                                                                    \
    }                                                                                                        \
    static void add_##name(const scan_job *job, part p, carry *totals) {                                     \
        FOR_COMPONENTS(add_loop_##name, p, job, totals);                                                     \
    }                                                                                                        \
    static void scan_##name(const scan_job *job, part p, const carry *before) {                              \
        FOR_COMPONENTS(scan_loop_##name, p, job, before);                                                    \
    }

DEFINE_SCAN(uint32, uint32_t, whole)
DEFINE_SCAN(uint64, uint64_t, whole)
DEFINE_SCAN(float32, float, real)
DEFINE_SCAN(float64, double, real)

typedef struct scan_kind {
    int64_t bytes;
    void (*add)(const scan_job *job, part p, carry *totals);
    void (*scan)(const scan_job *job, part p, const carry *before);
} scan_kind;

static const scan_kind *kind_of(weft_scalar scalar) {
    static const scan_kind kinds[] = {{4, add_uint32, scan_uint32},
                                      {8, add_uint64, scan_uint64},
                                      {4, add_float32, scan_float32},
                                      {8, add_float64, scan_float64}};
    return &kinds[2 * (scalar >= WEFT_FLOAT32) + (weft_type_scalar(scalar)->size_bytes == 8)];
}

static part part_of(const scan_job *job, int64_t chunk, int component, int64_t bytes) {
    const scan_step *s = &job->step;
    int64_t first = chunk * job->chunk_items;
    return (part){s->in + first * s->in_stride_bytes + component * bytes,
                  s->out + first * s->out_stride_bytes + component * bytes,
                  min_i64(job->chunk_items, s->count - first), min_i64(s->components - component, GROUP)};
}

static void scan_chunks(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker, (void)begin, (void)end;
    scan_job *job = context;
    const scan_step *s = &job->step;
    const scan_kind *kind = kind_of(s->scalar);
    for (int64_t chunk; (chunk = job->next++) < job->chunk_count;) {
        carry totals[MOST_COMPONENTS] = {0}, starts[MOST_COMPONENTS];
        for (int c = 0; c < s->components && chunk + 1 < job->chunk_count; c += GROUP)
            kind->add(job, part_of(job, chunk, c, kind->bytes), &totals[c]);

        for (unsigned spins = 1; job->finished != chunk; spins++) {
            if (spins % 4096 == 0) sched_yield();
        }
        for (int c = 0; c < s->components; c++) {
            starts[c] = job->carries[c];
            if (s->scalar >= WEFT_FLOAT32)
                job->carries[c].real += totals[c].real;
            else
                job->carries[c].whole += totals[c].whole;
        }
        job->finished = chunk + 1;

        for (int c = 0; c < s->components; c += GROUP)
            kind->scan(job, part_of(job, chunk, c, kind->bytes), &starts[c]);
    }
#ifdef __SSE2__
    _mm_sfence();
#endif
}

weft_status scan_on_cpu(const void *arguments) {
    const scan_step *s = arguments;
    int64_t bytes = kind_of(s->scalar)->bytes;
    for (int c = 0; c < s->components; c += MOST_COMPONENTS) {
        scan_job job = {*s};
        job.step.in += c * bytes;
        job.step.out += c * bytes;
        job.step.components = (int)min_i64(s->components - c, MOST_COMPONENTS);
        job.chunk_items = CHUNK_BYTES / bytes / job.step.components;
        job.chunk_count = (s->count - 1) / job.chunk_items + 1;
        job.bypasses_cache =
            s->count * bytes >= UNCACHED_BYTES && s->in != s->out && (uintptr_t)s->out % 16 == 0;
        int threads = (int)min_i64(pool_size(), job.chunk_count / CHUNKS_PER_THREAD + 1);
        job.ahead_bytes = job.chunk_count > 1 ? threads * job.chunk_items * s->in_stride_bytes : 0;
        pool_run(scan_chunks, &job, threads, 1, threads);
    }
    return WEFT_OK;
}
