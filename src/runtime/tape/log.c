// Runs a launch that keeps a log, and finds the log its size.
//
// Where that depends on loops, the launch starts from a guess and counts the rows that it has needed. If they
// were too few, its outputs are put back and it runs again. That is not possible in a capture, or for a
// launch that may write where the tape cannot see. Those get a generous guess, and an error if it is wrong.
#include "runtime/arrays/copy.h"
#include "runtime/launches/launch.h"
#include "runtime/objects/object.h"
#include "runtime/tape/tape.h"

#include <inttypes.h>

int64_t log_thread_count(const weft_command *launch) {
    return grid_of(launch)->total * max_i64(launch->job.facts->block_dim, 1);
}

static weft_array *log_of(const weft_command *launch) {
    return launch->slots[launch->kernel->log_slot].values;
}

// One more than the threads, and an odd number of cache lines, so that a column is spread over the cache.
static int64_t column_count(const weft_command *launch) {
    enum { LINE_CELLS = 16 };
    int64_t count = log_thread_count(launch) + 1;
    return count <= LINE_CELLS ? count : ((count + LINE_CELLS - 1) / LINE_CELLS | 1) * LINE_CELLS;
}

static weft_status create_log(const weft_command *launch, int64_t row_count, weft_array **out) {
    const weft_kernel *kernel = launch->kernel;
    weft_array_desc desc = {.type = kernel->signature->slots.items[kernel->log_slot].type->element,
                            .device = launch->device,
                            .ndim = 2,
                            .shape = {max_i64(row_count, 1), column_count(launch)}};
    return array_create(&desc, CONTENTS_ANY, out);
}

// A log of 2 GiB takes the general variant, which may need more rows.
static weft_status give_log(weft_command *launch, int64_t row_count) {
    do {
        weft_array *log;
        row_count = max_i64(row_count, launch->job.facts->log_rows);
        WEFT_TRY(create_log(launch, row_count, &log));
        weft_array_release(log_of(launch));
        launch->slots[launch->kernel->log_slot].values = log;
        WEFT_TRY(launch_resolve(launch));
    } while (launch->job.facts->log_rows > row_count);
    return WEFT_OK;
}

// The cell in which the launch counts.
static weft_status view_count(const weft_command *launch, weft_array **out) {
    const view *whole = &log_of(launch)->view;
    view cell = {whole->data + (whole->shape[1] - 1) * whole->element_bytes,
                 sizeof(int32_t),
                 1,
                 {1},
                 {sizeof(int32_t)}};
    return array_in_buffer(log_of(launch)->buffer, weft_type_scalar(WEFT_INT32), &cell, out);
}

// So that the graph fails where the log was too short.
static weft_status queue_check(const weft_command *launch, weft_array *count) {
    int32_t row_count = (int32_t)log_of(launch)->info.shape[0];
    weft_arg args[] = {{.array = count}, weft_arg_value(weft_type_scalar(WEFT_INT32), &row_count)};
    weft_launch_desc desc = {.device = launch->device, .dim = {1}, .args = args, .arg_count = COUNT_OF(args)};
    WEFT_TRY(library_kernel(KERNEL_CHECK_LOG, &desc.kernel));
    weft_command *check;
    WEFT_TRY(weft_command_create(&desc, &check));
    weft_status status = launch_submit(check);
    weft_command_release(check);
    return status;
}

// Without `out_needed`, the launch is being captured.
static weft_status run_and_count(weft_command *launch, int64_t row_count, int32_t *out_needed) {
    weft_array *count;
    WEFT_TRY(give_log(launch, min_i64(row_count, MOST_LOG_ROWS - 1)));
    WEFT_TRY(view_count(launch, &count));
    weft_status status = array_fill_values(count, NULL);
    if (status == WEFT_OK) status = launch_submit(launch);
    if (status == WEFT_OK)
        status =
            out_needed ? weft_array_read(count, out_needed, sizeof *out_needed) : queue_check(launch, count);
    weft_array_release(count);
    if (status == WEFT_OK && out_needed) launch->kernel->log_rows = *out_needed;
    return status;
}

// ---- Guesses

static int64_t rows_in(const weft_command *launch, int64_t size_bytes) {
    return size_bytes / (int64_t)sizeof(float) / column_count(launch);
}

// The latest launch may have had far fewer threads.
static int64_t close_guess(const weft_command *launch) {
    enum { FIRST_BYTES = 1 << 20, MOST_BYTES = 1 << 30 };
    int64_t latest = launch->kernel->log_rows;
    return latest ? min_i64(latest + latest / 4, rows_in(launch, MOST_BYTES)) : rows_in(launch, FIRST_BYTES);
}

// A captured log keeps its size. Any other is trimmed after the launch, and can afford more.
static int64_t generous_guess(const weft_tape *tape, const weft_command *launch) {
    enum { LEAST_ROWS = 256, CAPTURED_BYTES = 1 << 20, TRIMMED_BYTES = 32 << 20, MARGIN = 2 };
    if (tape->options.log_length) return tape->options.log_length;
    int64_t least_bytes = is_captured(launch->device) ? CAPTURED_BYTES : TRIMMED_BYTES;
    return max_i64(max_i64(LEAST_ROWS, rows_in(launch, least_bytes)),
                   MARGIN * (int64_t)launch->kernel->log_rows);
}

// The variant has decided what is in the log, so a log that may be why it is the general one stays as it is.
static weft_status trim(weft_command *launch, int64_t needed) {
    enum { LEAST_SAVED_BYTES = 4 << 10, HARMLESS_BYTES = 1 << 30 };
    weft_array *old = log_of(launch), *trimmed, *used;
    int64_t kept = max_i64(needed, 1);
    if (old->info.shape[0] - kept < max_i64(kept / 2, rows_in(launch, LEAST_SAVED_BYTES) + 1) ||
        (launch->job.general && old->info.shape[0] > rows_in(launch, HARMLESS_BYTES)))
        return WEFT_OK;
    WEFT_TRY(create_log(launch, kept, &trimmed));
    view front = old->view;
    front.shape[0] = kept;
    weft_status status = array_view(old, &front, &used);
    if (status == WEFT_OK) status = array_copy_values(trimmed, used);
    weft_array_release(used);
    weft_array_release(status == WEFT_OK ? old : trimmed);
    WEFT_TRY(status);
    launch->slots[launch->kernel->log_slot].values = trimmed;
    return launch_resolve(launch);
}

// ---- Running again

typedef struct attempt {
    arena arena; // holds the copies
    weft_command *launch;
    int32_t needed;
} attempt;

static void release_array(void *array) { weft_array_release(array); }

static bool is_too_short(const attempt *a) { return a->needed > log_of(a->launch)->info.shape[0]; }

// Threads that take turns at a counter may need more on another run.
static void run_until_it_fits(void *context) {
    attempt *a = context;
    weft_command *launch = a->launch;
    weft_array **before = NEW_ARRAY(&a->arena, weft_array *, slot_count(launch));
    for (int slot = 0; slot < slot_count(launch); slot++) {
        if (!launch->slots[slot].values || !slot_facts(launch, slot)->first_write) continue;
        arena_check(&a->arena, array_snapshot(launch->slots[slot].values, &before[slot]));
        arena_defer(&a->arena, release_array, before[slot]);
    }
    arena_check(&a->arena, run_and_count(launch, close_guess(launch), &a->needed));
    while (is_too_short(a) && a->needed < MOST_LOG_ROWS) {
        for (int slot = 0; slot < slot_count(launch); slot++) {
            if (before[slot]) arena_check(&a->arena, array_restore(launch->slots[slot].values, before[slot]));
        }
        arena_check(&a->arena, run_and_count(launch, a->needed + (int64_t)a->needed / 4, &a->needed));
    }
}

weft_status log_run(weft_tape *tape, weft_command *launch) {
    const kernel_facts *facts = launch->job.facts;
    if (!facts->log_has_loops) WEFT_TRY(give_log(launch, 0));
    if (!launch->job.facts->log_has_loops) return launch_submit(launch);
    if (is_captured(launch->device)) return run_and_count(launch, generous_guess(tape, launch), NULL);
    attempt a = {.launch = launch};
    weft_status status = facts->writes_elsewhere || facts->has_snippets
                             ? run_and_count(launch, generous_guess(tape, launch), &a.needed)
                             : arena_catch(&a.arena, run_until_it_fits, &a);
    arena_free(&a.arena);
    WEFT_TRY(status);
    launch->log_shortfall = is_too_short(&a) ? a.needed : 0;
    return launch->log_shortfall ? WEFT_OK : trim(launch, a.needed);
}

weft_status log_check(const weft_command *launch) {
    if (!launch->log_shortfall) return WEFT_OK;
    if (launch->log_shortfall >= MOST_LOG_ROWS) {
        return FAIL(WEFT_GRADIENT_ERROR,
                    "a thread of kernel '%s' reads more than 2^30 values in place, which is too many for its "
                    "gradient",
                    launch->kernel->function.name);
    }
    return FAIL(WEFT_GRADIENT_ERROR,
                "a thread of kernel '%s' had to keep %" PRId32
                " values for its gradient, but had room for %" PRId64
                "; record the tape again, or give it a larger log_length",
                launch->kernel->function.name, launch->log_shortfall, log_of(launch)->info.shape[0]);
}
