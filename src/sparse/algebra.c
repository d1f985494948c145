// Copies, sums and scalings of matrices.
#include "sparse/parts.h"

weft_status weft_bsr_scale(weft_bsr *matrix, double alpha) {
    IN_STANDARD_FLOAT_MODE;
    WEFT_TRY(bsr_check_dest("bsr_scale", "x", matrix, WEFT_BSR_MASKED));
    return bsr_update("bsr_scale", (bsr_sum){bsr_operand_of(matrix), alpha});
}

// Blocks that move to other rows are sorted like triplets.
static weft_status plan_moves(bsr_plan *plan, const weft_bsr *dest, bool transposes) {
    const weft_type *block = dest->values->info.type, *old = plan->x.values->info.type;
    if (transposes && block->rows == old->columns && block->columns == old->rows &&
        !device_is_gpu(bsr_device(dest)))
        return bsr_plan_transpose(plan);
    HELD_ARRAY(rows);
    HELD_ARRAY(columns);
    WEFT_TRY(bsr_list_blocks(plan->name, &plan->x, transposes ? block->columns : block->rows,
                             transposes ? block->rows : block->columns, &rows, &columns));
    weft_triplets moved = {transposes ? columns : rows, transposes ? rows : columns};
    return bsr_sort_triplets(plan, dest, &moved, (int)rows->info.size);
}

weft_status weft_bsr_assign(weft_bsr *dest, const weft_bsr *source, const weft_bsr_assignment *how) {
    REQUIRE(how);
    const char *name = how->transposes ? "bsr_set_transpose" : "bsr_assign";
    WEFT_TRY(bsr_check_dest(name, "dest", dest, how->topology));
    WEFT_TRY(bsr_check(name, "src", source));
    WEFT_TRY(bsr_check_device(name, "src", source->values, dest));
    const weft_type *block = dest->values->info.type, *old = source->values->info.type;
    int64_t height = (int64_t)source->row_count * old->rows,
            width = (int64_t)source->column_count * old->columns;
    long long rows = how->transposes ? width : height, columns = how->transposes ? height : width;
    if (rows % block->rows || columns % block->columns)
        return REFUSE("%s: blocks of shape (%d, %d) do not evenly divide a matrix of shape (%lld, %lld)",
                      name, block->rows, block->columns, rows, columns);
    rows /= block->rows;
    columns /= block->columns;
    if (rows >= INT32_MAX - 1 || columns > INT32_MAX)
        return REFUSE("%s: a matrix cannot have %lld by %lld blocks", name, rows, columns);
    if (how->topology != WEFT_BSR_COMPACT) WEFT_TRY(bsr_require_size(name, "dest", dest, rows, columns));

    HELD_PLAN(plan) = {name,
                       how->topology,
                       (int32_t)rows,
                       (int32_t)columns,
                       BSR_FROM_UNION,
                       bsr_share(source),
                       .most_blocks = source->nnz};
    bool moves = how->transposes || block->rows != old->rows || block->columns != old->columns;
    if (moves && how->topology != WEFT_BSR_MASKED) WEFT_TRY(plan_moves(&plan, dest, how->transposes));
    WEFT_TRY(bsr_build(&plan, dest));
    return bsr_update(name, (bsr_sum){bsr_operand_of(dest), 0, bsr_operand_of(&plan.x), how->scale,
                                      how->transposes, .sources = plan.runs});
}

static const char add_name[] = "bsr_axpy";

static weft_status check_term(const char *label, const weft_bsr *term, const weft_bsr *z) {
    WEFT_TRY(bsr_check_pair(add_name, label, term, z));
    const weft_type *block = z->values->info.type, *other = term->values->info.type;
    if (block->rows == other->rows && block->columns == other->columns) return WEFT_OK;
    return REFUSE("%s: expected blocks of one shape, but found %s and %s", add_name, other->name,
                  block->name);
}

static bool is_same_matrix(const weft_bsr *a, const weft_bsr *b) {
    return a->offsets == b->offsets && a->row_counts == b->row_counts && a->columns == b->columns &&
           a->values == b->values;
}

weft_status weft_bsr_add(const weft_bsr *x, const weft_bsr *y, weft_bsr *z, double alpha, double beta,
                         weft_bsr_topology topology) {
    IN_STANDARD_FLOAT_MODE;
    WEFT_TRY(bsr_check_dest(add_name, "z", z, topology));
    WEFT_TRY(check_term("x", x, z));
    WEFT_TRY(check_term("y", y, z));
    bool has_y = beta != 0 && y->nnz;
    if (has_y) WEFT_TRY(bsr_require_size(add_name, "y", y, x->row_count, x->column_count));
    if (topology != WEFT_BSR_COMPACT)
        WEFT_TRY(bsr_require_size(add_name, "z", z, x->row_count, x->column_count));

    bool is_in_place = topology == WEFT_BSR_MASKED && is_same_matrix(y, z);
    HELD_PLAN(plan) = {add_name, topology, x->row_count, x->column_count, BSR_FROM_UNION};
    if (alpha != 0) plan.x = bsr_share(x);
    if (has_y && !is_in_place) plan.z = bsr_share(y);
    plan.most_blocks = (int64_t)plan.x.nnz + plan.z.nnz;
    WEFT_TRY(bsr_build(&plan, z));
    return bsr_update(add_name, (bsr_sum){bsr_operand_of(z), is_in_place ? beta : 0, bsr_operand_of(&plan.x),
                                          alpha, false, bsr_operand_of(&plan.z), beta});
}
