// The structure of assembly: which values of the elements meet at a node, or in a block of a matrix.
#include "fem/indices.h"

#include <inttypes.h>

static weft_status check_groups(const weft_fem_groups *groups) {
    REQUIRE(groups);
    WEFT_TRY(check_indices(groups->offsets, 1, "offsets"));
    WEFT_TRY(check_indices(groups->items, 1, "items"));
    return groups->offsets->info.size ? WEFT_OK : FAIL(WEFT_INVALID_ARGUMENT, "`offsets` is empty");
}

weft_status weft_fem_group(const weft_fem_groups *groups, weft_array *keys, weft_array *ranks) {
    WEFT_TRY(check_groups(groups));
    WEFT_TRY(check_indices(keys, 1, "keys"));
    if (ranks) WEFT_TRY(check_indices(ranks, 1, "ranks"));
    int64_t count = keys->info.size, group_count = groups->offsets->info.size - 1;
    if (ranks && ranks->info.size != count)
        return FAIL(WEFT_MISMATCH, "expected %" PRId64 " ranks, but found %" PRId64, count, ranks->info.size);
    weft_device *device = keys->info.device;
    ROUTINE(r, .name = "groups of items", .device = device, .reads = {keys},
            .writes = {groups->offsets, groups->items, ranks});

    LOCAL_ARRAY(sorted);
    LOCAL_ARRAY(order);
    WEFT_TRY(new_indices(device, 2 * count, &sorted));
    WEFT_TRY(new_indices(device, 2 * count, &order));
    WEFT_TRY(LAUNCH(KERNEL_FEM_START_GROUPS, device, count, ARRAY(keys), weft_arg_i32((int)group_count),
                    ARRAY(sorted), ARRAY(order)));
    WEFT_TRY(sort_by_keys(sorted, order, count, group_count));
    int64_t threads = max_i64(max_i64(count, groups->items->info.size), group_count + 1);
    return LAUNCH(KERNEL_FEM_FINISH_GROUPS, device, threads, ARRAY(sorted), ARRAY(order),
                  weft_arg_i32((int)count), ARRAY(groups->offsets), ARRAY(groups->items), ARRAY(ranks));
}

weft_status weft_fem_sum_groups(weft_array *dest, weft_array *values, const weft_fem_groups *groups,
                                bool adds) {
    REQUIRE(dest);
    REQUIRE(values);
    WEFT_TRY(check_groups(groups));
    const weft_type *to = dest->info.type, *from = values->info.type;
    bool are_floats = type_is_numeric(to) && type_is_numeric(from) && scalar_is_float(to->scalar) &&
                      scalar_is_float(from->scalar);
    if (!are_floats || type_with_scalar(from, to->scalar) != to || dest->info.ndim != 1 ||
        values->info.ndim != 1)
        return FAIL(WEFT_MISMATCH, "expected lists of floats of one shape, but found %s and %s", to->name,
                    from->name);
    int64_t count = groups->offsets->info.size - 1;
    if (dest->info.size != count)
        return FAIL(WEFT_MISMATCH, "expected room for %" PRId64 " sums, but found %" PRId64, count,
                    dest->info.size);
    return LAUNCH(KERNEL_FEM_SUM_GROUPS, dest->info.device, count, ARRAY(values), ARRAY(groups->offsets),
                  ARRAY(groups->items), weft_arg_bool(adds), ARRAY(dest));
}

weft_status weft_fem_pair_nodes(weft_array *row_nodes, weft_array *column_nodes, weft_array **out_rows,
                                weft_array **out_columns) {
    REQUIRE(out_rows);
    REQUIRE(out_columns);
    *out_rows = *out_columns = NULL;
    WEFT_TRY(check_indices(row_nodes, 2, "row_nodes"));
    WEFT_TRY(check_indices(column_nodes, 2, "column_nodes"));
    if (row_nodes->info.shape[0] != column_nodes->info.shape[0])
        return FAIL(WEFT_MISMATCH, "`row_nodes` and `column_nodes` differ in their number of elements");
    int64_t count = row_nodes->info.size * column_nodes->info.shape[1];
    if (count > INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT, "the elements have %" PRId64 " blocks, but the limit is 2^31",
                    count);
    weft_device *device = row_nodes->info.device;
    ROUTINE(r, .name = "pairs of nodes", .device = device, .reads = {row_nodes, column_nodes});

    LOCAL_ARRAY(rows);
    LOCAL_ARRAY(columns);
    WEFT_TRY(new_indices(device, count, &rows));
    WEFT_TRY(new_indices(device, count, &columns));
    WEFT_TRY(LAUNCH(KERNEL_FEM_PAIR_NODES, device, count, ARRAY(row_nodes), ARRAY(column_nodes), ARRAY(rows),
                    ARRAY(columns)));
    *out_rows = take_array(&rows);
    *out_columns = take_array(&columns);
    return WEFT_OK;
}
