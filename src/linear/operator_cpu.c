// Operators that are arrays, on the CPU.
#include "base/pool.h"
#include "linear/lanes.h"
#include "linear/operator.h"
#include "linear/operator_device.h"

enum { WORK_PER_PIECE = 1 << 15, ROWS_AT_ONCE = 256 };

INLINE void multiply_dense_rows(int type, const operator_arguments *a, int64_t begin, int64_t end) {
    enum { STEP = 2 * LANE_COUNT };
    const int64_t count = a->blocks_across, whole = count / STEP * STEP;
    for (int64_t i = begin; i < end; i++) {
        const int64_t start = i * a->row_stride;
        lanes even = {0}, odd = {0};
        for (int64_t j = 0, next = LANE_COUNT; j < whole; j += STEP, next += STEP) {
            even +=
                lanes_load(type, a->values, start + j, LANE_COUNT) * lanes_load(type, a->x, j, LANE_COUNT);
            odd += lanes_load(type, a->values, start + next, LANE_COUNT) *
                   lanes_load(type, a->x, next, LANE_COUNT);
        }
        double sum = lanes_sum(&even) + lanes_sum(&odd);
        for (int64_t j = whole; j < count; j++)
            sum += float_load(type, a->values, start + j) * float_load(type, a->x, j);
        finish_row(type, a, i, sum);
    }
}

// Returns the first row that is left.
INLINE int64_t multiply_dense_columns(int type, const operator_arguments *a, int64_t begin, int64_t end) {
    for (int64_t groups; (groups = min_i64(ROWS_AT_ONCE, end - begin) / LANE_COUNT);
         begin += groups * LANE_COUNT) {
        lanes sums[ROWS_AT_ONCE / LANE_COUNT] = {0};
        for (int64_t j = 0; j < a->blocks_across; j++) {
            const double x = float_load(type, a->x, j);
            for (int64_t g = 0; g < groups; g++)
                sums[g] += x * lanes_load(type, a->values, j * a->column_stride + begin + g * LANE_COUNT,
                                          LANE_COUNT);
        }
        for (int64_t i = 0; i < groups * LANE_COUNT; i++)
            finish_row(type, a, begin + i, sums[i / LANE_COUNT][i % LANE_COUNT]);
    }
    return begin;
}

INLINE int64_t multiply_dense_diagonal(int type, const operator_arguments *a, int64_t i, int64_t end) {
    for (; i + LANE_COUNT <= end; i += LANE_COUNT) {
        lanes z =
            a->alpha * (lanes_load(type, a->values, i, LANE_COUNT) * lanes_load(type, a->x, i, LANE_COUNT));
        if (a->beta != 0) z += a->beta * lanes_load(type, a->y, i, LANE_COUNT);
        lanes_store(type, a->z, i, LANE_COUNT, &z);
    }
    return i;
}

static bool has_square_blocks_on_diagonal(const operator_arguments *a) {
    return a->is_diagonal && !a->scales_components && a->block_rows == a->block_columns &&
           a->type >= FLOAT_32;
}

// Defines the product with such a diagonal, of n by n floats of a C type. The rows start and end with a
// block.
#define BLOCK_PRODUCT(name, number)                                                                          \
    INLINE void name(const operator_arguments *a, int64_t n, int64_t begin, int64_t end) {                   \
        const number *restrict x = a->x,                                                                     \
                               *restrict block = (const number *)a->values + begin / n * a->row_stride,      \
                               *y = a->y;                                                                    \
        number *z = a->z, alpha = (number)a->alpha, beta = (number)a->beta;                                  \
        for (int64_t i = begin; i < end; i += n, block += a->row_stride) {                                   \
            _Pragma("GCC unroll 6") for (int64_t r = 0; r < n; r++) {                                        \
                number sum = block[r * n] * x[i];                                                            \
                _Pragma("GCC unroll 6") for (int64_t c = 1; c < n; c++) sum += block[r * n + c] * x[i + c];  \
                z[i + r] = beta == 0 ? alpha * sum : alpha * sum + beta * y[i + r];                          \
            }                                                                                                \
        }                                                                                                    \
    }

BLOCK_PRODUCT(multiply_float32_blocks, float)
BLOCK_PRODUCT(multiply_float64_blocks, double)

INLINE void multiply_blocks(int type, const operator_arguments *a, int64_t n, int64_t begin, int64_t end) {
    if (type == FLOAT_32)
        multiply_float32_blocks(a, n, begin, end);
    else
        multiply_float64_blocks(a, n, begin, end);
}

INLINE void multiply_block_diagonal(int type, const operator_arguments *a, int64_t begin, int64_t end) {
    switch (a->block_rows) {
    case 2: multiply_blocks(type, a, 2, begin, end); break;
    case 3: multiply_blocks(type, a, 3, begin, end); break;
    case 4: multiply_blocks(type, a, 4, begin, end); break;
    case 6: multiply_blocks(type, a, 6, begin, end); break;
    default: multiply_blocks(type, a, a->block_rows, begin, end);
    }
}

INLINE void multiply_rows_of(int type, const operator_arguments *given, int64_t begin, int64_t end) {
    const operator_arguments a = *given; // which no store can change
    const bool has_floats = !a.is_diagonal && a.block_rows * a.block_columns == 1;
    if (has_floats && a.column_stride == 1) {
        multiply_dense_rows(type, &a, begin, end);
        return;
    }
    if (has_square_blocks_on_diagonal(&a)) {
        multiply_block_diagonal(type, &a, begin, end);
        return;
    }
    if (has_floats && a.row_stride == 1) begin = multiply_dense_columns(type, &a, begin, end);
    if (is_dense_diagonal(&a)) begin = multiply_dense_diagonal(type, &a, begin, end);
    for (int64_t i = begin; i < end; i++) finish_row(type, &a, i, row_product(type, &a, i, 0, 1));
}

WIDE static void multiply_wide(const operator_arguments *a, int64_t begin, int64_t end) {
    if (a->type == FLOAT_32)
        multiply_rows_of(FLOAT_32, a, begin, end);
    else
        multiply_rows_of(FLOAT_64, a, begin, end);
}

static void multiply_rows(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const operator_arguments *a = context;
    if (a->type >= FLOAT_32 && cpu_is_wide())
        multiply_wide(a, begin, end);
    else
        multiply_rows_of(a->type, a, begin, end);
}

static weft_status spread_rows(pool_task *task, const operator_arguments *a) {
    enum { LEAST_ROWS = 32 };
    int64_t grain =
        divide_up(WORK_PER_PIECE / LEAST_ROWS, max_i64(1, a->blocks_across * a->block_columns)) * LEAST_ROWS;
    if (has_square_blocks_on_diagonal(a)) grain = divide_up(grain, a->block_rows) * a->block_rows;
    pool_run(task, (void *)a, a->row_count, grain, pool_size());
    return WEFT_OK;
}

weft_status operator_multiply_on_cpu(const void *arguments) { return spread_rows(multiply_rows, arguments); }

static void add_outer_rows(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const operator_arguments a = *(const operator_arguments *)context;
    for (int64_t i = begin; i < end; i++) add_outer_row(a.type, &a, i, 0, 1);
}

weft_status operator_add_outer_on_cpu(const void *arguments) {
    return spread_rows(add_outer_rows, arguments);
}

static void invert_rows(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const operator_arguments *a = context;
    for (int64_t i = begin; i < end; i++) invert_row(a->type, a, i);
}

weft_status operator_invert_on_cpu(const void *arguments) {
    const operator_arguments *a = arguments;
    pool_run(invert_rows, (void *)a, a->row_count, WORK_PER_PIECE, pool_size());
    return WEFT_OK;
}
