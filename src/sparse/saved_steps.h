// The steps on BSR matrices, as saved graphs know them. Each file that has steps for the CPU has their
// table.
#ifndef WEFT_SPARSE_SAVED_STEPS_H
#define WEFT_SPARSE_SAVED_STEPS_H

#include "runtime/routines/saved_steps.h"
#include "sparse/preconditioners/preconditioner_arguments.h"

extern const cpu_step_kind bsr_structure_steps[], bsr_bucket_steps[], bsr_compress_steps[],
    bsr_transpose_steps[], bsr_product_row_steps[], bsr_float32_steps[], bsr_float64_steps[],
    bsr_any_scalar_steps[], jacobi_steps[], fsai_steps[], factor_product_steps[];
extern const gpu_step_kind bsr_gpu_steps[];

// ---- The offsets of the addresses in each struct, where that starts at byte `at`

#define BSR_AT(at, type, member) ((at) + offsetof(type, member))

SAVED_AS_BYTES(bsr_view, 64);
#define BSR_VIEW_ADDRESSES(at)                                                                               \
    BSR_AT(at, bsr_view, offsets), BSR_AT(at, bsr_view, counts), BSR_AT(at, bsr_view, columns),              \
        BSR_AT(at, bsr_view, values)
#define BSR_VIEW_AT(at, type, member) BSR_VIEW_ADDRESSES(BSR_AT(at, type, member))

SAVED_AS_BYTES(bsr_mv_arguments, 136);
#define BSR_MV_ADDRESSES(at)                                                                                 \
    BSR_VIEW_AT(at, bsr_mv_arguments, a), BSR_AT(at, bsr_mv_arguments, x), BSR_AT(at, bsr_mv_arguments, y),  \
        BSR_AT(at, bsr_mv_arguments, z), BSR_AT(at, bsr_mv_arguments, sums)

SAVED_AS_BYTES(bsr_update_arguments, 248);
#define BSR_UPDATE_ADDRESSES(at)                                                                             \
    BSR_VIEW_AT(at, bsr_update_arguments, dest), BSR_VIEW_AT(at, bsr_update_arguments, x),                   \
        BSR_VIEW_AT(at, bsr_update_arguments, y), BSR_AT(at, bsr_update_arguments, sources)

SAVED_AS_BYTES(bsr_triplet_arguments, 176);
#define BSR_TRIPLET_ADDRESSES(at)                                                                            \
    BSR_VIEW_AT(at, bsr_triplet_arguments, dest), BSR_AT(at, bsr_triplet_arguments, rows),                   \
        BSR_AT(at, bsr_triplet_arguments, columns), BSR_AT(at, bsr_triplet_arguments, count),                \
        BSR_AT(at, bsr_triplet_arguments, values), BSR_AT(at, bsr_triplet_arguments, starts),                \
        BSR_AT(at, bsr_triplet_arguments, slots), BSR_AT(at, bsr_triplet_arguments, longest),                \
        BSR_AT(at, bsr_triplet_arguments, keys), BSR_AT(at, bsr_triplet_arguments, spare_keys),              \
        BSR_AT(at, bsr_triplet_arguments, runs)

SAVED_AS_BYTES(bsr_map_arguments, 136);
#define BSR_MAP_ADDRESSES(at)                                                                                \
    BSR_VIEW_AT(at, bsr_map_arguments, dest), BSR_AT(at, bsr_map_arguments, ends),                           \
        BSR_AT(at, bsr_map_arguments, indices), BSR_AT(at, bsr_map_arguments, values),                       \
        BSR_AT(at, bsr_map_arguments, starts), BSR_AT(at, bsr_map_arguments, keys),                          \
        BSR_AT(at, bsr_map_arguments, runs)

SAVED_AS_BYTES(bsr_row_arguments, 312);
#define BSR_ROW_ADDRESSES(at)                                                                                \
    BSR_VIEW_AT(at, bsr_row_arguments, dest), BSR_VIEW_AT(at, bsr_row_arguments, x),                         \
        BSR_VIEW_AT(at, bsr_row_arguments, y), BSR_VIEW_AT(at, bsr_row_arguments, z),                        \
        BSR_AT(at, bsr_row_arguments, starts), BSR_AT(at, bsr_row_arguments, keys),                          \
        BSR_AT(at, bsr_row_arguments, runs), BSR_AT(at, bsr_row_arguments, lengths)

SAVED_AS_BYTES(bsr_layout_arguments, 112);
#define BSR_LAYOUT_ADDRESSES(at)                                                                             \
    BSR_VIEW_AT(at, bsr_layout_arguments, dest), BSR_AT(at, bsr_layout_arguments, lengths),                  \
        BSR_AT(at, bsr_layout_arguments, sums), BSR_AT(at, bsr_layout_arguments, overflow)

SAVED_AS_BYTES(bsr_list_arguments, 120);
#define BSR_LIST_ADDRESSES(at)                                                                               \
    BSR_VIEW_AT(at, bsr_list_arguments, x), BSR_AT(at, bsr_list_arguments, rows),                            \
        BSR_AT(at, bsr_list_arguments, columns)

SAVED_AS_BYTES(jacobi_arguments, 112);
#define JACOBI_ADDRESSES(at)                                                                                 \
    BSR_VIEW_AT(at, jacobi_arguments, a), BSR_AT(at, jacobi_arguments, inverses),                            \
        BSR_AT(at, jacobi_arguments, work)

SAVED_AS_BYTES(fsai_arguments, 264);
#define FSAI_ADDRESSES(at)                                                                                   \
    BSR_VIEW_AT(at, fsai_arguments, a), BSR_VIEW_AT(at, fsai_arguments, factor),                             \
        BSR_AT(at, fsai_arguments, first_offsets), BSR_AT(at, fsai_arguments, first_columns),                \
        BSR_AT(at, fsai_arguments, scales), BSR_AT(at, fsai_arguments, lengths),                             \
        BSR_AT(at, fsai_arguments, supports), BSR_AT(at, fsai_arguments, values),                            \
        BSR_AT(at, fsai_arguments, counts), BSR_AT(at, fsai_arguments, update_status),                       \
        BSR_AT(at, fsai_arguments, pattern_ready), BSR_AT(at, fsai_arguments, pattern_status)

SAVED_AS_BYTES(factor_product_arguments, 128);
#define FACTOR_PRODUCT_ADDRESSES(at)                                                                         \
    BSR_VIEW_AT(at, factor_product_arguments, factor), BSR_AT(at, factor_product_arguments, x),              \
        BSR_AT(at, factor_product_arguments, y), BSR_AT(at, factor_product_arguments, z)

// ---- Tasks

// What bsr_run_step gives the CPU.
typedef struct bsr_task_step {
    pool_task *task;
    int64_t work;
    union {
        bsr_grid grid;
        bsr_row_arguments largest;
    } arguments;
} bsr_task_step;
SAVED_AS_BYTES(bsr_task_step, 328);

host_function bsr_run_task;

// An entry of a table. `addresses` is one of the macros above.
#define BSR_TASK_STEP(name, task, addresses)                                                                 \
    {name, bsr_run_task,                                                                                     \
     STEP_ARGUMENTS(sizeof(bsr_task_step), addresses(offsetof(bsr_task_step, arguments))), task}

#endif
