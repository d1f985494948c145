// Copies and fills in host memory.
#include "backend/cpu/cpu.h"
#include "base/pool.h"

enum { BYTES_PER_THREAD = 256 << 10 };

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

// ---- Transposing

enum { TILE_SIDE = 64, TILE_ELEMENT_BYTES = 16 };

static int64_t tiles_along(const view *v, int d) { return (v->shape[d] - 1) / TILE_SIDE + 1; }

typedef uint32_t quad __attribute__((vector_size(16)));

static quad zip_low(quad a, quad b) { return (quad){a[0], b[0], a[1], b[1]}; }
static quad zip_high(quad a, quad b) { return (quad){a[2], b[2], a[3], b[3]}; }

// Writes four columns of a whole tile of 4-byte elements as rows.
static void turn_quads(char *to, int64_t to_step, const char *columns) {
    for (size_t j = 0; j < TILE_SIDE; j += 4) {
        quad in[4];
#pragma GCC unroll 4
        for (size_t k = 0; k < 4; k++) memcpy(&in[k], columns + (j + k) * TILE_SIDE * 4, sizeof(quad));
        quad a = zip_low(in[0], in[2]), b = zip_low(in[1], in[3]), c = zip_high(in[0], in[2]),
             d = zip_high(in[1], in[3]);
        quad out[4] = {zip_low(a, b), zip_high(a, b), zip_low(c, d), zip_high(c, d)};
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++) memcpy(to + k * to_step + j * 4, &out[k], sizeof(quad));
    }
}

// A tile goes through a dense buffer, since rows that are a power of two apart evict each other.
static void turn_tiles(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const copy_job *job = context;
    const view *dest = &job->dest, *source = &job->source;
    _Alignas(64) char tile[TILE_SIDE * TILE_SIDE * TILE_ELEMENT_BYTES];
    int64_t bytes = dest->element_bytes, row_bytes = TILE_SIDE * bytes;
    copy_job column = {.dest = *dest, .source.strides_bytes[3] = row_bytes};
    for (int64_t n = begin; n < end; n++) {
        char *to = dest->data;
        const char *from = source->data;
        int64_t rest = n, counts[WEFT_MAX_DIMS];
        for (int d = WEFT_MAX_DIMS - 1; d >= 0; d--) {
            int64_t extent = d < 2 ? dest->shape[d] : tiles_along(dest, d),
                    first = rest % extent * (d < 2 ? 1 : TILE_SIDE);
            to += first * dest->strides_bytes[d];
            from += first * source->strides_bytes[d];
            counts[d] = min_i64(dest->shape[d] - first, TILE_SIDE);
            rest /= extent;
        }
        for (int64_t j = 0; j < counts[3]; j++)
            memcpy(tile + j * row_bytes, from + j * source->strides_bytes[3], (size_t)(counts[2] * bytes));
        int64_t i = 0, step = dest->strides_bytes[2];
        for (; bytes == 4 && counts[3] == TILE_SIDE && i + 4 <= counts[2]; i += 4)
            turn_quads(to + i * step, step, tile + i * 4);
        for (; i < counts[2]; i++) copy_row(&column, to + i * step, tile + i * bytes, counts[3]);
    }
}

// ---- The back end's calls

weft_status cpu_copy(weft_device *device, void *stream, const view *dest, const view *source) {
    (void)device, (void)stream;
    copy_job job = {*dest, *source, !source->data};
    views_simplify(&job.dest, &job.source);
    int64_t size = view_size(dest), grain = BYTES_PER_THREAD / dest->element_bytes + 1;
    int threads = (int)min_i64(pool_size(), size / grain);
    if (dest->element_bytes <= TILE_ELEMENT_BYTES && views_arrange_transpose(&job.dest, &job.source)) {
        int64_t tiles =
            job.dest.shape[0] * job.dest.shape[1] * tiles_along(&job.dest, 2) * tiles_along(&job.dest, 3);
        pool_run(turn_tiles, &job, tiles, grain / TILE_SIDE / TILE_SIDE + 1, threads);
    } else {
        pool_run(copy_range, &job, size, grain, threads);
    }
    return WEFT_OK;
}

weft_status cpu_fill(weft_device *device, void *stream, const view *dest, const void *value) {
    view source = *dest;
    source.data = (char *)value;
    memset(source.strides_bytes, 0, sizeof source.strides_bytes);
    return cpu_copy(device, stream, dest, &source);
}
