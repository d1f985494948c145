// What the files of this folder share.
#ifndef WEFT_SPARSE_PARTS_H
#define WEFT_SPARSE_PARTS_H

#include "base/pool.h"
#include "primitives/scratch.h"
#include "runtime/hook.h"
#include "sparse/saved_steps.h"
#include "sparse/sparse.h"

#define REFUSE(...) FAIL(WEFT_INVALID_ARGUMENT, __VA_ARGS__)

// As HELD_ARRAY.
#define HELD_MATRIX(name) __attribute__((cleanup(weft_bsr_release))) weft_bsr name = {0}

static inline bool is_differentiated(const weft_array *array) {
    return array && array->grad && recording_tape();
}

// ---- checks.c

weft_status bsr_check_block(const char *name, const weft_type *block);
weft_status bsr_check_size(const char *name, int32_t row_count, int32_t column_count);
// For a matrix that is to be written, with any topology.
weft_status bsr_check_dest(const char *name, const char *label, const weft_bsr *matrix,
                           weft_bsr_topology topology);
weft_status bsr_check_device(const char *name, const char *label, const weft_array *array,
                             const weft_bsr *matrix);
// One-dimensional int32, on the device of `matrix`.
weft_status bsr_check_indices(const char *name, const char *label, const weft_array *array,
                              int64_t least_size, const weft_bsr *matrix);
// The matrix's blocks, or scalars of shape (n, rows, columns), on its device.
weft_status bsr_check_blocks(const char *name, const char *label, const weft_array *array,
                             const weft_bsr *matrix);
// Scalars of the matrix's type, in any grouping, on its device.
weft_status bsr_check_scalars(const char *name, const char *label, const weft_array *array,
                              const weft_bsr *matrix);
// All but the values, on the device of `on`.
weft_status bsr_check_structure(const char *name, const weft_bsr *m, const weft_bsr *on);
// A matrix with the scalar and the device of `dest`.
weft_status bsr_check_pair(const char *name, const char *label, const weft_bsr *operand,
                           const weft_bsr *dest);
weft_status bsr_require_size(const char *name, const char *label, const weft_bsr *matrix, int64_t row_count,
                             int64_t column_count);

// ---- matrix.c

// A matrix, or an array that stands for one and so has only `values`. It holds no references.
typedef struct bsr_operand {
    weft_bsr matrix;
    bsr_view view;
} bsr_operand;

bsr_operand bsr_operand_of(const weft_bsr *matrix);
// The same blocks with other values, such as a tangent, or with the gradient. Either may be NULL.
bsr_operand bsr_with_values(const bsr_operand *operand, weft_array *values);
bsr_operand bsr_gradient_of(const bsr_operand *operand);

// For what passes from one routine to the next.
weft_status bsr_new_scratch(weft_scalar scalar, weft_device *device, int64_t size, bool is_zeroed,
                            weft_array **out);
// Replaces `*array`, which may be NULL, by a new one unless it is long enough. Contents are lost.
weft_status bsr_grow(weft_array **array, const weft_type *type, weft_device *device, int64_t size);
// Replaces `*array` by a contiguous copy in scratch, which a tape follows. Only with `keeps_values` is it
// filled.
weft_status bsr_replace_by_copy(weft_array **array, bool keeps_values);
// A new reference to `array`, which may be NULL, or a copy if it is not contiguous.
weft_status bsr_contiguous(weft_array *array, weft_array **out);
// Replaces `*array`, which may be NULL, by a copy if it overlaps an array of `written`.
weft_status bsr_keep_apart(weft_array **array, const weft_bsr *written);
void bsr_swap(weft_bsr *a, weft_bsr *b);
// Waits for the last offset.
weft_status bsr_read_nnz(const weft_bsr *matrix, int32_t *out);

// ---- steps.c

// The same work on both devices: a kernel, and a task that gets the arguments as its context.
typedef struct bsr_step {
    const char *file, *entry, *defines;
    pool_task *task;
} bsr_step;

// `arguments` start with a bsr_grid. `work` is about how many scalars the step touches.
weft_status bsr_run_step(routine *r, bsr_step step, const void *arguments, size_t argument_bytes,
                         int64_t work);
#define BSR_RUN(r, step, arguments, work) bsr_run_step(r, step, &(arguments), sizeof(arguments), work)
int bsr_threads_for(int64_t work);
// Calls the task on as many threads as `work` is worth.
void bsr_spread(pool_task *task, const void *context, int64_t items, int64_t work);

// The loop of a task whose arguments are in `a`.
#define EACH_ITEM(step)                                                                                      \
    for (int64_t i = begin; i < end; i++) step(&a, i, (bsr_lane){0, 1, 0, 1})
// In place of a macro that builds `work` for some shapes of block.
#define FOR_NO_SHAPES(view, work)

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

static inline bsr_grid bsr_flat_grid(int64_t items) { return (bsr_grid){items, 1, 1}; }
// An item for each row, with lanes that get about so many blocks and scalars each.
bsr_grid bsr_row_grid(const bsr_operand *m, int blocks_per_lane, int scalars_per_lane);
int64_t bsr_work(const bsr_operand *m);

// The steps that compute, built for one value of BSR_BITS.
typedef struct bsr_arithmetic {
    int bits;
    const char *defines;
    pool_task *update, *add_outer, *sum_runs, *pick_blocks, *sum_mapped, *spread_mapped, *mv;
    host_function *mv_transposed, *add_product;
} bsr_arithmetic;

extern const bsr_arithmetic bsr_float32, bsr_float64, bsr_any_scalar;
const bsr_arithmetic *bsr_arithmetic_for(int scalar, int other_scalar);
#define BSR_VALUE_STEP(arithmetic, step)                                                                     \
    ((bsr_step){"bsr_values.cu", "bsr_" #step, (arithmetic)->defines, (arithmetic)->step})

// ---- structure.c

// How to find the blocks of a result. It holds its arrays, and bsr_build replaces those that would be lost.
typedef struct bsr_plan {
    const char *name;
    weft_bsr_topology topology;
    int32_t row_count, column_count;
    int from;
    weft_bsr x, y, z;          // as in bsr_row_arguments; any may be zeroed
    weft_bsr pattern;          // if there is one, the result has its blocks
    bsr_view x_view;           // if `x` has no offsets
    weft_array *starts, *keys; // of sorted triplets
    weft_array *runs;          // made for them
    weft_array *others[4];
    int64_t most_blocks; // of a compact result; if negative, bsr_build waits for the count
    bool may_overflow, prunes_zeros;
    bool needs_runs; // of triplets
} bsr_plan;

void bsr_plan_release(bsr_plan *plan);
#define HELD_PLAN(name) __attribute__((cleanup(bsr_plan_release))) bsr_plan name

// Gives `dest` its new blocks, whose values are then to be written; and a gradient, if an input has one.
weft_status bsr_build(bsr_plan *plan, weft_bsr *dest);
// Copies the offsets and columns of a compact matrix into one with the same rows, and room enough.
weft_status bsr_copy_blocks(const char *name, const weft_bsr *dest, const weft_bsr *source);
// The blocks of `source` as triplets of a matrix with blocks of another shape. `out_columns` may be NULL.
weft_status bsr_list_blocks(const char *name, const weft_bsr *source, int block_rows, int block_columns,
                            weft_array **out_rows, weft_array **out_columns);

// The step that fills a map.
weft_status bsr_record_runs(routine *r, const bsr_map_arguments *arguments);

// ---- triplet_map.c

// Builds the map from a plan of `size` triplets that has just given `dest` its blocks.
weft_status bsr_map_record(weft_triplet_map *map, const bsr_plan *plan, const weft_bsr *dest, int size);

// ---- mv.c

// The arguments for one of the vectors.
bsr_mv_arguments bsr_one_vector(const bsr_mv_arguments *a, int64_t index, bool transposes);

// ---- buckets.c

// Sorts the triplets into the plan's `starts` and `keys`, and makes them its source. They are contiguous.
weft_status bsr_sort_triplets(bsr_plan *plan, const weft_bsr *dest, const weft_triplets *triplets, int size);

// Into how many parts the CPU splits items that it deals out to rows. Each part has a count for every row.
int bsr_parts_for(int64_t count, int64_t rows);
// Replaces each count by the sum of those of earlier parts.
void bsr_total_parts(int *counts, int parts, int64_t rows, int *out_totals);

// For BSR_FROM_KEYS.
weft_status bsr_key_rows(routine *r, const bsr_row_arguments *arguments, int64_t key_count);

// ---- transpose.c

// Makes the transpose of the plan's `x`, on the CPU, its source. `runs` will be the `sources` of a bsr_sum.
weft_status bsr_plan_transpose(bsr_plan *plan);
// For BSR_FROM_TRANSPOSE.
weft_status bsr_transposed_rows(routine *r, const bsr_row_arguments *arguments, const bsr_plan *plan);

// ---- product_rows.c

// For BSR_FROM_PRODUCT.
weft_status bsr_product_rows(routine *r, const bsr_row_arguments *arguments, int64_t work);

// ---- update.c

// dest = beta * dest + alpha * x + gamma * y, on the blocks that `dest` has. Neither operand overlaps it.
typedef struct bsr_sum {
    bsr_operand dest;
    double beta;
    bsr_operand x; // optional; without `y`, it may have other blocks or scalars
    double alpha;
    bool transposes; // x
    bsr_operand y;   // optional
    double gamma;
    weft_array *sources; // optional; see bsr_update_arguments
} bsr_sum;

weft_status bsr_update(const char *name, bsr_sum s);

#endif
