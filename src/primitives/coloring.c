// The public calls of graph colouring: their checks, and the results that the host waits for.
#include "primitives/coloring_steps.h"
#include "primitives/operands.h"
#include "primitives/scratch.h"
#include "runtime/arrays/copy.h"

#include <math.h>

static const char ASSIGN[] = "graph_coloring_assign", BALANCE[] = "graph_coloring_balance";

// ---- Checks

static weft_status require_ints(const char *call, const char *role, const weft_array *array) {
    return require_elements(call, role, array, weft_type_scalar(WEFT_INT32));
}

static weft_status require_uncaptured(const char *call, weft_device *device) {
    if (!is_captured(device)) return WEFT_OK;
    return FAIL(WEFT_MISMATCH,
                "%s: a result cannot be returned while a graph is captured; have it written to an array",
                call);
}

static weft_status describe_colors(const char *call, const weft_array *colors, coloring_arguments *a) {
    if (colors->info.ndim != 1 || colors->info.size > INT32_MAX)
        return FAIL(WEFT_MISMATCH, "%s: expected one colour for each node, but found an array of shape %s",
                    call, describe_shape(colors->info.ndim, colors->info.shape).chars);
    a->given_colors = colors->info.data;
    a->color_stride_bytes = colors->info.strides_bytes[0];
    a->node_count = (int)colors->info.size;
    return require_ints(call, "the colours", colors);
}

static weft_status describe_edges(const char *call, const weft_array *edges, coloring_arguments *a) {
    if (edges->info.ndim != 2 || edges->info.shape[1] != 2 || edges->info.size > INT32_MAX)
        return FAIL(WEFT_MISMATCH, "%s: expected edges of shape (n, 2) with n below 2^30, but found %s", call,
                    describe_shape(edges->info.ndim, edges->info.shape).chars);
    a->edges = edges->info.data;
    a->edge_stride_bytes = edges->info.strides_bytes[0];
    a->end_stride_bytes = edges->info.strides_bytes[1];
    a->end_count = (int)edges->info.size;
    return require_ints(call, "the edges", edges);
}

// For an array whose first element is a count or a ratio.
static weft_status check_number(const char *call, const char *role, const weft_array *number,
                                const weft_array *edges, const weft_array *colors) {
    view first;
    WEFT_TRY(line_of(call, role, number, 1, &first));
    WEFT_TRY(require_apart(call, "two of the arrays", &first, &edges->view));
    return require_apart(call, "two of the arrays", &first, &colors->view);
}

// ---- Assigning and balancing. With `out_state` they wait, and bad edges or colours are an error.

static weft_status wait_for(routine *r, const coloring_arguments *a, coloring_state *out) {
    WEFT_TRY(read_bytes(r->device, a->state, sizeof *out, out));
    if (out->fault == FAULT_EDGE)
        return FAIL(WEFT_MISMATCH, "%s: edge %d has node %d, but there are %d nodes", r->name,
                    out->fault_index, out->fault_value, a->node_count);
    if (out->fault == FAULT_COLOR)
        return FAIL(WEFT_MISMATCH, "%s: node %d has colour %d, but there are %d colours", r->name,
                    out->fault_index, out->fault_value, out->color_count);
    return WEFT_OK;
}

// The calls that wait take edges from any device.
static weft_status bring_edges(const char *call, weft_array *edges, const weft_array *colors,
                               weft_array **out) {
    weft_device *device = colors->info.device;
    *out = NULL;
    WEFT_TRY(require_uncaptured(call, device));
    WEFT_TRY(require_uncaptured(call, edges->info.device));
    if (edges->info.device == device) {
        *out = weft_array_retain(edges);
        return WEFT_OK;
    }
    WEFT_TRY(scratch_like(edges, device, out));
    return array_copy_values(*out, edges);
}

static weft_status assign(weft_array *edges, weft_array *colors, weft_coloring_order order, weft_array *count,
                          coloring_state *out_state) {
    if (order != WEFT_COLORING_MCS && order != WEFT_COLORING_GREEDY)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: there is no algorithm %d", ASSIGN, (int)order);
    coloring_arguments a = {0};
    WEFT_TRY(describe_colors(ASSIGN, colors, &a));
    WEFT_TRY(describe_edges(ASSIGN, edges, &a));
    if (count) {
        WEFT_TRY(require_ints(ASSIGN, "color_count", count));
        WEFT_TRY(check_number(ASSIGN, "color_count", count, edges, colors));
        a.out_count = count->info.data;
    }
    ROUTINE(r, ASSIGN, colors->info.device, {edges}, {colors, count});
    WEFT_TRY(coloring_assign(&r, &a, order));
    return out_state ? wait_for(&r, &a, out_state) : WEFT_OK;
}

weft_status weft_coloring_assign(weft_array *edges, weft_array *colors, weft_coloring_order order,
                                 int *out_color_count) {
    REQUIRE(out_color_count);
    *out_color_count = 0;
    REQUIRE(edges);
    REQUIRE(colors);
    coloring_state state;
    weft_status status = bring_edges(ASSIGN, edges, colors, &edges);
    if (status == WEFT_OK) status = assign(edges, colors, order, NULL, &state);
    if (status == WEFT_OK) *out_color_count = state.color_count;
    weft_array_release(edges);
    return status;
}

weft_status weft_coloring_assign_into(weft_array *edges, weft_array *colors, weft_coloring_order order,
                                      weft_array *color_count) {
    REQUIRE(edges);
    REQUIRE(colors);
    REQUIRE(color_count);
    return assign(edges, colors, order, color_count, NULL);
}

static weft_status describe_ratio(const weft_balance_desc *desc, coloring_arguments *a) {
    const weft_array *ratio = desc->ratio;
    if (ratio->info.type == weft_type_scalar(WEFT_FLOAT32))
        a->out_ratio32 = ratio->info.data;
    else if (ratio->info.type == weft_type_scalar(WEFT_FLOAT64))
        a->out_ratio64 = ratio->info.data;
    else
        return FAIL(WEFT_MISMATCH, "%s: expected ratio to hold float32 or float64, but found %s", BALANCE,
                    ratio->info.type->name);
    return check_number(BALANCE, "ratio", ratio, desc->edges, desc->colors);
}

static weft_status balance(const weft_balance_desc *desc, coloring_state *out_state) {
    if (desc->color_count < 0 || isnan(desc->target_ratio))
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: cannot balance %d colours to a ratio of %g", BALANCE,
                    desc->color_count, desc->target_ratio);
    if (desc->max_moves && *desc->max_moves < 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: cannot stop after %d moves", BALANCE, *desc->max_moves);
    coloring_arguments a = {.color_count = desc->color_count,
                            .target_ratio = desc->target_ratio,
                            .max_moves = desc->max_moves ? *desc->max_moves : INT64_MAX};
    WEFT_TRY(describe_colors(BALANCE, desc->colors, &a));
    WEFT_TRY(describe_edges(BALANCE, desc->edges, &a));
    if (desc->ratio) WEFT_TRY(describe_ratio(desc, &a));
    if (desc->counted) {
        WEFT_TRY(require_ints(BALANCE, "color_count", desc->counted));
        WEFT_TRY(check_number(BALANCE, "color_count", desc->counted, desc->edges, desc->colors));
        a.given_count = desc->counted->info.data;
        a.color_count = a.node_count;
    }
    ROUTINE(r, BALANCE, desc->colors->info.device, {desc->edges, desc->colors, desc->counted},
            {desc->colors, desc->ratio});
    WEFT_TRY(coloring_balance(&r, &a));
    return out_state ? wait_for(&r, &a, out_state) : WEFT_OK;
}

weft_status weft_coloring_balance_with(const weft_balance_desc *desc, double *out_ratio) {
    REQUIRE(desc);
    REQUIRE(desc->edges);
    REQUIRE(desc->colors);
    REQUIRE(out_ratio);
    HELD_ARRAY(edges);
    WEFT_TRY(bring_edges(BALANCE, desc->edges, desc->colors, &edges));
    weft_balance_desc near = *desc;
    near.edges = edges;
    coloring_state state = {0};
    WEFT_TRY(balance(&near, &state));
    if (state.is_cut_short)
        warn("%s has stopped at its limit of %lld moves, with a ratio of %g and not %g", BALANCE, state.moves,
             state.ratio, desc->target_ratio);
    *out_ratio = state.ratio;
    return WEFT_OK;
}

weft_status weft_coloring_balance(weft_array *edges, weft_array *colors, int color_count, double target_ratio,
                                  double *out_ratio) {
    return weft_coloring_balance_with(&(weft_balance_desc){edges, colors, target_ratio, color_count},
                                      out_ratio);
}

weft_status weft_coloring_balance_into(const weft_balance_desc *desc) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(desc);
    REQUIRE(desc->edges);
    REQUIRE(desc->colors);
    REQUIRE(desc->ratio);
    return balance(desc, NULL);
}

// ---- Groups

static weft_status check_list(const char *call, const char *role, const weft_array *list, int64_t count,
                              const weft_array *colors, view *out) {
    WEFT_TRY(require_ints(call, role, list));
    WEFT_TRY(dense_line(call, role, list, count, out));
    return require_apart(call, "two of the arrays", out, &colors->view);
}

weft_status weft_coloring_pack_groups(weft_array *colors, weft_array *nodes, weft_array *offsets) {
    static const char call[] = "graph_coloring_pack_groups";
    REQUIRE(colors);
    REQUIRE(nodes);
    REQUIRE(offsets);
    coloring_arguments a = {.offsets = offsets->info.data};
    int64_t offset_count = offsets->info.size;
    if (offset_count < 1 || offset_count > INT32_MAX)
        return FAIL(WEFT_MISMATCH, "%s: expected from 1 to %d offsets, but found %" PRId64, call, INT32_MAX,
                    offset_count);
    a.color_count = (int)offset_count - 1;
    view lists[2];
    WEFT_TRY(describe_colors(call, colors, &a));
    WEFT_TRY(check_list(call, "nodes", nodes, a.node_count, colors, &lists[0]));
    WEFT_TRY(check_list(call, "offsets", offsets, offset_count, colors, &lists[1]));
    WEFT_TRY(require_apart(call, "two of the arrays", &lists[0], &lists[1]));
    ROUTINE(r, call, colors->info.device, {colors}, {nodes, offsets});
    return coloring_group(&r, &a, nodes->info.data);
}

static weft_status copy_group(weft_array *nodes, const int32_t bounds[2], weft_device *device,
                              weft_array **out) {
    int32_t size = bounds[1] - bounds[0];
    WEFT_TRY(weft_array_create(&(weft_array_desc){nodes->info.type, device, 1, {size}}, out));
    return size ? weft_array_copy(*out, nodes, &(weft_copy_range){0, bounds[0], size}) : WEFT_OK;
}

// `nodes` is scratch on the device of the colours, and `offsets` on the host.
static weft_status split_groups(const char *call, weft_array *colors, coloring_arguments *a,
                                weft_array *nodes, int32_t *offsets, weft_device *device, weft_array **out) {
    ROUTINE(r, call, colors->info.device, {colors});
    WEFT_TRY(routine_use(&r, nodes));
    size_t offset_bytes = ((size_t)a->color_count + 1) * sizeof *offsets;
    WEFT_TRY(routine_scratch(&r, offset_bytes, &a->offsets));
    WEFT_TRY(coloring_group(&r, a, nodes->info.data));
    WEFT_TRY(read_bytes(r.device, a->offsets, offset_bytes, offsets));
    for (int c = 0; c < a->color_count; c++) WEFT_TRY(copy_group(nodes, offsets + c, device, &out[c]));
    return WEFT_OK;
}

weft_status weft_coloring_groups(weft_array *colors, int color_count, weft_device *device, weft_array **out) {
    static const char call[] = "graph_coloring_get_groups";
    if (color_count < 0 || color_count == INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: there cannot be %d colours", call, color_count);
    REQUIRE(out);
    for (int c = 0; c < color_count; c++) out[c] = NULL;
    REQUIRE(colors);
    coloring_arguments a = {.color_count = color_count};
    WEFT_TRY(describe_colors(call, colors, &a));
    if (is_captured(colors->info.device))
        return FAIL(WEFT_MISMATCH, "%s cannot be captured in a graph, but graph_coloring_pack_groups can",
                    call);

    weft_array *nodes = NULL;
    int32_t *offsets = calloc((size_t)color_count + 1, sizeof *offsets);
    weft_status status = offsets ? scratch_like(colors, colors->info.device, &nodes) : OUT_OF_MEMORY();
    if (status == WEFT_OK) status = split_groups(call, colors, &a, nodes, offsets, device, out);
    for (int c = 0; c < color_count && status != WEFT_OK; c++) {
        weft_array_release(out[c]);
        out[c] = NULL;
    }
    weft_array_release(nodes);
    free(offsets);
    return status;
}
