// Runs the steps of level sets, and sums or bounds what they find.
#include "geometry/levels/levels.h"

#include <math.h>

// No graph holds a step, so its arguments can stay where they are.
static weft_status run_on_pool(const void *arguments) {
    enum { GRAIN = 1024, ELEMENTS_PER_THREAD = 4096 };
    const level_step *step = arguments;
    int64_t length = max_i64(step->run_length, 1), elements = step->item_count * length;
    pool_run(step->task, step->arguments, step->item_count, max_i64(GRAIN / length, 1),
             (int)min_i64(pool_size(), elements / ELEMENTS_PER_THREAD + 1));
    return WEFT_OK;
}

weft_status run_step(routine *r, const level_step *step) {
    enum { BLOCK = 256 };
    if (!step->item_count) return WEFT_OK;
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, run_on_pool, step, sizeof *step);
    int64_t blocks = (step->item_count + BLOCK - 1) / BLOCK;
    return routine_on_gpu(r, &(program_launch){"levels.cu", step->entry, NULL, blocks, BLOCK, step->arguments,
                                               step->argument_bytes});
}

enum { PAIR_BYTES = 2 * sizeof(int64_t) };

weft_status make_counts(routine *r, int64_t item_count, void *out) {
    void *counts;
    WEFT_TRY(routine_scratch(r, PAIR_BYTES * (size_t)(item_count + 1), &counts));
    memcpy(out, &counts, sizeof counts);
    return routine_zero(r, counts, PAIR_BYTES);
}

weft_status sum_counts(routine *r, void *counts, int64_t item_count, void *out_total) {
    char *pairs = counts;
    WEFT_TRY(routine_scan(r, &(scan_step){WEFT_INT64, 2, pairs, pairs, item_count + 1, PAIR_BYTES, PAIR_BYTES,
                                          .inclusive = true}));
    return read_bytes(r->device, pairs + item_count * PAIR_BYTES, PAIR_BYTES, out_total);
}

weft_status make_list(routine *r, const weft_type *type, int64_t count, weft_array **out) {
    WEFT_TRY(
        weft_array_create(&(weft_array_desc){type, r->device, .shape = {count}, .uninitialized = true}, out));
    return routine_use(r, *out);
}

const level_box EMPTY_BOX = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};

weft_status bound_vectors(const char *name, weft_array *vectors, level_box *out) {
    enum { MOST_RUNS = 512, LEAST_RUN_LENGTH = 256 };
    const weft_array_info *info = &vectors->info;
    ROUTINE(r, .name = name, .device = info->device, .reads = {vectors});
    bounds_arguments a = {.vector_count = info->size,
                          .run_length = max_i64(info->size / MOST_RUNS + 1, LEAST_RUN_LENGTH),
                          .vectors = info->data,
                          .are_integers = info->type->scalar == WEFT_INT32,
                          .empty = EMPTY_BOX};
    level_box boxes[MOST_RUNS];
    WEFT_TRY(routine_scratch(&r, sizeof boxes, &a.boxes));
    WEFT_TRY(RUN_STEP_ON_RUNS(&r, bound_run, &a, a.vector_count, a.run_length));
    WEFT_TRY(read_bytes(r.device, a.boxes, sizeof *boxes * (size_t)a.item_count, boxes));
    *out = EMPTY_BOX;
    for (long long run = 0; run < a.item_count; run++) {
        for (int d = 0; d < 3; d++) widen_box(out, d, boxes[run].lower[d], boxes[run].upper[d]);
    }
    return WEFT_OK;
}
