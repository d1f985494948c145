// The steps of a dense product on the CPU, and Weft's own product, which follows Goto and van de Geijn,
// "Anatomy of high-performance matrix multiplication", 2008.
#include "base/pool.h"
#include "linear/gemm.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

// ---- Scaling

INLINE void scale_row(int to, int from, const scale_arguments *s, char *dest, const char *source) {
    const int64_t columns = s->dest.columns, dest_stride = s->dest.column_stride,
                  source_stride = s->source.column_stride;
    const double factor = s->factor;
    const bool adds = s->adds;
    for (int64_t j = 0; j < columns; j++) {
        double value = factor == 0 ? 0 : factor * float_load(from, source, j * source_stride);
        float_store(to, dest, j * dest_stride, adds ? value + float_load(to, dest, j * dest_stride) : value);
    }
}

static void scale_rows(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const scale_arguments *s = context;
    int to = s->dest.type, from = s->source.type;
    bool copies = to == from && s->factor == 1 && !s->adds && s->dest.column_stride == 1 &&
                  s->source.column_stride == 1;
    for (int64_t i = begin; i < end; i++) {
        char *dest = matrix_at(&s->dest, i / s->dest.rows, i % s->dest.rows, 0);
        const char *source = matrix_at(&s->source, i / s->dest.rows, i % s->dest.rows, 0);
        if (copies)
            memmove(dest, source, (size_t)(s->dest.columns * float_bytes(to)));
        else if (to == FLOAT_32 && from == FLOAT_32)
            scale_row(FLOAT_32, FLOAT_32, s, dest, source);
        else if (to == FLOAT_64)
            scale_row(FLOAT_64, FLOAT_64, s, dest, source);
        else
            scale_row(to, from, s, dest, source);
    }
}

weft_status scale_on_cpu(const void *arguments) {
    enum { GRAIN = 1 << 16 };
    const scale_arguments *s = arguments;
    if (s->dest.columns)
        pool_run(scale_rows, (void *)s, s->dest.count * s->dest.rows, divide_up(GRAIN, s->dest.columns),
                 pool_size());
    return WEFT_OK;
}

// ---- The innermost product: PATCH_ROWS rows of two vectors, kept in registers

enum { PATCH_ROWS = 6, PATCH_BYTES = 64, TILE_ROWS = 32 * PATCH_ROWS, TILE_COLUMNS = 256, TILE_DEPTH = 256 };

typedef struct patch {
    const char *a, *b; // packed
    char *d;
    int64_t depth, rows, columns, row_stride;
    double alpha, beta;
} patch;

#define DEFINE_PATCH(name, target, scalar, fuse)                                                             \
    target static void name(const patch *p) {                                                                \
        typedef scalar vector __attribute__((vector_size(PATCH_BYTES / 2), aligned(1), may_alias));          \
        const scalar *a = (const scalar *)p->a, alpha = (scalar)p->alpha, beta = (scalar)p->beta;            \
        const vector *b = (const vector *)p->b, zero = {0};                                                  \
        vector sums[2 * PATCH_ROWS] = {0}, scaled[2 * PATCH_ROWS];                                           \
        for (int64_t k = 0; k < p->depth; k++, a += PATCH_ROWS, b += 2) {                                    \
            _Pragma("GCC unroll 12") for (int i = 0; i < 2 * PATCH_ROWS; i++) sums[i] =                      \
                fuse(a[i / 2] - zero, b[i % 2], sums[i]);                                                    \
        }                                                                                                    \
        _Pragma("GCC unroll 12") for (int i = 0; i < 2 * PATCH_ROWS; i++) scaled[i] = alpha * sums[i];       \
        for (int64_t i = 0; i < p->rows; i++) {                                                              \
            scalar *d = (scalar *)p->d + i * p->row_stride;                                                  \
            const vector *row = &scaled[2 * i];                                                              \
            bool is_whole = p->columns * sizeof(scalar) == PATCH_BYTES;                                      \
            for (int j = 0; is_whole && j < 2; j++)                                                          \
                ((vector *)d)[j] = row[j] + (beta == 0 ? beta * zero : beta * ((vector *)d)[j]);             \
            for (int64_t j = 0; !is_whole && j < p->columns; j++)                                            \
                d[j] = ((const scalar *)row)[j] + (beta == 0 ? 0 : beta * d[j]);                             \
        }                                                                                                    \
    }

#define UNFUSED(x, y, z) ((x) * (y) + (z))
#if defined(__x86_64__)
#define FUSE_32 _mm256_fmadd_ps
#define FUSE_64 _mm256_fmadd_pd
#else
#define FUSE_32 UNFUSED
#define FUSE_64 UNFUSED
#endif
DEFINE_PATCH(patch_32, , float, UNFUSED)
DEFINE_PATCH(patch_64, , double, UNFUSED)
DEFINE_PATCH(wide_patch_32, WIDE, float, FUSE_32)
DEFINE_PATCH(wide_patch_64, WIDE, double, FUSE_64)

// ---- Tiles, one to a thread

typedef struct tiling {
    gemm_arguments g;
    int64_t tile_rows, down, across;
    int threads;
    char *packs; // for each thread, `a_bytes` and then `b_bytes`
    int64_t a_bytes, b_bytes;
} tiling;

// Lays `rows` rows of `m` out in strips of `width`, each column by column, and pads the last with zeros.
INLINE void pack(int64_t bytes, int64_t width, char *out, const matrices *m, const char *corner, int64_t rows,
                 int64_t depth) {
    const int64_t row_bytes = m->row_stride * bytes, column_bytes = m->column_stride * bytes;
    for (int64_t first = 0; first < rows; first += width) {
        int64_t count = min_i64(width, rows - first);
        for (int64_t k = 0; k < depth; k++, out += width * bytes) {
            const char *in = corner + first * row_bytes + k * column_bytes;
            if (count == width && row_bytes == bytes) {
                memcpy(out, in, (size_t)(width * bytes));
                continue;
            }
            if (count < width) memset(out, 0, (size_t)(width * bytes));
            for (int64_t i = 0; i < count; i++) memcpy(out + i * bytes, in + i * row_bytes, (size_t)bytes);
        }
    }
}

INLINE void multiply_tile(int64_t bytes, void (*multiply_patch)(const patch *), const tiling *t, char *packs,
                          int64_t tile) {
    const gemm_arguments *g = &t->g;
    const matrices turned_b = transposed(g->b);
    const int64_t width = PATCH_BYTES / bytes, batch = tile / t->across / t->down,
                  row = tile / t->across % t->down * t->tile_rows, column = tile % t->across * TILE_COLUMNS,
                  rows = min_i64(t->tile_rows, g->d.rows - row),
                  columns = min_i64(TILE_COLUMNS, g->d.columns - column);
    char *a = packs, *b = packs + t->a_bytes;
    for (int64_t k = 0; k < g->a.columns; k += TILE_DEPTH) {
        int64_t depth = min_i64(TILE_DEPTH, g->a.columns - k);
        pack(bytes, PATCH_ROWS, a, &g->a, matrix_at(&g->a, batch, row, k), rows, depth);
        pack(bytes, width, b, &turned_b, matrix_at(&g->b, batch, k, column), columns, depth);
        for (int64_t j = 0; j < columns; j += width) {
            for (int64_t i = 0; i < rows; i += PATCH_ROWS)
                multiply_patch(&(patch){a + i * depth * bytes, b + j * depth * bytes,
                                        matrix_at(&g->d, batch, row + i, column + j), depth,
                                        min_i64(PATCH_ROWS, rows - i), min_i64(width, columns - j),
                                        g->d.row_stride, g->alpha, k ? 1 : g->beta});
        }
    }
}

static void multiply_tiles(void *context, int worker, int64_t begin, int64_t end) {
    const tiling *t = context;
    char *packs = t->packs + worker * (t->a_bytes + t->b_bytes);
    bool is_wide = cpu_is_wide();
    for (int64_t tile = begin; tile < end; tile++) {
        if (t->g.d.type == FLOAT_32)
            multiply_tile(sizeof(float), is_wide ? wide_patch_32 : patch_32, t, packs, tile);
        else
            multiply_tile(sizeof(double), is_wide ? wide_patch_64 : patch_64, t, packs, tile);
    }
}

weft_status run_tiles(const void *arguments) {
    const tiling *t = arguments;
    pool_run(multiply_tiles, (void *)t, t->g.d.count * t->down * t->across, 1, t->threads);
    return WEFT_OK;
}

weft_status multiply_on_cpu(routine *r, const gemm_arguments *g) {
    enum { WORK_PER_THREAD = 1 << 18, PATCH_WORK = 1 << 10 };
    const matrices *d = &g->d;
    double work = (double)d->count * ((double)(d->rows * d->columns) * (double)g->a.columns + PATCH_WORK);
    tiling t = {*g, TILE_ROWS, .across = divide_up(d->columns, TILE_COLUMNS)};
    t.threads = work / WORK_PER_THREAD < pool_size() ? 1 + (int)(work / WORK_PER_THREAD) : pool_size();
    while (t.tile_rows > TILE_ROWS / 8 && d->count * divide_up(d->rows, t.tile_rows) * t.across < t.threads)
        t.tile_rows /= 2;
    t.down = divide_up(d->rows, t.tile_rows);

    int64_t bytes = float_bytes(d->type), depth = min_i64(TILE_DEPTH, g->a.columns);
    t.a_bytes =
        divide_up(min_i64(t.tile_rows, d->rows + PATCH_ROWS) * depth * bytes, PATCH_BYTES) * PATCH_BYTES;
    t.b_bytes = divide_up(min_i64(TILE_COLUMNS, d->columns) * bytes, PATCH_BYTES) * PATCH_BYTES * depth;
    WEFT_TRY(routine_scratch(r, (size_t)(t.threads * (t.a_bytes + t.b_bytes)), &t.packs));
    return routine_on_cpu(r, run_tiles, &t, sizeof t);
}
