// Copies, sums and scalings of matrices.
#include "sparse/parts.h"

weft_status weft_bsr_scale(weft_bsr *matrix, double alpha) {
    WEFT_TRY(bsr_check_dest("bsr_scale", "x", matrix, WEFT_BSR_MASKED));
    return bsr_update_from("bsr_scale", matrix, &(weft_bsr){0}, 0, alpha);
}

// Blocks that move to other rows are sorted like triplets.
static weft_status plan_moves(bsr_plan *plan, const weft_bsr *dest, bool transposes) {
    const weft_type *block = dest->values->info.type;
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
    bsr_operand to = bsr_operand_of(dest), from = bsr_operand_of(&plan.x);
    return bsr_update(name, &to, &from, how->scale, 0, how->transposes);
}

weft_status weft_bsr_axpy(const weft_bsr *x, weft_bsr *y, double alpha, double beta,
                          weft_bsr_topology topology) {
    static const char name[] = "bsr_axpy";
    WEFT_TRY(bsr_check_dest(name, "y", y, topology));
    WEFT_TRY(bsr_check_pair(name, "x", x, y));
    const weft_type *block = y->values->info.type, *other = x->values->info.type;
    if (block->rows != other->rows || block->columns != other->columns)
        return REFUSE("%s: expected blocks of one shape, but found %s in `x` and %s in `y`", name,
                      other->name, block->name);
    bool is_masked = topology == WEFT_BSR_MASKED;
    if (topology != WEFT_BSR_COMPACT || (beta != 0 && y->nnz))
        WEFT_TRY(bsr_require_size(name, "y", y, x->row_count, x->column_count));

    HELD_PLAN(plan) = {name, topology, x->row_count, x->column_count, BSR_FROM_UNION};
    if (alpha != 0) plan.x = bsr_share(x);
    if (beta != 0 && y->nnz && !is_masked) plan.z = bsr_share(y);
    plan.most_blocks = (int64_t)plan.x.nnz + plan.z.nnz;
    WEFT_TRY(bsr_build(&plan, y));
    if (!plan.z.values) return bsr_update_from(name, y, &plan.x, alpha, is_masked ? beta : 0);
    WEFT_TRY(bsr_update_from(name, y, &plan.z, beta, 0));
    return bsr_update_from(name, y, &plan.x, alpha, 1);
}
