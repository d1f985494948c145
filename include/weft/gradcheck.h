// Jacobians by reverse mode and by central differences, and the check that compares them. None of this can
// run while the thread records on a tape.
#ifndef WEFT_GRADCHECK_H
#define WEFT_GRADCHECK_H

#include "weft/tape.h"

// What is differentiated: work that computes some arrays from others.
typedef struct weft_mapping {
    // One of these two does the work. `run` is called many times. It gets a copy of `outputs`, and may
    // replace its entries by new arrays of the same size, which it keeps until its next call.
    const weft_launch_desc *launch;
    weft_status (*run)(void *user, weft_array **outputs);
    void *user;
    // Each has a gradient. An array may be among both.
    weft_array *const *inputs, *const *outputs;
    int input_count, output_count;
    // Arrays that are put back after each run.
    weft_array *const *state;
    int state_count;
} weft_mapping;

typedef struct weft_check_options {
    double eps;                    // the step; it doubles until the input's type can represent the change
    double atol, rtol;             // an entry may be off by atol + rtol * |the difference|
    int64_t max_rows, max_columns; // only so many of the first floats of each output and input; 0 for all
} weft_check_options;

static inline weft_check_options weft_check_defaults(void) {
    weft_check_options defaults = {1e-4, 1e-3, 1e-2, 0, 0};
    return defaults;
}

// Compares the two Jacobians of each output by each input, and fails with WEFT_GRADIENT_ERROR and the worst
// entries if they differ. `options` may be NULL. Without `inputs` and `outputs`, a launch is checked as a map
// from its arrays with gradients to themselves. The inputs, the outputs, the state, the launch's arrays and
// their gradients are afterwards as they were.
WEFT_CHECKED weft_status weft_gradcheck(const weft_mapping *mapping, const weft_check_options *options);

// ---- Its steps

// It has a row for each float of the output, and a column for each of the input. Entries past the limits of
// the options are not written.
typedef struct weft_jacobian {
    int input, output; // positions in the mapping
    double *entries;   // the caller's, row by row
} weft_jacobian;

// One backward pass for each row, through a tape that has recorded the work. It overwrites the gradients of
// the tape's arrays.
WEFT_CHECKED weft_status weft_tape_jacobians(weft_tape *tape, const weft_mapping *mapping,
                                             const weft_check_options *options,
                                             const weft_jacobian *jacobians, int count);
// Two runs for each column. After each, it puts back the `state` and the input that it has changed.
WEFT_CHECKED weft_status weft_difference_jacobians(const weft_mapping *mapping,
                                                   const weft_check_options *options,
                                                   const weft_jacobian *jacobians, int count);

typedef struct weft_comparison {
    int64_t wrong_count; // of entries that are off, or not finite
    char summary[256];   // "2 of 9 entries differ; the worst, at row 1 and column 1, is ..."
} weft_comparison;

WEFT_CHECKED weft_status weft_jacobians_compare(const double *derived, const double *measured,
                                                int64_t row_count, int64_t column_count,
                                                const weft_check_options *options, weft_comparison *out);

// ---- Arrays as lists of floats, in the order of their elements and fields

WEFT_API int64_t weft_array_float_count(const weft_array *array);
// `count` is that number. Writing rounds, and leaves the other fields of structs as they are.
WEFT_CHECKED weft_status weft_array_read_floats(weft_array *array, double *floats, int64_t count);
WEFT_CHECKED weft_status weft_array_write_floats(weft_array *array, const double *floats, int64_t count);

// ---- Snapshots: the contents of arrays, kept on the host

typedef struct weft_snapshot weft_snapshot;

// It passes over arrays that are NULL or read-only, and keeps the others alive.
WEFT_CHECKED weft_status weft_snapshot_create(weft_array *const *arrays, int count, weft_snapshot **out);
// It writes only those that have changed.
WEFT_CHECKED weft_status weft_snapshot_restore(const weft_snapshot *snapshot);
WEFT_API void weft_snapshot_release(weft_snapshot *snapshot);

#endif
