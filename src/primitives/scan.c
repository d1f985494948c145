// Scans. The CPU reads memory once, as scan.cu does: a thread sums a chunk, which brings it into the cache,
// waits for the total before it, passes the new total on, and scans the chunk. The rounding depends on the
// chunks alone, and not on the threads.
#include "base/pool.h"
#include "primitives/primitives.h"
#include "primitives/scan_arguments.h"

#include <sched.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { CHUNK_BYTES = 64 << 10, CHUNKS_PER_THREAD = 4, UNCACHED_BYTES = 16 << 20, MOST_COMPONENTS = 16 };

typedef union carry {
    uint64_t whole;
    double real;
} carry;

typedef struct scan_job {
    scan_step step;
    int64_t chunk_items, chunk_count;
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

// The two halves of the work on one component of a chunk, for items of type T that are carried in `field`.
#define DEFINE_SCAN(name, T, field)                                                                          \
    typedef T name##_lanes __attribute__((vector_size(16), aligned(1), may_alias));                          \
    typedef T name##_item __attribute__((aligned(1), may_alias));                                            \
    static void add_##name(const scan_job *job, const char *in, int64_t count, carry *total) {               \
        int64_t stride = job->step.in_stride_bytes, width = 16 / sizeof(T), i = 0;                           \
        name##_lanes a = {0}, b = {0};                                                                       \
        for (; stride == sizeof(T) && i + 4 * width <= count; i += 4 * width) {                              \
            const name##_lanes *v = (const name##_lanes *)(in + i * stride);                                 \
            a += v[0] + v[1];                                                                                \
            b += v[2] + v[3];                                                                                \
        }                                                                                                    \
        carry sum = {0};                                                                                     \
        for (int k = 0; k < width; k++) sum.field += a[k] + b[k];                                            \
        for (; i < count; i++) sum.field += *(const name##_item *)(in + i * stride);                         \
        total->field += sum.field;                                                                           \
    }                                                                                                        \
    static void scan_##name(const scan_job *job, const char *in, char *out, int64_t count, carry start) {    \
        int64_t from = job->step.in_stride_bytes, to = job->step.out_stride_bytes, width = 16 / sizeof(T),   \
                i = 0;                                                                                       \
        bool inclusive = job->step.inclusive, bypasses_cache = job->bypasses_cache;                          \
        name##_lanes running = {0};                                                                          \
        for (; from == sizeof(T) && to == sizeof(T) && i + width <= count; i += width) {                     \
            name##_lanes v = *(const name##_lanes *)(in + i * from);                                         \
            if (width == 4) v += PICK(v, 4, 0, 1, 2);                                                        \
            v += PICK(v, 4, 5, 0, 1);                                                                        \
            name##_lanes own = inclusive ? v : width == 4 ? PICK(v, 4, 0, 1, 2) : PICK(v, 4, 5, 0, 1);       \
            store_words(out + i * to, (words4)(own + running + (T)start.field), bypasses_cache);             \
            running += width == 4 ? PICK(v, 3, 3, 3, 3) : PICK(v, 2, 3, 2, 3);                               \
        }                                                                                                    \
        for (T sum = running[0]; i < count; i++) {                                                           \
            T before = sum;                                                                                  \
            sum += *(const name##_item *)(in + i * from);                                                    \
            *(name##_item *)(out + i * to) = (inclusive ? sum : before) + (T)start.field;                    \
        }                                                                                                    \
    }

DEFINE_SCAN(uint32, uint32_t, whole)
DEFINE_SCAN(uint64, uint64_t, whole)
DEFINE_SCAN(float32, float, real)
DEFINE_SCAN(float64, double, real)

typedef struct scan_kind {
    int64_t bytes;
    void (*add)(const scan_job *job, const char *in, int64_t count, carry *total);
    void (*scan)(const scan_job *job, const char *in, char *out, int64_t count, carry start);
    const char *defines;
} scan_kind;

static const scan_kind *kind_of(weft_scalar scalar) {
    static const scan_kind kinds[] = {
        {4, add_uint32, scan_uint32, "#define NUMBER unsigned\n#define CARRY NUMBER"},
        {8, add_uint64, scan_uint64, "#define NUMBER unsigned long long\n#define CARRY NUMBER"},
        {4, add_float32, scan_float32, "#define NUMBER float\n#define CARRY double"},
        {8, add_float64, scan_float64, "#define NUMBER double\n#define CARRY NUMBER"}};
    return &kinds[2 * (scalar >= WEFT_FLOAT32) + (weft_type_scalar(scalar)->size_bytes == 8)];
}

static void scan_chunks(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker, (void)begin, (void)end;
    scan_job *job = context;
    const scan_step *s = &job->step;
    const scan_kind *kind = kind_of(s->scalar);
    for (int64_t chunk; (chunk = job->next++) < job->chunk_count;) {
        int64_t first = chunk * job->chunk_items, count = min_i64(job->chunk_items, s->count - first);
        const char *in = s->in + first * s->in_stride_bytes;
        carry totals[MOST_COMPONENTS] = {0}, starts[MOST_COMPONENTS];
        for (int c = 0; c < s->components && chunk + 1 < job->chunk_count; c++)
            kind->add(job, in + c * kind->bytes, count, &totals[c]);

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

        char *out = s->out + first * s->out_stride_bytes;
        for (int c = 0; c < s->components; c++)
            kind->scan(job, in + c * kind->bytes, out + c * kind->bytes, count, starts[c]);
    }
#ifdef __SSE2__
    _mm_sfence();
#endif
}

static weft_status scan_on_cpu(const void *arguments) {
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
        pool_run(scan_chunks, &job, threads, 1, threads);
    }
    return WEFT_OK;
}

weft_status routine_scan(routine *r, const scan_step *step) {
    if (!step->count) return WEFT_OK;
    if (!r->device->info.is_cuda) return routine_on_cpu(r, scan_on_cpu, step, sizeof *step);
    const scan_kind *kind = kind_of(step->scalar);
    scan_arguments a = {
        step->in,         step->out,      NULL, step->count, step->in_stride_bytes, step->out_stride_bytes,
        step->components, step->inclusive};
    int64_t tiles = (step->count * kind->bytes - 1) / SCAN_TILE_BYTES + 1, blocks = tiles * step->components;
    if (tiles > 1) {
        size_t state_bytes = 2 * sizeof *a.states * (size_t)blocks;
        WEFT_TRY(routine_scratch(r, state_bytes, &a.states));
        WEFT_TRY(routine_zero(r, a.states, state_bytes));
    }
    return routine_on_gpu(r, &(cuda_call){"scan.cu", "scan", kind->defines, blocks, SCAN_BLOCK, &a});
}

weft_status routine_scan_int32(routine *r, const int32_t *in, int32_t *out, int64_t count, bool inclusive) {
    return routine_scan(r, &(scan_step){WEFT_INT32, 1, (const char *)in, (char *)out, count, sizeof *in,
                                        sizeof *out, inclusive});
}
