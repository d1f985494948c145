// The checks and steps of a sort. sort_cpu.c and sort.cu do the work.
#include "primitives/operands.h"
#include "primitives/sort_cpu.h"

#include <stdio.h>

enum { MOST_COUNT_BLOCKS = 512, MOST_SHORT_BLOCKS = 1 << 14, MOST_LONG_BLOCKS = 2048 };

static weft_status prepare(routine *r, const sort_step *step, sort_arguments *out) {
    int key_bytes = (int)weft_type_scalar(step->key_type)->size_bytes;
    int bits = step->key_bits ? (int)min_i64(step->key_bits, 8 * (int64_t)key_bytes) : 8 * key_bytes;
    bool is_unsigned = step->key_type == WEFT_UINT32 || step->key_type == WEFT_UINT64;
    *out = (sort_arguments){.keys = {step->keys, step->spare_keys},
                            .values = {step->values, step->spare_values},
                            .flip = is_unsigned ? 0 : 1ull << (8 * key_bytes - 1),
                            .mask = (UINT64_MAX >> (64 - bits)) & (UINT64_MAX << step->first_bit),
                            .segment_count = 1,
                            .count = (int)step->count,
                            .key_bytes = key_bytes,
                            .value_bytes = step->value_bytes ? step->value_bytes : 4,
                            .is_float = step->key_type >= WEFT_FLOAT32,
                            .numbers_values = step->numbers_values,
                            .first_bit = step->first_bit,
                            .pass_count = (bits - step->first_bit - 1) / SORT_DIGIT_BITS + 1};
    if (!out->keys[1]) WEFT_TRY(routine_scratch(r, (size_t)(step->count * key_bytes), &out->keys[1]));
    if (!out->values[1])
        WEFT_TRY(routine_scratch(r, (size_t)(step->count * out->value_bytes), &out->values[1]));
    return WEFT_OK;
}

program_defines sort_defines(int key_bytes, int value_bytes, bool is_float) {
    program_defines defines;
    snprintf(defines.chars, sizeof defines.chars,
             "#define KEY unsigned %s\n#define VALUE unsigned %s\n#define IS_FLOAT %d",
             key_bytes == 8 ? "long long" : "int", value_bytes == 8 ? "long long" : "int", is_float);
    return defines;
}

static weft_status launch(routine *r, const char *entry, int64_t blocks, unsigned threads,
                          const sort_arguments *a) {
    program_defines defines = sort_defines(a->key_bytes, a->value_bytes, a->is_float);
    return routine_on_gpu(r,
                          &(program_launch){"sort.cu", entry, defines.chars, blocks, threads, a, sizeof *a});
}

static weft_status sort_on_gpu(routine *r, sort_arguments *a) {
    int64_t tile = (int64_t)SORT_BLOCK * SORT_ROWS / (max_i64(a->key_bytes, a->value_bytes) / 4),
            tiles = (a->count - 1) / tile + 1;
    if (tiles == 1) return launch(r, "sort_long_segments", 1, SORT_BLOCK, a);

    size_t total_count = (size_t)a->pass_count * SORT_DIGITS, state_count = (size_t)tiles * SORT_DIGITS;
    WEFT_TRY(routine_scratch(r, (total_count + 2 * state_count) * sizeof *a->totals, &a->totals));
    WEFT_TRY(routine_zero(r, a->totals, (total_count + state_count) * sizeof *a->totals));
    WEFT_TRY(launch(r, "count_digits", min_i64(tiles, MOST_COUNT_BLOCKS), SORT_COUNT_BLOCK, a));
    for (a->pass = 0; a->pass < a->pass_count; a->pass++) {
        a->states = a->totals + total_count + (a->pass % 2 ? state_count : 0);
        a->next_states = a->totals + total_count + (a->pass % 2 ? 0 : state_count);
        WEFT_TRY(launch(r, "sort_by_digit", tiles, SORT_BLOCK, a));
    }
    if (a->pass_count % 2 == 0) return WEFT_OK;
    WEFT_TRY(routine_copy(r, a->keys[0], a->keys[1], (size_t)a->count * (size_t)a->key_bytes));
    return routine_copy(r, a->values[0], a->values[1], (size_t)a->count * (size_t)a->value_bytes);
}

weft_status routine_sort(routine *r, const sort_step *step) {
    if (!step->count) return WEFT_OK;
    sort_arguments a;
    WEFT_TRY(prepare(r, step, &a));
    return routine_is_on_gpu(r) ? sort_on_gpu(r, &a) : routine_on_cpu(r, sort_on_cpu, &a, sizeof a);
}

weft_status routine_sort_segments(routine *r, const sort_step *step, const int32_t *starts,
                                  const int32_t *ends, int64_t segment_count) {
    if (!step->count || !segment_count) return WEFT_OK;
    sort_arguments a;
    WEFT_TRY(prepare(r, step, &a));
    a.starts = starts;
    a.ends = ends;
    a.segment_count = segment_count;
    a.numbers_values = false;
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, sort_segments_on_cpu, &a, sizeof a);
    int64_t most_long = min_i64(segment_count, step->count / SORT_SHORT_SEGMENT);
    WEFT_TRY(routine_scratch(r, (size_t)(most_long + 1) * sizeof *a.long_segments, &a.long_segments));
    a.long_count = (unsigned *)(a.long_segments + most_long);
    WEFT_TRY(routine_zero(r, a.long_count, sizeof *a.long_count));
    int64_t blocks = min_i64((segment_count - 1) / (SORT_SHORT_BLOCK / 32) + 1, MOST_SHORT_BLOCKS);
    WEFT_TRY(launch(r, "sort_short_segments", blocks, SORT_SHORT_BLOCK, &a));
    return launch(r, "sort_long_segments", min_i64(most_long, MOST_LONG_BLOCKS), SORT_BLOCK, &a);
}

// ---- Arrays

static weft_status check_pairs(const char *call, const weft_sort_desc *desc, view out[2]) {
    const weft_type *key = desc->keys->info.type, *value = desc->values->info.type;
    if (key->kind != WEFT_TYPE_SCALAR || key->size_bytes < 4)
        return FAIL(WEFT_MISMATCH, "%s: expected keys of 32 or 64 bits, but found %s", call, key->name);
    if (value->size_bytes != 4 && value->size_bytes != 8)
        return FAIL(WEFT_MISMATCH, "%s: expected values of 4 or 8 bytes, but found %s", call, value->name);
    if ((uintptr_t)desc->values->view.data % value->size_bytes && device_is_gpu(desc->values->info.device))
        return FAIL(WEFT_MISMATCH, "%s: on a GPU, values must be aligned to their %zu bytes", call,
                    value->size_bytes);
    if (desc->count < 0 || desc->count > INT32_MAX)
        return FAIL(WEFT_MISMATCH, "%s: expected a count from 0 to %d, but found %" PRId64, call, INT32_MAX,
                    desc->count);
    int64_t bits = 8 * (int64_t)key->size_bytes, end = bits - desc->skipped_high_bits;
    if (desc->skipped_low_bits < 0 || desc->skipped_low_bits > end || end > bits)
        return FAIL(WEFT_MISMATCH, "%s: a key of %s has no bits from %d up to %" PRId64, call, key->name,
                    desc->skipped_low_bits, end);
    if (min_i64(desc->keys->info.size, desc->values->info.size) < 2 * desc->count)
        return FAIL(WEFT_MISMATCH,
                    "%s: sorting %" PRId64 " pairs takes room for twice as many, but there are %" PRId64
                    " keys and %" PRId64 " values",
                    call, desc->count, desc->keys->info.size, desc->values->info.size);
    WEFT_TRY(dense_line(call, "the keys", desc->keys, 2 * desc->count, &out[0]));
    WEFT_TRY(dense_line(call, "the values", desc->values, 2 * desc->count, &out[1]));
    return require_apart(call, "the keys and values", &out[0], &out[1]);
}

static weft_status check_bounds(const char *call, const weft_array *bounds, int64_t count,
                                const view pairs[2]) {
    view line;
    WEFT_TRY(require_elements(call, "the segments' bounds", bounds, weft_type_scalar(WEFT_INT32)));
    WEFT_TRY(dense_line(call, "the segments' bounds", bounds, count, &line));
    for (int i = 0; i < 2; i++)
        WEFT_TRY(require_apart(call, "the pairs and the segments' bounds", &line, &pairs[i]));
    return WEFT_OK;
}

weft_status weft_sort_pairs(const weft_sort_desc *desc) {
    REQUIRE(desc);
    REQUIRE(desc->keys);
    REQUIRE(desc->values);
    if (desc->ends) REQUIRE(desc->starts);
    const char *call = desc->starts ? "segmented_sort_pairs" : "radix_sort_pairs";
    weft_array *starts = desc->starts, *ends = desc->ends;
    view pairs[2];
    WEFT_TRY(check_pairs(call, desc, pairs));
    if (starts) WEFT_TRY(check_bounds(call, starts, starts->info.size, pairs));
    if (ends) WEFT_TRY(check_bounds(call, ends, starts->info.size, pairs));

    ROUTINE(r, call, desc->keys->info.device, {desc->keys, desc->values, starts, ends},
            {desc->keys, desc->values});
    int key_bits = 8 * (int)pairs[0].element_bytes - desc->skipped_high_bits;
    if (!desc->count || key_bits == desc->skipped_low_bits || (starts && !starts->info.size)) return WEFT_OK;
    sort_step step = {desc->keys->info.type->scalar,
                      pairs[0].data,
                      pairs[1].data,
                      desc->count,
                      key_bits,
                      (int)pairs[1].element_bytes,
                      .spare_keys = pairs[0].data + desc->count * pairs[0].element_bytes,
                      .spare_values = pairs[1].data + desc->count * pairs[1].element_bytes,
                      .first_bit = desc->skipped_low_bits};
    if (!starts) return routine_sort(&r, &step);
    const int32_t *first = starts->info.data;
    return routine_sort_segments(&r, &step, first, ends ? ends->info.data : first + 1,
                                 starts->info.size - !ends);
}
