// The kernels that the library itself launches. Their functions are in compiler/library.
#include "runtime/kernels/kernel.h"

static const struct {
    const char *function_name;
    weft_kernel_options options;
} descriptions[LIBRARY_KERNEL_COUNT] = {
    [KERNEL_ACCUMULATE] = {"_accumulate", {.disable_backward = true}},
    [KERNEL_CHECK_LOG] = {"_check_log", {.disable_backward = true, .debug = true}},
    [KERNEL_COUNT_TRIP] = {"_count_trip", {.disable_backward = true}},
    [KERNEL_PLAN_ROUND] = {"_plan_round", {.disable_backward = true}},
    [KERNEL_MEASURE_FLOATS] = {"_measure_floats", {.disable_backward = true}},
    [KERNEL_MEASURE_INTEGERS] = {"_measure_integers", {.disable_backward = true}},
    [KERNEL_JUDGE_REPLAY] = {"_judge_replay", {.disable_backward = true}},
    [KERNEL_COPY_1D] = {"_copy_1d", {.disable_lanes = true}},
    [KERNEL_COPY_4D] = {"_copy_4d", {.disable_lanes = true}},
    [KERNEL_FIND_STRAY] = {"_find_stray", {.disable_backward = true}},
    [KERNEL_DROP_REPEATS] = {"_drop_repeats", {.disable_backward = true}},
    [KERNEL_CAST] = {"_cast", {0}},
    [KERNEL_ADAM_STEP] = {"_adam_step", {.disable_backward = true}},
    [KERNEL_SGD_STEP] = {"_sgd_step", {.disable_backward = true}},
    [KERNEL_FIT_DIPOLES] = {"_fit_dipoles", {.disable_backward = true}},
    [KERNEL_BOX_MOMENTS] = {"_box_moments", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_BOX_AXES] = {"_box_axes", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_BOX_PROPOSE] = {"_box_propose", {.disable_backward = true}},
    [KERNEL_BOX_BOUND] = {"_box_bound", {.disable_backward = true}},
    [KERNEL_BOX_SCORE] = {"_box_score", {.disable_backward = true}},
    [KERNEL_BOX_START] = {"_box_start", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_BOX_IMPROVE] = {"_box_improve", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_BOX_FINISH] = {"_box_finish", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_LEVEL_POINTS] = {"_level_points", {.disable_lanes = true}},
    [KERNEL_CELL_POINTS] = {"_cell_points", {.disable_lanes = true}},
    [KERNEL_NET_POINTS] = {"_net_points", {0}},
    [KERNEL_SWEPT_FIELD] = {"_swept_field", {0}},
    [KERNEL_VOLUME_READ] = {"_volume_read", {.disable_backward = true}},
    [KERNEL_VOLUME_WRITE] = {"_volume_write", {.disable_backward = true}},
    [KERNEL_FEM_ENTITY_KEYS] = {"_fem_entity_keys", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_FEM_MARK_FIRSTS] = {"_fem_mark_firsts", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_FEM_NAME_ENTITIES] = {"_fem_name_entities", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_FEM_LINK_SIDES] = {"_fem_link_sides", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_FEM_PLACE_NODES] = {"_fem_place_nodes", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_FEM_ORIENT_NODES] = {"_fem_orient_nodes", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_FEM_START_GROUPS] = {"_fem_start_groups", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_FEM_FINISH_GROUPS] = {"_fem_finish_groups", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_FEM_PAIR_NODES] = {"_fem_pair_nodes", {.disable_backward = true, .disable_lanes = true}},
    [KERNEL_FEM_SUM_GROUPS] = {"_fem_sum_groups", {.disable_lanes = true}},
};

weft_status library_kernel(library_kernel_id id, weft_kernel **out) {
    static _Atomic(weft_kernel *) kept[LIBRARY_KERNEL_COUNT];
    if (!kept[id]) {
        weft_function *function;
        weft_kernel *made, *none = NULL;
        WEFT_TRY(library_find(descriptions[id].function_name, &function));
        WEFT_TRY(weft_kernel_create(function, &descriptions[id].options, &made));
        if (!atomic_compare_exchange_strong(&kept[id], &none, made)) weft_kernel_release(made);
    }
    *out = kept[id];
    return WEFT_OK;
}
