// Run-length encoding.
#include "base/pool.h"
#include "primitives/operands.h"
#include "primitives/runs_arguments.h"
#include "primitives/saved_steps.h"

enum { TILES_PER_THREAD = 8, BATCH = 32 };

static int64_t tile_count(const runs_arguments *a) { return (a->count - 1) / RUNS_TILE + 1; }

// ---- The CPU

#define LOOP static inline __attribute__((always_inline))
// With constants for the size of a value, and for the stride if that is dense.
#define WITH(bytes, a, loop, ...)                                                                            \
    ((a)->value_stride_bytes == (bytes) ? loop(a, bytes, bytes, __VA_ARGS__)                                 \
                                        : loop(a, bytes, (a)->value_stride_bytes, __VA_ARGS__))
#define FOR_LAYOUT(a, ...) ((a)->value_bytes == 4 ? WITH(4, a, __VA_ARGS__) : WITH(8, a, __VA_ARGS__))

typedef uint32_t any32 __attribute__((aligned(1), may_alias));
typedef uint64_t any64 __attribute__((aligned(1), may_alias));

LOOP bool differs_from_next(const char *value, int bytes, int64_t stride) {
    return bytes == 4 ? *(const any32 *)value != *(const any32 *)(value + stride)
                      : *(const any64 *)value != *(const any64 *)(value + stride);
}

LOOP void find_loop(const runs_arguments *a, int bytes, int64_t stride, int64_t tile) {
    int64_t i = tile * RUNS_TILE, end = min_i64(i + RUNS_TILE, a->count - 1);
    int count = 0;
    for (; i + BATCH <= end; i += BATCH) {
        const char *batch = a->values + i * stride;
        for (int k = 0; k < BATCH; k++) count += differs_from_next(batch + k * stride, bytes, stride);
    }
    for (; i < end; i++) count += differs_from_next(a->values + i * stride, bytes, stride);
    a->tail_counts[tile] = count + (tile + 1 == tile_count(a));
    for (i = end - 1; count && !differs_from_next(a->values + i * stride, bytes, stride);) i--;
    a->last_tails[tile] = count ? (int)i : -1;
}

// The tails are listed first, since a branch on each value could not be predicted.
LOOP void write_loop(const runs_arguments *a, int bytes, int64_t stride, int64_t tile) {
    int64_t run = tile ? a->tail_counts[tile - 1] : 0, end = min_i64((tile + 1) * RUNS_TILE, a->count - 1);
    if (a->tail_counts[tile] == run) return;
    int tails[RUNS_TILE + 1] = {0}, count = 0, last = tile ? a->last_tails[tile - 1] : -1;
    for (int64_t i = tile * RUNS_TILE; i < end; i++) {
        tails[count] = (int)i;
        count += differs_from_next(a->values + i * stride, bytes, stride);
    }
    if (tile + 1 == tile_count(a)) tails[count++] = a->count - 1;
    for (int k = 0; k < count; last = tails[k++], run++) {
        memcpy(a->run_values + run * a->run_value_stride_bytes, a->values + tails[k] * stride, (size_t)bytes);
        *(any32 *)(a->run_lengths + run * a->run_length_stride_bytes) = (uint32_t)(tails[k] - last);
    }
}

static void find_tails(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const runs_arguments a = *(const runs_arguments *)context;
    for (int64_t tile = begin; tile < end; tile++) FOR_LAYOUT(&a, find_loop, tile);
}

static void write_runs(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const runs_arguments a = *(const runs_arguments *)context;
    for (int64_t tile = begin; tile < end; tile++) FOR_LAYOUT(&a, write_loop, tile);
}

static weft_status encode_on_cpu(const void *arguments) {
    const runs_arguments *a = arguments;
    int64_t tiles = tile_count(a);
    int threads = (int)min_i64(pool_size(), tiles / TILES_PER_THREAD);
    pool_run(find_tails, (void *)a, tiles, 1, threads);
    for (int64_t tile = 1; tile < tiles; tile++) {
        a->tail_counts[tile] += a->tail_counts[tile - 1];
        if (a->last_tails[tile] < 0) a->last_tails[tile] = a->last_tails[tile - 1];
    }
    pool_run(write_runs, (void *)a, tiles, 1, threads);
    *(any32 *)a->run_count = (uint32_t)a->tail_counts[tiles - 1];
    return WEFT_OK;
}

const char *runs_defines(int value_bytes) {
    return value_bytes == 4 ? "#define VALUE unsigned" : "#define VALUE unsigned long long";
}

// ---- Steps

static weft_status encode(routine *r, runs_arguments *a) {
    if (!a->count) return routine_zero(r, a->run_count, sizeof *a->run_count);
    int64_t tiles = tile_count(a);
    WEFT_TRY(routine_scratch(r, 2 * (size_t)tiles * sizeof(int), &a->tail_counts));
    a->last_tails = a->tail_counts + tiles;
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, encode_on_cpu, a, sizeof *a);
    WEFT_TRY(routine_scratch(r, (size_t)tiles * RUNS_WORDS * sizeof *a->flags, &a->flags));
    const char *defines = runs_defines(a->value_bytes);
    WEFT_TRY(routine_on_gpu(
        r, &(program_launch){"runs.cu", "find_tails", defines, tiles, RUNS_BLOCK, a, sizeof *a}));
    if (tiles > 1) WEFT_TRY(routine_scan_int32(r, a->tail_counts, a->tail_counts, tiles, true));
    return routine_on_gpu(
        r, &(program_launch){"runs.cu", "write_runs", defines, tiles, RUNS_WORDS, a, sizeof *a});
}

weft_status weft_runlength_encode(weft_array *values, int64_t count, weft_array *run_values,
                                  weft_array *run_lengths, weft_array *run_count) {
    static const char name[] = "runlength_encode";
    static const char *const roles[] = {"values", "run_values", "run_lengths", "run_count"};
    REQUIRE(values);
    REQUIRE(run_values);
    REQUIRE(run_lengths);
    REQUIRE(run_count);
    const weft_type *type = values->info.type;
    if (type->kind != WEFT_TYPE_SCALAR || !scalar_is_int(type->scalar) || type->size_bytes < 4)
        return FAIL(WEFT_MISMATCH, "%s: expected integers of 32 or 64 bits, but found %s", name, type->name);
    WEFT_TRY(resolve_count(name, values->info.size, &count));
    if (count > INT32_MAX)
        return FAIL(WEFT_MISMATCH, "%s: %" PRId64 " values are too many for int32 lengths", name, count);
    const weft_array *arrays[] = {values, run_values, run_lengths, run_count};
    view v[COUNT_OF(arrays)];
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        WEFT_TRY(require_elements(name, roles[i], arrays[i], i < 2 ? type : weft_type_scalar(WEFT_INT32)));
        WEFT_TRY(line_of(name, roles[i], arrays[i], i < 3 ? count : 1, &v[i]));
        for (size_t j = 0; j < i; j++) WEFT_TRY(require_apart(name, "two of the arrays", &v[i], &v[j]));
    }
    ROUTINE(r, name, values->info.device, {values}, {run_values, run_lengths, run_count});
    return encode(&r, &(runs_arguments){v[0].data, v[1].data, v[2].data, (int *)v[3].data,
                                        v[0].strides_bytes[0], v[1].strides_bytes[0], v[2].strides_bytes[0],
                                        .count = (int)count, .value_bytes = (int)type->size_bytes});
}

// ---- For saved graphs

SAVED_AS_BYTES(runs_arguments, 88);
#define AT(member) offsetof(runs_arguments, member)
#define ARGUMENTS                                                                                            \
    STEP_ARGUMENTS(sizeof(runs_arguments), AT(values), AT(run_values), AT(run_lengths), AT(run_count),       \
                   AT(tail_counts), AT(last_tails), AT(flags))

const cpu_step_kind runs_cpu_steps[] = {{"runlength_encode 1", encode_on_cpu, ARGUMENTS}, {0}};
const gpu_step_kind runs_gpu_steps[] = {{"runs.cu", NULL, ARGUMENTS}, {0}};
