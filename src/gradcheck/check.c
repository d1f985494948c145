// Compares reverse mode with finite differences.
#include "gradcheck/gradcheck.h"

#include "runtime/launches/args.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

// printf shows the sign of a NaN.
static double for_printing(double number) { return isnan(number) ? NAN : number; }

weft_status weft_jacobians_compare(const double *derived, const double *measured, int64_t row_count,
                                   int64_t column_count, const weft_check_options *options,
                                   weft_comparison *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(derived && measured && out && row_count > 0 && column_count > 0);
    weft_check_options o = options_or_defaults(options);
    int64_t rows = limited(row_count, o.max_rows), columns = limited(column_count, o.max_columns),
            wrong_count = 0, worst = 0;
    double worst_score = -1; // the excess once an entry is wrong, and before that the gap
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t at = row * column_count; at < row * column_count + columns; at++) {
            double gap = fabs(derived[at] - measured[at]),
                   excess = isfinite(gap) ? gap - (o.atol + o.rtol * fabs(measured[at])) : INFINITY;
            bool is_wrong = !(excess <= 0);
            if (is_wrong && !wrong_count++) worst_score = -1;
            double score = wrong_count ? excess : gap;
            if (score > worst_score && (is_wrong || !wrong_count)) worst = at, worst_score = score;
        }
    }
    char verdict[96];
    if (wrong_count)
        snprintf(verdict, sizeof verdict, "%" PRId64 " of %" PRId64 " entries differ", wrong_count,
                 rows * columns);
    else
        snprintf(verdict, sizeof verdict, "all %" PRId64 " entries agree", rows * columns);
    out->wrong_count = wrong_count;
    snprintf(out->summary, sizeof out->summary,
             "%s; the worst, at row %" PRId64 " and column %" PRId64
             ", is %.6g by reverse mode and %.6g by differences",
             verdict, worst / column_count, worst % column_count, for_printing(derived[worst]),
             for_printing(measured[worst]));
    return WEFT_OK;
}

typedef LIST(weft_array *) array_list;

typedef struct check {
    arena arena;
    weft_mapping mapping;
    const weft_check_options *options;
    array_list launched; // the arrays of the launch, and their parameters
    LIST(const char *) names;
    LIST(weft_jacobian) derived, measured;
} check;

// ---- The arrays

static void release_array(void *array) { weft_array_release(array); }

static void add_with_gradient(arena *a, array_list *all, weft_array *array) {
    PUSH(a, *all, array);
    PUSH(a, *all, weft_array_grad(array));
}

// With the arrays that their struct elements point to.
static void add_arrays(arena *a, array_list *all, weft_array *const *arrays, int count) {
    for (int i = 0; i < count; i++) {
        if (!arrays[i]) continue;
        add_with_gradient(a, all, arrays[i]);
        weft_array **held;
        arena_check(a, weft_array_list_held(arrays[i], &held));
        arena_defer(a, free, (void *)held);
        for (; *held; held++) {
            arena_defer(a, release_array, *held);
            add_with_gradient(a, all, *held);
        }
    }
}

static void note_launched(check *c, weft_array *array, const char *name) {
    if (!array) return;
    PUSH(&c->arena, c->launched, array);
    PUSH(&c->arena, c->names, name);
}

static void find_launched(check *c) {
    const weft_launch_desc *launch = c->mapping.launch;
    for (int i = 0;
         launch && launch->args && i < launch->arg_count && weft_kernel_parameter(launch->kernel, i); i++) {
        const weft_arg *arg = &launch->args[i];
        const char *name = weft_kernel_parameter(launch->kernel, i)->name;
        note_launched(c, arg->array, name);
        for (int k = 0;
             arg->type && arg->arrays && arg_check_size(arg) == WEFT_OK && k < arg->type->array_count; k++)
            note_launched(c, arg->arrays[k], arena_format(&c->arena, "%s's array %d", name, k));
    }
}

static void complete_mapping(check *c) {
    arena *a = &c->arena;
    weft_mapping *m = &c->mapping;
    find_launched(c);
    if (!m->input_count && !m->output_count) {
        array_list varying = {0};
        FOR_EACH(array, c->launched) {
            if (weft_array_grad(*array)) PUSH(a, varying, *array);
        }
        m->inputs = m->outputs = varying.items;
        m->input_count = m->output_count = varying.count;
    }
    array_list all = {0};
    add_arrays(a, &all, c->launched.items, c->launched.count);
    add_arrays(a, &all, m->inputs, m->input_count);
    add_arrays(a, &all, m->outputs, m->output_count);
    add_arrays(a, &all, m->state, m->state_count);
    m->state = all.items;
    m->state_count = all.count;
}

static const char *name_of(check *c, const weft_array *array, const char *role, int position) {
    for (int i = 0; i < c->launched.count; i++) {
        if (c->launched.items[i] == array) return c->names.items[i];
    }
    return arena_format(&c->arena, "%s %d", role, position);
}

// ---- The check

static void make_room(check *c) {
    enum { MOST_ENTRIES = 1 << 28 };
    const weft_mapping *m = &c->mapping;
    for (int input = 0; input < m->input_count; input++) {
        for (int output = 0; output < m->output_count; output++) {
            int64_t rows = weft_array_float_count(m->outputs[output]),
                    columns = weft_array_float_count(m->inputs[input]);
            if (!rows || !columns) continue;
            if (rows > MOST_ENTRIES / columns)
                arena_throw(&c->arena, FAIL(WEFT_INVALID_ARGUMENT,
                                            "a Jacobian of %" PRId64 " by %" PRId64
                                            " has more than 2^28 entries; check smaller arrays",
                                            rows, columns));
            PUSH(&c->arena, c->derived,
                 ((weft_jacobian){input, output, NEW_ARRAY(&c->arena, double, rows *columns)}));
            PUSH(&c->arena, c->measured,
                 ((weft_jacobian){input, output, NEW_ARRAY(&c->arena, double, rows *columns)}));
        }
    }
    if (!c->derived.count)
        arena_throw(
            &c->arena,
            FAIL(WEFT_MISMATCH,
                 "there is nothing to check: no pair of an input and an output has floats and a gradient"));
}

static weft_status derive(check *c, weft_array **outputs) {
    weft_tape *tape;
    WEFT_TRY(weft_tape_create(&tape));
    weft_status status = weft_tape_begin(tape);
    if (status == WEFT_OK) {
        status = run_mapping(&c->mapping, outputs);
        weft_status ended = weft_tape_end(tape);
        if (status == WEFT_OK) status = ended;
    }
    weft_mapping recorded = c->mapping;
    recorded.outputs = outputs;
    if (status == WEFT_OK)
        status = weft_tape_jacobians(tape, &recorded, c->options, c->derived.items, c->derived.count);
    weft_tape_release(tape);
    return status;
}

static void compare(check *c) {
    text report = {&c->arena};
    for (int i = 0; i < c->derived.count; i++) {
        const weft_jacobian *j = &c->derived.items[i];
        const weft_array *input = c->mapping.inputs[j->input], *output = c->mapping.outputs[j->output];
        weft_comparison result;
        arena_check(&c->arena, weft_jacobians_compare(j->entries, c->measured.items[i].entries,
                                                      weft_array_float_count(output),
                                                      weft_array_float_count(input), c->options, &result));
        if (result.wrong_count)
            text_printf(&report, "\n  d %s / d %s: %s", name_of(c, output, "output", j->output),
                        name_of(c, input, "input", j->input), result.summary);
    }
    if (report.length)
        arena_throw(&c->arena, FAIL(WEFT_GRADIENT_ERROR, "the gradient does not match finite differences%s",
                                    report.chars));
}

static void run_check(void *context) {
    check *c = context;
    arena *a = &c->arena;
    complete_mapping(c);
    make_room(c);
    const weft_snapshot *start = take_snapshot(a, c->mapping.state, c->mapping.state_count);
    arena_check(a, restore_after(derive(c, NEW_ARRAY(a, weft_array *, c->mapping.output_count)), start));
    arena_check(a, weft_difference_jacobians(&c->mapping, c->options, c->measured.items, c->measured.count));
    compare(c);
}

weft_status weft_gradcheck(const weft_mapping *mapping, const weft_check_options *options) {
    WEFT_TRY(check_mapping(mapping));
    check c = {.mapping = *mapping, .options = options};
    weft_status status = arena_catch(&c.arena, run_check, &c);
    arena_free(&c.arena);
    return status;
}
