// Jacobians by reverse mode and by central differences.
#include "gradcheck/gradcheck.h"

#include "runtime/hook.h"

#include <math.h>

// ---- Shared with the check

static weft_status check_arrays(weft_array *const *arrays, int count, const char *role) {
    REQUIRE(count == 0 || (arrays && count > 0));
    for (int i = 0; i < count; i++) {
        if (!arrays[i] || !weft_array_grad(arrays[i]))
            return FAIL(WEFT_MISMATCH, "expected an array with a gradient as %s %d", role, i);
    }
    return WEFT_OK;
}

weft_status check_mapping(const weft_mapping *mapping) {
    REQUIRE(mapping);
    REQUIRE(mapping->state_count == 0 || (mapping->state && mapping->state_count > 0));
    if (recording_tape()) return FAIL(WEFT_MISMATCH, "gradients cannot be checked while a tape is recording");
    WEFT_TRY(check_arrays(mapping->inputs, mapping->input_count, "input"));
    return check_arrays(mapping->outputs, mapping->output_count, "output");
}

weft_status run_mapping(const weft_mapping *mapping, weft_array **room) {
    if (!mapping->launch == !mapping->run)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected either `launch` or `run` in a mapping");
    for (int i = 0; i < mapping->output_count; i++) room[i] = mapping->outputs[i];
    WEFT_TRY(mapping->launch ? weft_launch(mapping->launch) : mapping->run(mapping->user, room));
    for (int i = 0; i < mapping->output_count; i++) {
        if (weft_array_float_count(room[i]) != weft_array_float_count(mapping->outputs[i]))
            return FAIL(WEFT_MISMATCH, "output %d has another size from one run to the next", i);
    }
    return WEFT_OK;
}

static void release_snapshot(void *snapshot) { weft_snapshot_release(snapshot); }

const weft_snapshot *take_snapshot(arena *a, weft_array *const *arrays, int count) {
    weft_snapshot *snapshot;
    arena_check(a, weft_snapshot_create(arrays, count, &snapshot));
    arena_defer(a, release_snapshot, snapshot);
    return snapshot;
}

weft_status restore_after(weft_status status, const weft_snapshot *snapshot) {
    char error[ERROR_TEXT_BYTES];
    memcpy(error, weft_last_error(), strlen(weft_last_error()) + 1);
    weft_status restored = weft_snapshot_restore(snapshot);
    return status == WEFT_OK ? restored : FAIL(status, "%s", error);
}

// ---- Both kinds

typedef struct job {
    arena arena;
    const weft_mapping *mapping;
    weft_check_options options;
    const weft_jacobian *first, *end;
    weft_tape *tape;
} job;

static weft_status run_job(job j, int count, void (*work)(void *)) {
    WEFT_TRY(check_mapping(j.mapping));
    REQUIRE(count == 0 || (j.first && count > 0));
    if (!count) return WEFT_OK;
    j.end = j.first + count;
    for (const weft_jacobian *each = j.first; each < j.end; each++) {
        REQUIRE(each->entries);
        if (each->input < 0 || each->input >= j.mapping->input_count || each->output < 0 ||
            each->output >= j.mapping->output_count)
            return FAIL(WEFT_OUT_OF_RANGE, "the mapping has no pair of input %d and output %d", each->input,
                        each->output);
    }
    weft_status status = arena_catch(&j.arena, work, &j);
    arena_free(&j.arena);
    return status;
}

// ---- Reverse mode

static void zero_gradients(job *j, weft_array *const *arrays, int count) {
    for (int i = 0; i < count; i++) arena_check(&j->arena, weft_array_fill(weft_array_grad(arrays[i]), NULL));
}

static void derive_rows(job *j, int output) {
    arena *a = &j->arena;
    const weft_mapping *m = j->mapping;
    int64_t row_count = weft_array_float_count(m->outputs[output]);
    double *seed = NEW_ARRAY(a, double, row_count);
    for (int64_t row = 0; row < limited(row_count, j->options.max_rows); row++) {
        arena_check(a, weft_tape_zero(j->tape));
        zero_gradients(j, m->inputs, m->input_count);
        zero_gradients(j, m->outputs, m->output_count);
        seed[row] = 1;
        arena_check(a, weft_array_write_floats(weft_array_grad(m->outputs[output]), seed, row_count));
        seed[row] = 0;
        arena_check(a, weft_tape_backward(j->tape, NULL));
        for (const weft_jacobian *each = j->first; each < j->end; each++) {
            weft_array *gradient = weft_array_grad(m->inputs[each->input]);
            int64_t column_count = weft_array_float_count(gradient);
            if (each->output == output)
                arena_check(
                    a, weft_array_read_floats(gradient, each->entries + row * column_count, column_count));
        }
    }
}

static void derive(void *context) {
    job *j = context;
    for (int output = 0; output < j->mapping->output_count; output++) {
        bool is_wanted = false;
        for (const weft_jacobian *each = j->first; each < j->end; each++) is_wanted |= each->output == output;
        if (is_wanted) derive_rows(j, output);
    }
}

weft_status weft_tape_jacobians(weft_tape *tape, const weft_mapping *mapping,
                                const weft_check_options *options, const weft_jacobian *jacobians,
                                int count) {
    REQUIRE(tape);
    return run_job(
        (job){.mapping = mapping, .options = options_or_defaults(options), .first = jacobians, .tape = tape},
        count, derive);
}

// ---- Differences

// One float of one input, and the runs on its two sides.
typedef struct probe {
    int input;
    int64_t column, column_count;
    double *values; // of the input
    double places[2];
    weft_array **outputs;
    double **sides[2]; // the floats of each output
} probe;

// Moves the float by `step`, or further if its type would lose that.
static weft_status perturb(weft_array *input, probe *p, double step, double *out_place) {
    WEFT_TRY(weft_array_read_floats(input, p->values, p->column_count));
    double start = p->values[p->column];
    do {
        p->values[p->column] = start + step;
        WEFT_TRY(weft_array_write_floats(input, p->values, p->column_count));
        WEFT_TRY(weft_array_read_floats(input, p->values, p->column_count));
        step *= 2;
    } while (p->values[p->column] == start && isfinite(start));
    *out_place = p->values[p->column];
    return WEFT_OK;
}

static weft_status run_side(const job *j, probe *p, int side) {
    WEFT_TRY(
        perturb(j->mapping->inputs[p->input], p, side ? -j->options.eps : j->options.eps, &p->places[side]));
    WEFT_TRY(run_mapping(j->mapping, p->outputs));
    for (const weft_jacobian *each = j->first; each < j->end; each++) {
        weft_array *output = p->outputs[each->output];
        if (each->input == p->input)
            WEFT_TRY(
                weft_array_read_floats(output, p->sides[side][each->output], weft_array_float_count(output)));
    }
    return WEFT_OK;
}

static void store_column(const job *j, const probe *p) {
    for (const weft_jacobian *each = j->first; each < j->end; each++) {
        if (each->input != p->input) continue;
        const double *above = p->sides[0][each->output], *below = p->sides[1][each->output];
        for (int64_t row = 0, row_count = weft_array_float_count(j->mapping->outputs[each->output]);
             row < row_count; row++)
            each->entries[row * p->column_count + p->column] =
                (above[row] - below[row]) / (p->places[0] - p->places[1]);
    }
}

static void measure_columns(job *j, probe p, const weft_snapshot *state) {
    arena *a = &j->arena;
    weft_array *input = j->mapping->inputs[p.input];
    if (weft_array_describe(input)->read_only)
        arena_throw(a, FAIL(WEFT_MISMATCH, "finite differences have to change input %d, which is read-only",
                            p.input));
    const weft_snapshot *unchanged = take_snapshot(a, &input, 1);
    p.column_count = weft_array_float_count(input);
    p.values = NEW_ARRAY(a, double, p.column_count);
    for (p.column = 0; p.column < limited(p.column_count, j->options.max_columns); p.column++) {
        for (int side = 0; side < 2; side++)
            arena_check(a, restore_after(restore_after(run_side(j, &p, side), unchanged), state));
        store_column(j, &p);
    }
}

static void measure(void *context) {
    job *j = context;
    arena *a = &j->arena;
    const weft_mapping *m = j->mapping;
    probe p = {.outputs = NEW_ARRAY(a, weft_array *, m->output_count)};
    for (int side = 0; side < 2; side++) {
        p.sides[side] = NEW_ARRAY(a, double *, m->output_count);
        for (int i = 0; i < m->output_count; i++)
            p.sides[side][i] = NEW_ARRAY(a, double, weft_array_float_count(m->outputs[i]));
    }
    const weft_snapshot *state = take_snapshot(a, m->state, m->state_count);
    for (p.input = 0; p.input < m->input_count; p.input++) {
        bool is_wanted = false;
        for (const weft_jacobian *each = j->first; each < j->end; each++) is_wanted |= each->input == p.input;
        if (is_wanted) measure_columns(j, p, state);
    }
}

weft_status weft_difference_jacobians(const weft_mapping *mapping, const weft_check_options *options,
                                      const weft_jacobian *jacobians, int count) {
    job j = {.mapping = mapping, .options = options_or_defaults(options), .first = jacobians};
    if (!(j.options.eps > 0 && isfinite(j.options.eps)))
        return FAIL(WEFT_INVALID_ARGUMENT, "expected a positive, finite eps, but found %g", j.options.eps);
    return run_job(j, count, measure);
}
