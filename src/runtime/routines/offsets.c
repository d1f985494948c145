// Small copies of long arrays of offsets, for a tape to keep.
//
// Offsets give each range its first item. A packed copy has a 0, and then for each item the number of ranges
// that end at or before it. Either is found from the other by counting, so a grid of millions of cells is
// kept in as many words as it has points.
#include "runtime/routines/offsets.h"
#include "base/pool.h"
#include "runtime/arrays/copy.h"
#include "runtime/routines/offsets_arguments.h"
#include "runtime/routines/routine.h"

// ---- Counting

static void count_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const offsets_arguments a = *(const offsets_arguments *)context;
    for (int64_t i = begin; i < end;) {
        int count = count_below(&a, (int)i);
        int64_t past = count < a.value_count ? min_i64(end, (int64_t)a.values[count] + 1) : end;
        offsets_fill(a.out, i, past, count, a.out_ascends);
        i = past;
    }
}

static weft_status count_on_cpu(const void *arguments) {
    enum { GRAIN = 1 << 14 };
    pool_run(count_range, (void *)arguments, ((const offsets_arguments *)arguments)->out_count, GRAIN,
             pool_size());
    return WEFT_OK;
}

weft_status offsets_count_on_gpu(routine *r, const offsets_arguments *a) {
    enum { MOST_BLOCKS = 1024 };
    int64_t blocks = min_i64(a->out_count / OFFSETS_BLOCK + 1, MOST_BLOCKS);
    return routine_on_gpu(
        r, &(program_launch){"offsets.cu", "offsets_count", NULL, blocks, OFFSETS_BLOCK, a, sizeof *a});
}

// Both directions leave out the 0 in front of the source. As with any saved copy, no tape sees the write.
static weft_status convert(const weft_array *dest, const weft_array *source) {
    ROUTINE(r, "offsets", dest->info.device);
    WEFT_TRY(routine_use(&r, dest));
    WEFT_TRY(routine_use(&r, source));
    offsets_arguments a = {.values = (const int *)source->info.data + 1,
                           .out = dest->info.data,
                           .value_count = (int)source->info.size - 1,
                           .out_count = (int)dest->info.size,
                           .out_ascends = dest->buffer->offsets.ascend_now};
    if (!routine_is_on_gpu(&r)) return routine_on_cpu(&r, count_on_cpu, &a, sizeof a);
    return offsets_count_on_gpu(&r, &a);
}

// ---- Copies

void offsets_note_new(const weft_array *array) {
    array->buffer->offsets = (offset_notes){.are_offsets = true, .ascend_now = !array->buffer->is_reusable};
}

weft_status offsets_note_write(const weft_array *array, int32_t limit) {
    offset_notes *notes = &array->buffer->offsets;
    capture_scope scope;
    WEFT_TRY(queue_find_scope(array->info.device, &scope));
    *notes = (offset_notes){.are_offsets = true,
                            .ascend_now = notes->ascend_now,
                            .limit = (int32_t)max_i64(notes->limit, limit),
                            .fixed_in = scope.keeper ? scope.id : 0};
    return WEFT_OK;
}

// A graph may be launched after the limit has risen, so it can rely on that only after a write of its own.
weft_status offsets_pack(const weft_array *array, weft_array **out) {
    const offset_notes *notes = &array->buffer->offsets;
    weft_array_desc desc = {.type = array->info.type,
                            .device = array->info.device,
                            .shape = {(int64_t)notes->limit + 1},
                            .uninitialized = true};
    *out = NULL;
    if (!notes->are_offsets || desc.shape[0] >= array->info.size) return WEFT_OK;
    capture_scope scope;
    WEFT_TRY(queue_find_scope(desc.device, &scope));
    if (scope.keeper && scope.id != notes->fixed_in) return WEFT_OK;
    weft_array *packed;
    WEFT_TRY(weft_array_create(&desc, &packed));
    weft_status status = convert(packed, array);
    if (status != WEFT_OK) weft_array_release(packed);
    WEFT_TRY(status);
    *out = packed;
    return WEFT_OK;
}

weft_status offsets_restore(const weft_array *dest, const weft_array *copy) {
    if (copy->info.size < dest->info.size) {
        WEFT_TRY(offsets_note_write(dest, 0));
        return convert(dest, copy);
    }
    dest->buffer->offsets.fixed_in = 0;
    return array_copy_values(dest, copy);
}

// ---- For saved graphs

SAVED_AS_BYTES(offsets_arguments, 32);
#define ARGUMENTS                                                                                            \
    STEP_ARGUMENTS(sizeof(offsets_arguments), offsetof(offsets_arguments, values),                           \
                   offsetof(offsets_arguments, out))

const cpu_step_kind offsets_cpu_steps[] = {{"offsets 1", count_on_cpu, ARGUMENTS}, {0}};
const gpu_step_kind offsets_gpu_steps[] = {{"offsets.cu", NULL, ARGUMENTS}, {0}};
