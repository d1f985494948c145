// The CPU's steps that compute. A file defines BSR_BITS and the names ARITHMETIC and SAVED_STEPS, and then
// includes this.
//
// Each loop is built for the usual square blocks, where the compiler unrolls and vectorizes it, and for any.
#include "sparse/bsr_values_device.h"
#include "sparse/parts.h"

#define TEXT_OF(number) #number
#define DEFINES(bits) "#define BSR_BITS " TEXT_OF(bits)

// Runs `work` with the shape of `view`, a member of a local variable, known to the compiler.
#define FOR_SHAPE(view, n, work)                                                                             \
    if (BSR_BITS && (view).block_rows == (n) && (view).block_columns == (n)) {                               \
        (view).block_rows = (view).block_columns = (n);                                                      \
        work;                                                                                                \
    } else
#define FOR_SMALL_SHAPES(view, work)                                                                         \
    FOR_SHAPE(view, 1, work) FOR_SHAPE(view, 2, work) FOR_SHAPE(view, 3, work)
#define FOR_USUAL_BLOCKS(view, work)                                                                         \
    FOR_SHAPE(view, 2, work) FOR_SHAPE(view, 3, work) FOR_SHAPE(view, 4, work) FOR_SHAPE(view, 6, work)

#define SHARED_TASK(step, arguments, shapes)                                                                 \
    static void step##_task(void *context, int worker, int64_t begin, int64_t end) {                         \
        (void)worker;                                                                                        \
        arguments a = *(const arguments *)context;                                                           \
        shapes(a.dest, EACH_ITEM(step)) EACH_ITEM(step);                                                     \
    }

// A block becomes the sum of its triplets.
INLINE void sum_runs(const bsr_triplet_arguments *a, long long block, bsr_lane lane) {
    const bsr_view *d = &a->dest;
    if (block >= d->offsets[d->row_count]) return;
    int size = bsr_block_size(d);
    bsr_span run = a->runs[block];
    for (int s = 0; s < size; s += BSR_CHUNK) {
        real sums[BSR_CHUNK] = {0};
        for (int k = run.begin; k < run.end; k++) {
            int64_t from = (int64_t)bsr_key_index(a->keys[k]) * size;
            FOR_CHUNK(j, inner) sums[j] += bsr_load(d->scalar, a->values, from + inner);
        }
        FOR_CHUNK(j, inner) bsr_store(d->scalar, d->values, block * size + inner, sums[j]);
    }
}

SHARED_TASK(update, bsr_update_arguments, FOR_SMALL_SHAPES)
SHARED_TASK(add_outer, bsr_update_arguments, FOR_SMALL_SHAPES)
SHARED_TASK(sum_runs, bsr_triplet_arguments, FOR_SMALL_SHAPES)
SHARED_TASK(pick_blocks, bsr_triplet_arguments, FOR_NO_SHAPES)
SHARED_TASK(sum_mapped, bsr_map_arguments, FOR_SMALL_SHAPES)
SHARED_TASK(spread_mapped, bsr_map_arguments, FOR_NO_SHAPES)

// ---- A x

enum { LANES = 16 / sizeof(real), ROWS_AT_ONCE = 6 };
typedef real lanes __attribute__((vector_size(16), aligned(sizeof(real)), may_alias));

// Up to ROWS_AT_ONCE rows of scalars, from `first` within the blocks of `row`.
INLINE void multiply_rows(const bsr_mv_arguments *a, int64_t row, int first, int count) {
    const bsr_view *m = &a->a;
    int width = m->block_columns, vector_width = BSR_BITS ? width / LANES * LANES : 0;
    bsr_span blocks = bsr_stored_row(m, (int)row);
    lanes wide[ROWS_AT_ONCE] = {{0}};
    real sums[ROWS_AT_ONCE] = {0};
    for (int64_t b = blocks.begin; b < blocks.end; b++) {
        int64_t column = m->columns[b], at = (b * m->block_rows + first) * width;
        // Three floats are loaded as four, where one more follows them. That lane is never used.
        if (BSR_BITS == 32 && width == 3 && (uint64_t)column < (uint64_t)max_i64(m->column_count - 1, 0) &&
            b < m->capacity - 1) {
            lanes x = *(const lanes *)((const real *)a->x + column * 3);
            UNROLLED for (int64_t r = 0; r < ROWS_AT_ONCE; r++) {
                if (r < count) wide[r] += *(const lanes *)((const real *)m->values + at + r * 3) * x;
            }
            continue;
        }
        if (!bsr_is_below((int)column, m->column_count)) continue;
        for (int c = 0; c < vector_width; c += LANES) {
            lanes x = *(const lanes *)((const real *)a->x + column * width + c);
            UNROLLED for (int64_t r = 0; r < ROWS_AT_ONCE; r++) {
                if (r < count) wide[r] += *(const lanes *)((const real *)m->values + at + r * width + c) * x;
            }
        }
        _Pragma("GCC unroll 3") for (int c = vector_width; c < width; c++) {
            real x = bsr_load(m->scalar, a->x, column * width + c);
            UNROLLED for (int64_t r = 0; r < ROWS_AT_ONCE; r++) {
                if (r < count) sums[r] += bsr_load(m->scalar, m->values, at + r * width + c) * x;
            }
        }
    }
    UNROLLED for (int r = 0; r < ROWS_AT_ONCE; r++) {
        if (r >= count) continue;
        int used = vector_width ? LANES : BSR_BITS == 32 && width == 3 ? 3 : 0;
        UNROLLED for (int k = 0; k < LANES; k++) {
            if (k < used) sums[r] += wide[r][k];
        }
        bsr_blend(m->scalar, a->z, a->y, row * m->block_rows + first + r, (real)a->alpha * sums[r],
                  (real)a->beta);
    }
}

// Scalar blocks. Two sums run side by side, since each addition has to wait for the one before.
INLINE void multiply_scalars(const bsr_mv_arguments *a, int64_t begin, int64_t end) {
    const real *values = a->a.values, *x = a->x;
    const unsigned *columns = (const unsigned *)a->a.columns, limit = (unsigned)a->a.column_count;
    real alpha = (real)a->alpha, beta = (real)a->beta;
    for (int64_t row = begin; row < end; row++) {
        bsr_span blocks = bsr_stored_row(&a->a, (int)row);
        int64_t b = blocks.begin;
        real even = 0, odd = 0;
        for (; b < blocks.end - 1; b += 2) {
            if (LIKELY(columns[b] < limit)) even += values[b] * x[columns[b]];
            if (LIKELY(columns[b + 1] < limit)) odd += values[b + 1] * x[columns[b + 1]];
        }
        if (b < blocks.end && LIKELY(columns[b] < limit)) even += values[b] * x[columns[b]];
        bsr_blend(0, a->z, a->y, row, alpha * (even + odd), beta);
    }
}

INLINE void multiply(const bsr_mv_arguments *a, int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; row++) {
        for (int r = 0; r < a->a.block_rows; r += ROWS_AT_ONCE)
            multiply_rows(a, row, r, (int)min_i64(ROWS_AT_ONCE, a->a.block_rows - r));
    }
}

static void multiply_vector(bsr_mv_arguments a, int64_t begin, int64_t end) {
    FOR_SHAPE(a.a, 1, multiply_scalars(&a, begin, end))
    FOR_USUAL_BLOCKS(a.a, multiply(&a, begin, end)) multiply(&a, begin, end);
}

// Several vectors take turns at a stretch of rows, which stays in the cache.
static void mv_task(void *context, int worker, int64_t begin, int64_t end) {
    enum { STRETCH = 256 };
    (void)worker;
    const bsr_mv_arguments *a = context;
    const int64_t step = a->vector_count > 1 ? STRETCH : end - begin;
    for (int64_t first = begin; first < end; first += step) {
        for (int i = 0; i < a->vector_count; i++)
            multiply_vector(bsr_one_vector(a, i, false), first, min_i64(first + step, end));
    }
}

// ---- A^T x

INLINE void scatter_rows(const bsr_mv_arguments *a, real *restrict sums, int64_t begin, int64_t end) {
    const bsr_view *m = &a->a;
    for (int64_t row = begin; row < end; row++) {
        bsr_span blocks = bsr_stored_row(m, (int)row);
        int64_t b = blocks.begin;
        for (; bsr_block_size(m) == 1 && b + 3 <= blocks.end; b += 3) {
            const int columns[3] = {m->columns[b], m->columns[b + 1], m->columns[b + 2]};
            real x = bsr_load(m->scalar, a->x, row);
            UNROLLED for (int k = 0; k < 3; k++) {
                if (bsr_is_below(columns[k], m->column_count))
                    sums[columns[k]] += bsr_load(m->scalar, m->values, b + k) * x;
            }
        }
        for (; b < blocks.end; b++) {
            int64_t column = m->columns[b];
            if (!bsr_is_below((int)column, m->column_count)) continue;
            _Pragma("GCC unroll 6") for (int c = 0; c < m->block_columns; c++) {
                real sum = sums[column * m->block_columns + c];
                _Pragma("GCC unroll 6") for (int r = 0; r < m->block_rows; r++) sum +=
                    bsr_load(m->scalar, m->values, (b * m->block_rows + r) * m->block_columns + c) *
                    bsr_load(m->scalar, a->x, row * m->block_rows + r);
                sums[column * m->block_columns + c] = sum;
            }
        }
    }
}

static void scatter_task(void *context, int worker, int64_t first_part, int64_t last_part) {
    (void)worker;
    bsr_mv_arguments a = *(const bsr_mv_arguments *)context;
    int64_t size = (int64_t)a.a.column_count * a.a.block_columns;
    for (int64_t part = first_part; part < last_part; part++) {
        int64_t begin = a.a.row_count * part / a.parts, end = a.a.row_count * (part + 1) / a.parts;
        real *sums = memset((real *)a.sums + part * size, 0, (size_t)size * sizeof(real));
        FOR_SMALL_SHAPES(a.a, scatter_rows(&a, sums, begin, end)) scatter_rows(&a, sums, begin, end);
    }
}

static void blend_task(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const bsr_mv_arguments a = *(const bsr_mv_arguments *)context;
    int64_t size = (int64_t)a.a.column_count * a.a.block_columns, i = begin;
    for (; BSR_BITS && i + LANES <= end; i += LANES) {
        lanes sum = {0};
        for (int part = 0; part < a.parts; part++)
            sum += *(const lanes *)((const real *)a.sums + part * size + i);
        sum *= (real)a.alpha;
        if ((real)a.beta != 0) sum += (real)a.beta * *(const lanes *)((const real *)a.y + i);
        *(lanes *)((real *)a.z + i) = sum;
    }
    for (; i < end; i++) {
        real sum = 0;
        for (int part = 0; part < a.parts; part++) sum += ((const real *)a.sums)[part * size + i];
        bsr_blend(a.a.scalar, a.z, a.y, i, (real)a.alpha * sum, (real)a.beta);
    }
}

static weft_status mv_transposed(const void *context) {
    const bsr_mv_arguments *a = context;
    int64_t size = (int64_t)a->a.column_count * a->a.block_columns;
    pool_run(scatter_task, (void *)a, a->parts, 1, a->parts);
    bsr_spread(blend_task, a, size, size * a->parts / 2);
    return WEFT_OK;
}

// ---- dest = alpha x y + beta dest, for a beta of 0 or 1. After Gustavson, "Two Fast Algorithms for Sparse
// Matrices"

typedef real wide_lanes __attribute__((vector_size(32), aligned(sizeof(real)), may_alias));

typedef struct product_job {
    bsr_update_arguments arguments;
    void *tables[WEFT_MAX_THREADS]; // for each column, 1 + the block that had it last; or a scalar's sum
} product_job;

// Some columns of a product of two blocks, as one `type`.
#define ADD_COLUMNS(type)                                                                                    \
    _Pragma("GCC unroll 3") for (; BSR_BITS && c + (int)(sizeof(type) / sizeof(real)) <= columns;            \
                                 c += sizeof(type) / sizeof(real)) {                                         \
        const real *x = (const real *)a->x.values + left, *y = (const real *)a->y.values + right + c;        \
        type sum = x[0] * *(const type *)y;                                                                  \
        _Pragma("GCC unroll 6") for (int64_t k = 1; k < inner; k++) sum +=                                   \
            x[k] * *(const type *)(y + k * columns);                                                         \
        *(type *)((real *)d->values + out + c) += (real)a->alpha * sum;                                      \
    }

INLINE void add_block_product(const bsr_update_arguments *a, int inner, int64_t i, int64_t j, int64_t block) {
    const bsr_view *d = &a->dest;
    int rows = d->block_rows, columns = d->block_columns;
    _Pragma("GCC unroll 3") for (int64_t r = 0; r < rows; r++) {
        int64_t left = (i * rows + r) * inner, right = j * inner * columns,
                out = (block * rows + r) * columns;
        int c = 0;
        ADD_COLUMNS(wide_lanes)
        ADD_COLUMNS(lanes)
        _Pragma("GCC unroll 3") for (; c < columns; c++) {
            real sum = bsr_load(d->scalar, a->x.values, left) * bsr_load(d->scalar, a->y.values, right + c);
            _Pragma("GCC unroll 6") for (int64_t k = 1; k < inner; k++) sum +=
                bsr_load(d->scalar, a->x.values, left + k) *
                bsr_load(d->scalar, a->y.values, right + k * columns + c);
            bsr_blend(d->scalar, d->values, d->values, out + c, (real)a->alpha * sum, 1);
        }
    }
}

// Without `places`, it searches.
INLINE void add_row_products(const bsr_update_arguments *a, int inner, int *places, int64_t begin,
                             int64_t end) {
    const bsr_view *d = &a->dest, *x = &a->x, *y = &a->y;
    for (int row = (int)begin; row < end; row++) {
        bsr_span own = bsr_stored_row(d, row), terms = bsr_stored_row(x, row);
        for (int64_t s = (int64_t)own.begin * bsr_block_size(d);
             a->beta == 0 && s < (int64_t)own.end * bsr_block_size(d); s++)
            bsr_store(d->scalar, d->values, s, 0);
        for (int b = own.begin; places && b < own.end; b++) {
            if (bsr_is_below(d->columns[b], d->column_count)) places[d->columns[b]] = b + 1;
        }
        for (int i = terms.begin; i < terms.end; i++) {
            if (!bsr_is_below(x->columns[i], y->row_count)) continue;
            bsr_span blocks = bsr_stored_row(y, x->columns[i]);
            for (int j = blocks.begin; j < blocks.end; j++) {
                int column = y->columns[j];
                if (!bsr_is_below(column, d->column_count)) continue;
                int block = places ? places[column] - 1 : bsr_search(d, own, column);
                if (bsr_is_below(block - own.begin, own.end - own.begin))
                    add_block_product(a, inner, i, j, block);
            }
        }
    }
}

// Scalars are summed by column. What gathers in the columns that a row lacks is never read.
static __attribute__((noinline)) void add_scalar_products(const bsr_update_arguments *a, real *restrict sums,
                                                          int64_t begin, int64_t end) {
    const bsr_view d = a->dest, x = a->x, y = a->y;
    real alpha = (real)a->alpha, beta = (real)a->beta;
    for (int row = (int)begin; row < end; row++) {
        bsr_span own = bsr_stored_row(&d, row), factors = bsr_stored_row(&x, row);
        _Pragma("GCC unroll 4") for (int64_t b = own.begin; b < own.end; b++) {
            if (bsr_is_below(d.columns[b], d.column_count)) sums[d.columns[b]] = 0;
        }
        for (int64_t i = factors.begin; i < factors.end; i++) {
            if (!bsr_is_below(x.columns[i], y.row_count)) continue;
            bsr_span blocks = bsr_stored_row(&y, x.columns[i]);
            real factor = alpha * bsr_load(x.scalar, x.values, i);
            for (int64_t j = blocks.begin; j < blocks.end; j++) {
                if (bsr_is_below(y.columns[j], d.column_count))
                    sums[y.columns[j]] += factor * bsr_load(y.scalar, y.values, j);
            }
        }
        if (beta == 0) {
            _Pragma("GCC unroll 4") for (int64_t b = own.begin; b < own.end; b++) bsr_store(
                d.scalar, d.values, b, bsr_is_below(d.columns[b], d.column_count) ? sums[d.columns[b]] : 0);
            continue;
        }
        for (int64_t b = own.begin; b < own.end; b++) {
            if (bsr_is_below(d.columns[b], d.column_count))
                bsr_blend(d.scalar, d.values, d.values, b, sums[d.columns[b]], 1);
        }
    }
}

INLINE void add_products(void *context, int worker, int64_t begin, int64_t end) {
    product_job *job = context;
    bsr_update_arguments a = job->arguments;
    // A table is not worth it for a matrix with far more columns than blocks.
    if (!job->tables[worker] && a.dest.column_count / 64 <= a.dest.capacity)
        job->tables[worker] = calloc((size_t)a.dest.column_count + 1, sizeof(real));
    void *table = job->tables[worker];
    if (table && a.x.block_columns == a.dest.block_rows) {
        if (bsr_block_size(&a.dest) == 1) {
            add_scalar_products(&job->arguments, table, begin, end);
            return;
        }
        FOR_USUAL_BLOCKS(a.dest, add_row_products(&a, a.dest.block_rows, table, begin, end); return) {}
    }
    add_row_products(&a, a.x.block_columns, table, begin, end);
}

WIDE_TASK(product_task, add_products)

static weft_status add_product(const void *context) {
    product_job job = {*(const bsr_update_arguments *)context};
    const bsr_view *d = &job.arguments.dest;
    bsr_spread(product_task, &job, d->row_count,
               4 * (int64_t)bsr_block_size(d) * max_i64(d->capacity, job.arguments.x.capacity));
    for (int i = 0; i < pool_largest_size(); i++) free(job.tables[i]);
    return WEFT_OK;
}

const bsr_arithmetic ARITHMETIC = {BSR_BITS,      DEFINES(BSR_BITS), update_task,     add_outer_task,
                                   sum_runs_task, pick_blocks_task,  sum_mapped_task, spread_mapped_task,
                                   mv_task,       mv_transposed,     add_product};

#define STEP_NAME(step, bits) "bsr_" #step "_" TEXT_OF(bits) " 1"
const cpu_step_kind SAVED_STEPS[] = {
    BSR_TASK_STEP(STEP_NAME(update, BSR_BITS), update_task, BSR_UPDATE_ADDRESSES),
    BSR_TASK_STEP(STEP_NAME(add_outer, BSR_BITS), add_outer_task, BSR_UPDATE_ADDRESSES),
    BSR_TASK_STEP(STEP_NAME(sum_runs, BSR_BITS), sum_runs_task, BSR_TRIPLET_ADDRESSES),
    BSR_TASK_STEP(STEP_NAME(pick_blocks, BSR_BITS), pick_blocks_task, BSR_TRIPLET_ADDRESSES),
    BSR_TASK_STEP(STEP_NAME(sum_mapped, BSR_BITS), sum_mapped_task, BSR_MAP_ADDRESSES),
    BSR_TASK_STEP(STEP_NAME(spread_mapped, BSR_BITS), spread_mapped_task, BSR_MAP_ADDRESSES),
    BSR_TASK_STEP(STEP_NAME(mv, BSR_BITS), mv_task, BSR_MV_ADDRESSES),
    {STEP_NAME(mv_transposed, BSR_BITS), mv_transposed,
     STEP_ARGUMENTS(sizeof(bsr_mv_arguments), BSR_MV_ADDRESSES(0))},
    {STEP_NAME(add_product, BSR_BITS), add_product,
     STEP_ARGUMENTS(sizeof(bsr_update_arguments), BSR_UPDATE_ADDRESSES(0))},
    {0},
};
