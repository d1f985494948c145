// The parallel primitives and graph colouring through the C API.
#include "harness.h"

enum { COUNT = 70001, KINDS = 100 };

static void read_all(weft_array *array, void *out) {
    const weft_array_info *info = weft_array_describe(array);
    OK(weft_array_read(array, out, (size_t)info->size * info->type->size_bytes));
}

// Sorting, run lengths and a scan give where each kind of key starts.
static void builds_a_table(weft_device *device) {
    static int32_t given[2 * COUNT], numbers[2 * COUNT], sorted[2 * COUNT], starts[COUNT];
    for (int i = 0; i < COUNT; i++) {
        given[i] = (i * 7919 % KINDS - KINDS / 2) * 40000003;
        numbers[i] = i;
    }
    weft_array *keys = make_array(device, "int32", 2 * (int64_t)COUNT, given),
               *values = make_array(device, "int32", 2 * (int64_t)COUNT, numbers);
    weft_array *kinds = make_array(device, "int32", COUNT, NULL),
               *lengths = make_array(device, "int32", COUNT, NULL);
    weft_array *count = make_array(device, "int32", 1, NULL),
               *bounds = make_array(device, "int32", 4, (int32_t[]){0, 9, 200, COUNT});
    FAILS(weft_sort_pairs(&(weft_sort_desc){keys, values, COUNT + 1}), WEFT_MISMATCH, "twice");
    FAILS(weft_sort_pairs(&(weft_sort_desc){keys}), WEFT_INVALID_ARGUMENT, "NULL");
    OK(weft_sort_pairs(&(weft_sort_desc){keys, values, COUNT, .starts = bounds}));
    OK(weft_sort_pairs(&(weft_sort_desc){keys, values, COUNT}));
    OK(weft_runlength_encode(keys, COUNT, kinds, lengths, count));
    OK(weft_array_scan(lengths, lengths, false));

    int32_t found;
    read_all(count, &found);
    read_all(keys, sorted);
    read_all(values, numbers);
    read_all(lengths, starts);
    CHECK(found == KINDS && starts[0] == 0 && starts[KINDS] == COUNT);
    for (int i = 1, kind = 0; i < COUNT; i++) {
        CHECK(sorted[i] == given[numbers[i]]);
        CHECK(sorted[i] == sorted[i - 1] ? numbers[i] > numbers[i - 1]
                                         : sorted[i] > sorted[i - 1] && starts[++kind] == i);
    }
    weft_array *all[] = {keys, values, kinds, lengths, count, bounds};
    for (int i = 0; i < 6; i++) weft_array_release(all[i]);
}

static void differentiates_sums(weft_device *device) {
    static int32_t given[3 * COUNT];
    static float gradient[3 * COUNT];
    float expected[3] = {0}, sum[3], square;
    for (int i = 0; i < 3 * COUNT; i++) expected[i % 3] += (float)(given[i] = i % 3 + i % 2);
    weft_array *whole = make_array(device, "int32", 3 * (int64_t)COUNT, given),
               *x = make_array(device, "vec3", COUNT, NULL);
    weft_array *total, *loss;
    weft_tape *tape;
    OK(weft_array_cast(x, whole, WEFT_ALL));
    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    FAILS(weft_array_sum(NULL, x, 1, WEFT_ALL, &total), WEFT_OUT_OF_RANGE, "no axis 1");
    OK(weft_array_sum(NULL, x, WEFT_EVERY_AXIS, WEFT_ALL, &total));
    OK(weft_array_inner(NULL, total, total, 0, WEFT_ALL, &loss));
    OK(weft_tape_end(tape));
    OK(weft_tape_backward(tape, loss));
    read_all(total, sum);
    read_all(loss, &square);
    read_all(weft_array_grad(x), gradient);
    CHECK(fabsf(square / (sum[0] * sum[0] + sum[1] * sum[1] + sum[2] * sum[2]) - 1) < 1e-6F);
    for (int i = 0; i < 3 * COUNT; i++)
        CHECK(sum[i % 3] == expected[i % 3] && gradient[i] == 2 * expected[i % 3]);
    weft_tape_release(tape);
    weft_array *all[] = {whole, x, total, loss};
    for (int i = 0; i < 4; i++) weft_array_release(all[i]);
}

static void colors_a_triangle(weft_device *device) {
    weft_array *ends = make_array(device, "int32", 6, (int32_t[]){0, 1, 1, 2, 2, 0}), *edges, *groups[3];
    weft_array *colors = make_array(device, "int32", 6, NULL);
    int count;
    double ratio;
    OK(weft_array_reshape(ends, 2, (int64_t[]){3, 2}, &edges));
    FAILS(weft_coloring_assign(ends, colors, WEFT_COLORING_MCS, &count), WEFT_MISMATCH, "(n, 2)");
    OK(weft_coloring_assign(edges, colors, WEFT_COLORING_MCS, &count));
    CHECK(count == 3);
    OK(weft_coloring_balance(edges, colors, count, 1, &ratio));
    OK(weft_coloring_groups(colors, count, device, groups));
    for (int c = 0; c < 3; c++) {
        int32_t nodes[2];
        OK(weft_array_read(groups[c], nodes, sizeof nodes));
        CHECK(ratio == 1 && nodes[0] < 3 && nodes[1] >= 3);
        weft_array_release(groups[c]);
    }
    weft_array *all[] = {ends, edges, colors};
    for (int i = 0; i < 3; i++) weft_array_release(all[i]);
}

static void colors_in_a_graph(weft_device *device) {
    weft_array *ends = make_array(device, "int32", 6, (int32_t[]){0, 1, 1, 2, 2, 0}), *edges;
    weft_array *colors = make_array(device, "int32", 6, NULL), *nodes = make_array(device, "int32", 6, NULL);
    weft_array *count = make_array(device, "int32", 1, NULL), *offsets = make_array(device, "int32", 5, NULL);
    weft_array *ratio = make_array(device, "float32", 1, NULL);
    weft_graph *graph;
    OK(weft_array_reshape(ends, 2, (int64_t[]){3, 2}, &edges));
    OK(weft_capture_begin(&(weft_capture_desc){device}));
    OK(weft_coloring_assign_into(edges, colors, WEFT_COLORING_GREEDY, count));
    OK(weft_coloring_balance_into(&(weft_balance_desc){edges, colors, 1, .counted = count, .ratio = ratio}));
    OK(weft_coloring_pack_groups(colors, nodes, offsets));
    OK(weft_capture_end(&(weft_capture_desc){device}, &graph));
    OK(weft_graph_launch(graph, NULL));
    int32_t bounds[5];
    float reached;
    read_all(offsets, bounds);
    read_all(ratio, &reached);
    CHECK(reached == 1 && memcmp(bounds, (int32_t[]){0, 2, 4, 6, 6}, sizeof bounds) == 0);
    weft_graph_release(graph);
    weft_array *all[] = {ends, edges, colors, nodes, count, offsets, ratio};
    for (int i = 0; i < 7; i++) weft_array_release(all[i]);
}

static void scratch_and_limits(weft_device *device) {
    size_t bytes;
    double ratio;
    int32_t sums[4];
    weft_array *colors = make_array(device, "int32", 4, (int32_t[]){0, 0, 0, 1}), *edges;
    OK(weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_INT32), device, 2, {0, 2}}, &edges));
    OK(weft_coloring_balance_with(&(weft_balance_desc){edges, colors, 1, 2, .max_moves = &(int32_t){1}},
                                  &ratio));
    OK(weft_array_scan_scratch_bytes(weft_type_scalar(WEFT_INT32), device, 4, &bytes));
    weft_array *scratch = make_array(device, "uint8", (int64_t)bytes, NULL);
    OK(weft_array_scan_with(colors, colors, true, scratch));
    OK(weft_array_read(colors, sums, sizeof sums));
    CHECK(ratio == 1 && sums[3] == 2);
    weft_array *arrays[] = {colors, edges, scratch};
    for (int i = 0; i < 3; i++) weft_array_release(arrays[i]);
}

int main(void) {
    on_each_device(scratch_and_limits);
    on_each_device(builds_a_table);
    on_each_device(differentiates_sums);
    on_each_device(colors_a_triangle);
    on_each_device(colors_in_a_graph);
    return 0;
}
