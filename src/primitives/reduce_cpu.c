// Sums and their adjoints on the CPU. The loops go along the terms of one sum, or across neighbouring sums,
// whichever follows memory.
#include "base/pool.h"
#include "primitives/reduce.h"

enum { VECTOR_BYTES = 16, FOLDED_WIDTH = 16 };

typedef struct cursor {
    char *data[REDUCE_OPERANDS];
} cursor;

#define LOOP static inline __attribute__((always_inline))

LOOP cursor stepped(cursor c, const reduce_axis *axis, int64_t steps) {
#pragma GCC unroll 3
    for (int o = 0; o < REDUCE_OPERANDS; o++)
        c.data[o] = (char *)((uintptr_t)c.data[o] + (uintptr_t)(steps * axis->strides_bytes[o]));
    return c;
}

LOOP cursor moved(cursor c, const reduce_axes *all, int64_t index) {
    for (int d = 0; d < all->count - 1 && index; d++) {
        c = stepped(c, &all->axes[d], index % all->axes[d].extent);
        index /= all->axes[d].extent;
    }
    return stepped(c, &all->axes[all->count - 1], index);
}

// ---- Loops, each built for both scalars, with and without factors

typedef struct flavour {
    int64_t bytes;
    bool has_factors;
} flavour;

#define WITH(bytes, a, loop, ...)                                                                            \
    ((a)->data[REDUCE_FACTORS] ? loop((flavour){bytes, true}, a, __VA_ARGS__)                                \
                               : loop((flavour){bytes, false}, a, __VA_ARGS__))
#define FOR_FLAVOUR(a, ...) ((a)->scalar_bytes == 4 ? WITH(4, a, __VA_ARGS__) : WITH(8, a, __VA_ARGS__))

typedef float any_float __attribute__((aligned(1), may_alias));
typedef double any_double __attribute__((aligned(1), may_alias));
typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef doubles any_doubles __attribute__((aligned(1), may_alias));

LOOP double load(flavour f, const char *at) {
    return f.bytes == 4 ? *(const any_float *)at : *(const any_double *)at;
}

LOOP void store(flavour f, char *at, double value) {
    if (f.bytes == 4)
        *(any_float *)at = (float)value;
    else
        *(any_double *)at = value;
}

LOOP double term_at(flavour f, cursor c) {
    return load(f, c.data[REDUCE_TERMS]) * (f.has_factors ? load(f, c.data[REDUCE_FACTORS]) : 1);
}

// A vector of either scalar travels as `doubles`.
LOOP doubles plus(flavour f, doubles a, doubles b) {
    if (f.bytes == 8) return a + b;
    return (doubles)((floats)a + (floats)b);
}

LOOP doubles times(flavour f, doubles a, doubles b) {
    if (f.bytes == 8) return a * b;
    return (doubles)((floats)a * (floats)b);
}

LOOP doubles terms_at(flavour f, cursor c) {
    doubles terms = *(const any_doubles *)c.data[REDUCE_TERMS];
    return f.has_factors ? times(f, terms, *(const any_doubles *)c.data[REDUCE_FACTORS]) : terms;
}

LOOP void add_lanes(flavour f, double *totals, doubles lanes) {
    floats narrow = (floats)lanes;
    *(any_doubles *)totals += f.bytes == 4 ? (doubles){narrow[0], narrow[1]} : lanes;
    if (f.bytes == 4) *(any_doubles *)(totals + 2) += (doubles){narrow[2], narrow[3]};
}

LOOP void add_batch(flavour f, double *totals, cursor c, const reduce_axis *axis) {
    doubles sums[2] = {terms_at(f, c), terms_at(f, stepped(c, axis, 1))};
#pragma GCC unroll 8
    for (int k = 2; k < REDUCE_BATCH; k++)
        sums[k % 2] = plus(f, sums[k % 2], terms_at(f, stepped(c, axis, k)));
    add_lanes(f, totals, plus(f, sums[0], sums[1]));
}

// Whether each step along the axis passes `count` scalars.
LOOP bool steps_over(flavour f, const reduce_axis *axis, int64_t count) {
    return axis->strides_bytes[REDUCE_TERMS] == count * f.bytes &&
           (!f.has_factors || axis->strides_bytes[REDUCE_FACTORS] == count * f.bytes);
}

LOOP double add_along(flavour f, cursor c, reduce_axis along, int64_t count) {
    const reduce_axis vectors = {0, {VECTOR_BYTES, VECTOR_BYTES}};
    int64_t lanes = VECTOR_BYTES / f.bytes, i = 0;
    double totals[4] = {0}, rest = 0;
    if (steps_over(f, &along, 1)) {
        for (; i + lanes * REDUCE_BATCH <= count; i += lanes * REDUCE_BATCH)
            add_batch(f, totals, stepped(c, &along, i), &vectors);
    }
    for (; i + 2 <= count; i += 2)
        rest += term_at(f, stepped(c, &along, i)) + term_at(f, stepped(c, &along, i + 1));
    if (i < count) rest += term_at(f, stepped(c, &along, i));
    return (totals[0] + totals[1]) + (totals[2] + totals[3]) + rest;
}

LOOP void add_across(flavour f, double *totals, cursor c, reduce_axis across, int64_t width,
                     reduce_axis along, int64_t count) {
    int64_t lanes = VECTOR_BYTES / f.bytes,
            in_vectors = steps_over(f, &across, 1) ? width / lanes * lanes : 0;
    for (; count > 0; count -= REDUCE_BATCH, c = stepped(c, &along, REDUCE_BATCH)) {
        int64_t rows = min_i64(count, REDUCE_BATCH), j = 0;
        for (; rows == REDUCE_BATCH && j < in_vectors; j += lanes)
            add_batch(f, totals + j, stepped(c, &across, j), &along);
        for (; j < width; j++) {
            double sum = 0;
            for (int64_t k = 0; k < rows; k++) sum += term_at(f, stepped(stepped(c, &across, j), &along, k));
            totals[j] += sum;
        }
    }
}

// Several narrow rows with no gaps, such as vectors of 3, are taken as one that fills the lanes.
LOOP void add_rows(flavour f, const reduce_arguments *a, double *totals, cursor c, int64_t width,
                   int64_t count) {
    const reduce_axis *across = a->kept.axes, *along = a->summed.axes;
    int64_t fold = width < FOLDED_WIDTH ? 4 * ((FOLDED_WIDTH / 4 + width - 1) / width) : 1, done = 0;
    if (fold > 1 && count >= fold * REDUCE_BATCH && steps_over(f, across, 1) && steps_over(f, along, width)) {
        double folded[4 * FOLDED_WIDTH] = {0};
        reduce_axis rows = {0, {fold * width * f.bytes, fold * width * f.bytes}};
        add_across(f, folded, c, *across, fold * width, rows, count / fold);
        for (int64_t j = 0; j < fold * width; j++) totals[j % width] += folded[j];
        done = count / fold * fold;
    }
    add_across(f, totals, stepped(c, along, done), *across, width, *along, count - done);
}

LOOP void spread_along(flavour f, cursor c, reduce_axis along, int64_t count) {
    int64_t lanes = VECTOR_BYTES / f.bytes, seed_stride = along.strides_bytes[REDUCE_SUMS], i = 0;
    if (steps_over(f, &along, 1) && (seed_stride == 0 || seed_stride == f.bytes)) {
        double seed = load(f, c.data[REDUCE_SUMS]);
        doubles same = f.bytes == 4 ? (doubles)((floats){1, 1, 1, 1} * (float)seed) : (doubles){seed, seed};
        for (; i + lanes <= count; i += lanes) {
            cursor at = stepped(c, &along, i);
            doubles change = same;
            if (seed_stride) change = *(const any_doubles *)at.data[REDUCE_SUMS];
            if (f.has_factors) change = times(f, change, *(const any_doubles *)at.data[REDUCE_FACTORS]);
            *(any_doubles *)at.data[REDUCE_TERMS] = plus(f, *(any_doubles *)at.data[REDUCE_TERMS], change);
        }
    }
    for (; i < count; i++) {
        cursor at = stepped(c, &along, i);
        double change =
            load(f, at.data[REDUCE_SUMS]) * (f.has_factors ? load(f, at.data[REDUCE_FACTORS]) : 1);
        store(f, at.data[REDUCE_TERMS], load(f, at.data[REDUCE_TERMS]) + change);
    }
}

// ---- Units

typedef struct unit {
    int64_t slice, sum, width; // its sums are `width` from `sum` on
    int64_t next, end;         // of their terms
    cursor origin;
} unit;

LOOP unit unit_at(const reduce_arguments *a, int64_t number) {
    unit u = {.sum = number, .width = 1};
    if (a->slice_count > 1) u = (unit){number % a->slice_count, number / a->slice_count, 1};
    if (a->width > 1) {
        int64_t row = a->kept.axes[0].extent, row_tiles = (row - 1) / a->width + 1,
                first = u.sum % row_tiles * a->width;
        u.sum = u.sum / row_tiles * row + first;
        u.width = min_i64(a->width, row - first);
    }
    u.next = u.slice * a->slice_length;
    u.end = min_i64(u.next + a->slice_length, a->summed.size);
    u.origin = moved((cursor){{a->data[0], a->data[1], a->data[2]}}, &a->kept, u.sum);
    return u;
}

// Takes the unit's next terms that lie along one axis, and returns their number.
LOOP int64_t take_run(const reduce_arguments *a, unit *u, cursor *out) {
    int64_t count = u->end - u->next, extent = a->summed.axes[0].extent;
    if (count && a->summed.count > 1) count = min_i64(count, extent - u->next % extent);
    if (count) *out = moved(u->origin, &a->summed, u->next);
    u->next += count;
    return count;
}

LOOP void add_loop(flavour f, const reduce_arguments *a, int64_t begin, int64_t end) {
    double totals[REDUCE_CPU_WIDTH];
    for (int64_t number = begin; number < end; number++) {
        unit u = unit_at(a, number);
        cursor c;
        totals[0] = 0;
        if (u.width > 1) memset(totals, 0, (size_t)u.width * sizeof *totals);
        for (int64_t count; (count = take_run(a, &u, &c));) {
            if (u.width > 1)
                add_rows(f, a, totals, c, u.width, count);
            else
                totals[0] += add_along(f, c, a->summed.axes[0], count);
        }
        if (a->partials)
            memcpy(a->partials + u.slice * a->kept.size + u.sum, totals, (size_t)u.width * sizeof *totals);
        for (int64_t j = 0; j < u.width && !a->partials; j++)
            store(f, stepped(u.origin, a->kept.axes, j).data[REDUCE_SUMS], totals[j]);
    }
}

LOOP void spread_loop(flavour f, const reduce_arguments *a, int64_t begin, int64_t end) {
    for (int64_t number = begin; number < end; number++) {
        unit u = unit_at(a, number);
        cursor c;
        for (int64_t count; (count = take_run(a, &u, &c));) {
            bool is_wide = u.width >= FOLDED_WIDTH;
            for (int64_t i = 0; i < (is_wide ? count : u.width); i++) {
                spread_along(f, stepped(c, is_wide ? a->summed.axes : a->kept.axes, i),
                             is_wide ? a->kept.axes[0] : a->summed.axes[0], is_wide ? u.width : count);
            }
        }
    }
}

static void add_units(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const reduce_arguments a = *(const reduce_arguments *)context;
    FOR_FLAVOUR(&a, add_loop, begin, end);
}

static void spread_units(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const reduce_arguments a = *(const reduce_arguments *)context;
    FOR_FLAVOUR(&a, spread_loop, begin, end);
}

static void run_units(pool_task *task, const reduce_arguments *a) {
    int64_t threads = a->terms_collide
                          ? 1
                          : min_i64(pool_size(), a->kept.size * a->summed.size / REDUCE_CPU_UNIT_TERMS / 2);
    int64_t unit_terms = a->width * max_i64(1, min_i64(a->slice_length, a->summed.size));
    pool_run(task, (void *)a, a->tile_count * a->slice_count, max_i64(1, REDUCE_CPU_UNIT_TERMS / unit_terms),
             (int)threads);
}

weft_status reduce_on_cpu(const void *arguments) {
    const reduce_arguments *a = arguments;
    run_units(add_units, a);
    if (!a->partials) return WEFT_OK;
    for (int64_t slice = 1; slice < a->slice_count; slice++) {
        for (int64_t k = 0; k < a->kept.size; k++) a->partials[k] += a->partials[slice * a->kept.size + k];
    }
    cursor origin = {{[REDUCE_SUMS] = a->data[REDUCE_SUMS]}};
    for (int64_t k = 0; k < a->kept.size; k++)
        store((flavour){a->scalar_bytes}, moved(origin, &a->kept, k).data[REDUCE_SUMS], a->partials[k]);
    return WEFT_OK;
}

weft_status spread_on_cpu(const void *arguments) {
    run_units(spread_units, arguments);
    return WEFT_OK;
}
