#include "sparse/saved_steps.h"

#define MV STEP_ARGUMENTS(sizeof(bsr_mv_arguments), BSR_MV_ADDRESSES(0))
#define UPDATE STEP_ARGUMENTS(sizeof(bsr_update_arguments), BSR_UPDATE_ADDRESSES(0))
#define TRIPLET STEP_ARGUMENTS(sizeof(bsr_triplet_arguments), BSR_TRIPLET_ADDRESSES(0))
#define MAP STEP_ARGUMENTS(sizeof(bsr_map_arguments), BSR_MAP_ADDRESSES(0))
#define ROW STEP_ARGUMENTS(sizeof(bsr_row_arguments), BSR_ROW_ADDRESSES(0))
#define LAYOUT STEP_ARGUMENTS(sizeof(bsr_layout_arguments), BSR_LAYOUT_ADDRESSES(0))
#define LISTING STEP_ARGUMENTS(sizeof(bsr_list_arguments), BSR_LIST_ADDRESSES(0))

const gpu_step_kind bsr_gpu_steps[] = {
    {"bsr_mv.cu", "bsr_mv", MV},
    {"bsr_mv.cu", "bsr_mv_staged", MV},
    {"bsr_structure.cu", "bsr_walk_row", ROW},
    {"bsr_structure.cu", "bsr_find_runs", ROW},
    {"bsr_structure.cu", "bsr_key_row", ROW},
    {"bsr_structure.cu", "bsr_product_row", ROW},
    {"bsr_structure.cu", "bsr_copy_row", ROW},
    {"bsr_structure.cu", "bsr_record_run", MAP},
    {"bsr_structure.cu", "bsr_pack_row", LAYOUT},
    {"bsr_structure.cu", "bsr_fit_row", LAYOUT},
    {"bsr_structure.cu", "bsr_pad_row", LAYOUT},
    {"bsr_structure.cu", "bsr_list_row", LISTING},
    {"bsr_structure.cu", "bsr_count_triplet", TRIPLET},
    {"bsr_structure.cu", "bsr_deal_triplet", TRIPLET},
    {"bsr_structure.cu", "bsr_rank_key", TRIPLET},
    {"bsr_structure.cu", "bsr_merge_keys", TRIPLET},
    {"bsr_values.cu", "bsr_update", UPDATE},
    {"bsr_values.cu", "bsr_add_outer", UPDATE},
    {"bsr_values.cu", "bsr_add_product", UPDATE},
    {"bsr_values.cu", "bsr_pick_blocks", TRIPLET},
    {"bsr_values.cu", "bsr_sum_runs", TRIPLET},
    {"bsr_values.cu", "bsr_scatter_row", MV},
    {"bsr_values.cu", "bsr_blend_sums", MV},
    {"bsr_values.cu", "bsr_sum_mapped", MAP},
    {"bsr_values.cu", "bsr_spread_mapped", MAP},
    {"block_jacobi.cu", NULL, STEP_ARGUMENTS(sizeof(jacobi_arguments), JACOBI_ADDRESSES(0))},
    {"fsai.cu", NULL, STEP_ARGUMENTS(sizeof(fsai_arguments), FSAI_ADDRESSES(0))},
    {"factor_product.cu", NULL,
     STEP_ARGUMENTS(sizeof(factor_product_arguments), FACTOR_PRODUCT_ADDRESSES(0))},
    {0},
};
