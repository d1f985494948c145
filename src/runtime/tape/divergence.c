// Checks that the replay of an interval of a checkpointed loop has done what its first run did.
//
// The host compares the launches. It also compares the state, unless the replay is being captured: then
// kernels do, and the launch of the graph reports what they have found.
#include "runtime/tape/divergence.h"
#include "runtime/launches/launch.h"
#include "runtime/tape/tape.h"

#include <inttypes.h>
#include <math.h>

static weft_status report(divergence d) {
    weft_fail(WEFT_GRADIENT_ERROR,
              "the replay of steps %" PRId64 " to %" PRId64
              " of a checkpointed loop diverges; a step must depend only on its index and on arrays",
              d.first, d.end - 1);
    if (d.state_index < 0)
        error_annotate("it launched other kernels, or with other values");
    else
        error_annotate("it left other values in state array %" PRId64, d.state_index);
    return WEFT_GRADIENT_ERROR;
}

// ---- Launches

// Addresses are left out, since a replay makes its temporaries anew.
void digest_launch(digest *d, const weft_command *launch) {
    const weft_function *f = &launch->kernel->function;
    if (launch->skip_tape) return;
    digest_text(d, f->name);
    digest_bytes(d, launch->dim, (size_t)launch->ndim * sizeof *launch->dim);
    for (int i = 0; i < f->parameter_count; i++) {
        const weft_type *type = f->parameters[i].type;
        if (type_is_numeric(type))
            digest_bytes(d, launch->job.arguments + launch->kernel->signature->value_offsets[i],
                         type->size_bytes);
    }
}

// ---- The state, on the host

// Sums of floats follow no fixed order, so a replay may be a little off. Anything else must be the same.
static bool is_close(const weft_type *type, const char *ours, const char *theirs, int64_t count,
                     double tolerance) {
    const type_leaf *leaves = type_leaves(type);
    double largest = 0, worst = 0;
    for (int64_t i = 0; i < count; i++, ours += type->size_bytes, theirs += type->size_bytes) {
        for (int k = 0; k < type_leaf_count(type); k++) {
            weft_scalar scalar = leaves[k].stored;
            uint64_t x = scalar_read(scalar, ours + leaves[k].offset_bytes),
                     y = scalar_read(scalar, theirs + leaves[k].offset_bytes);
            if (!scalar_is_float(scalar) && x != y) return false;
            if (!scalar_is_float(scalar)) continue;
            double expected = scalar_to_real(scalar, y),
                   gap = x == y ? 0 : fabs(scalar_to_real(scalar, x) - expected);
            if (isnan(gap)) return false;
            if (isfinite(expected)) largest = fmax(largest, fabs(expected));
            worst = fmax(worst, gap);
        }
    }
    return worst <= tolerance * largest;
}

static weft_status compare_state(weft_array *state, weft_array *checkpoint, double tolerance, bool *out) {
    size_t size_bytes = (size_t)state->info.size * state->info.type->size_bytes;
    char *both = malloc(2 * size_bytes + 1);
    if (!both) return OUT_OF_MEMORY();
    weft_status status = weft_array_read(state, both, size_bytes);
    if (status == WEFT_OK) status = weft_array_read(checkpoint, both + size_bytes, size_bytes);
    *out = status == WEFT_OK &&
           (memcmp(both, both + size_bytes, size_bytes) == 0 ||
            is_close(state->info.type, both, both + size_bytes, state->info.size, tolerance));
    free(both);
    return status;
}

// ---- The state, in a capture

enum { GPU_THREADS = 1 << 15 };

// `scalars` is a view of dense arrays, with an offset in place of an address.
static weft_status measure(weft_array *const dense[2], weft_scalar scalar, view scalars, weft_array *sizes) {
    weft_device *device = sizes->info.device;
    int32_t threads = device_is_gpu(device) ? (int32_t)min_i64(scalars.shape[0], GPU_THREADS) : 1;
    weft_arg args[4] = {
        [2] = weft_arg_value(weft_type_scalar(WEFT_INT32), &threads), [3] = weft_arg_array(sizes)};
    weft_status status = WEFT_OK;
    for (int i = 0; i < 2 && status == WEFT_OK; i++) {
        view v = scalars;
        v.data = dense[i]->view.data + (uintptr_t)scalars.data;
        status = array_in_buffer(dense[i]->buffer, weft_type_scalar(scalar), &v, &args[i].array);
    }
    bool is_float = scalar_is_float(scalar);
    if (status == WEFT_OK)
        status =
            library_run(is_float ? KERNEL_MEASURE_FLOATS : KERNEL_MEASURE_INTEGERS,
                        (weft_launch_desc){.device = device, .dim = {threads}, .args = args, .arg_count = 4});
    for (int i = 0; i < 2; i++) weft_array_release(args[i].array);
    return status;
}

// The scalars of a struct are measured field by field, and those of any other type all at once.
static weft_status measure_leaves(weft_array *const dense[2], weft_array *sizes) {
    const weft_type *type = dense[0]->info.type;
    bool is_uniform = type_is_numeric(type);
    for (int k = 0; k < (is_uniform ? 1 : type_leaf_count(type)); k++) {
        const type_leaf *leaf = &type_leaves(type)[k];
        int64_t scalar_bytes = (int64_t)weft_type_scalar(leaf->stored)->size_bytes;
        view scalars = {.data = (char *)(uintptr_t)leaf->offset_bytes,
                        .element_bytes = scalar_bytes,
                        .ndim = 1,
                        .shape = {dense[0]->info.size * (is_uniform ? type_leaf_count(type) : 1)},
                        .strides_bytes = {is_uniform ? scalar_bytes : (int64_t)type->size_bytes}};
        WEFT_TRY(measure(dense, leaf->stored, scalars, sizes));
    }
    return WEFT_OK;
}

weft_status report_divergence(weft_array *record) {
    divergence d;
    WEFT_TRY(weft_array_read(record, &d, sizeof d));
    return d.end ? report(d) : WEFT_OK;
}

static weft_status judge(weft_array *sizes, double tolerance, divergence d, weft_array *record) {
    const weft_type *integer = weft_type_scalar(WEFT_INT64);
    weft_arg args[] = {weft_arg_array(sizes),
                       weft_arg_value(weft_type_scalar(WEFT_FLOAT64), &tolerance),
                       weft_arg_value(integer, &d.first),
                       weft_arg_value(integer, &d.end),
                       weft_arg_value(integer, &d.state_index),
                       weft_arg_array(record)};
    return library_run(KERNEL_JUDGE_REPLAY, (weft_launch_desc){.device = sizes->info.device,
                                                               .dim = {1},
                                                               .args = args,
                                                               .arg_count = COUNT_OF(args)});
}

// All comparisons of a loop on one device share a record, since each record is read after each launch.
static weft_status find_record(weft_device *device, pointer_map *records, weft_array **out) {
    if ((*out = pointer_map_get(records, (uintptr_t)device))) return WEFT_OK;
    capture_scope scope;
    WEFT_TRY(queue_find_scope(device, &scope));
    weft_array_desc desc = {.type = weft_type_scalar(WEFT_INT64),
                            .device = device,
                            .shape = {sizeof(divergence) / sizeof(int64_t)}};
    WEFT_TRY(array_create(&desc, CONTENTS_UNTOUCHED, out));
    weft_status status = graph_add_reader(&scope, report_divergence, *out);
    if (status == WEFT_OK) status = pointer_map_set(records, (uintptr_t)device, *out);
    if (status != WEFT_OK) weft_array_release(*out);
    return status;
}

static weft_status capture_comparison(const replayed_steps *steps, divergence d) {
    weft_array *state = steps->state[d.state_index], *record, *copy = NULL, *sizes = NULL;
    if (!state->info.size) return WEFT_OK;
    WEFT_TRY(find_record(state->info.device, steps->records, &record));
    if (!state->info.is_contiguous) WEFT_TRY(array_snapshot(state, &copy));
    weft_array *dense[2] = {copy ? copy : state, steps->expected_state[d.state_index]};
    weft_array_desc desc = {
        .type = weft_type_scalar(WEFT_FLOAT64), .device = state->info.device, .shape = {2}};
    weft_status status = weft_array_create(&desc, &sizes);
    if (status == WEFT_OK) status = measure_leaves(dense, sizes);
    if (status == WEFT_OK) status = judge(sizes, steps->tolerance, d, record);
    weft_array_release(sizes);
    weft_array_release(copy);
    return status;
}

// ---- Both

weft_status check_replay(const replayed_steps *steps) {
    divergence d = {.first = steps->first, .end = steps->end, .state_index = -1};
    if (memcmp(steps->launches, steps->expected_launches, sizeof(digest)) != 0) return report(d);
    while (++d.state_index < steps->state_count) {
        weft_array *state = steps->state[d.state_index];
        bool is_same = true;
        if (is_captured(state->info.device))
            WEFT_TRY(capture_comparison(steps, d));
        else
            WEFT_TRY(compare_state(state, steps->expected_state[d.state_index], steps->tolerance, &is_same));
        if (!is_same) return report(d);
    }
    return WEFT_OK;
}
