// The public solve: its checks, its defaults and its memory.
#include "linear/krylov.h"
#include "runtime/arrays/copy.h"

#include <inttypes.h>
#include <math.h>

_Static_assert((int)STATE_STALLED == (int)WEFT_SOLVE_STALLED, "the device's states are the public ones");

// ---- Checks

weft_status solve_check_list(const char *name, const char *label, const weft_array *array, weft_scalar scalar,
                             int64_t least) {
    if (!array || (array->info.type == weft_type_scalar(scalar) && array->info.is_contiguous &&
                   array->info.size >= least && (uintptr_t)array->info.data % scalar_bytes(scalar) == 0))
        return WEFT_OK;
    return FAIL(WEFT_MISMATCH,
                "%s: expected `%s` to be contiguous, with at least %" PRId64 " %s, but found shape %s of %s",
                name, label, least, scalar_name(scalar),
                describe_shape(array->info.ndim, array->info.shape).chars, array->info.type->name);
}

static int64_t count_systems(const weft_solve_desc *d) {
    return d->batch_offsets ? d->batch_offsets->info.size - 1 : 1;
}

// Where the host may not wait for the offsets, the passes clamp them.
static weft_status check_offsets(const char *name, const weft_solve_desc *d) {
    weft_device *device = d->batch_offsets->info.device;
    if (is_captured(device) || (device_has_streams(device) && d->loops_on_device)) return WEFT_OK;
    const int64_t count = d->batch_offsets->info.size, length = vector_length(d->x);
    int32_t *offsets = malloc((size_t)count * sizeof *offsets);
    weft_status status = offsets ? weft_array_read(d->batch_offsets, offsets, (size_t)count * sizeof *offsets)
                                 : OUT_OF_MEMORY();
    for (int64_t i = 0; status == WEFT_OK && i < count; i++) {
        if (offsets[i] < (i ? offsets[i - 1] : 0) || offsets[i] > length)
            status = FAIL(WEFT_INVALID_ARGUMENT,
                          "%s: expected `batch_offsets` to ascend within 0..%" PRId64 ", but offset %" PRId64
                          " is %d",
                          name, length, i, offsets[i]);
    }
    free(offsets);
    return status;
}

static weft_status check_settings(const char *name, const weft_solve_desc *d, bool waits) {
    if (!(d->tolerance >= 0 && d->absolute_tolerance >= 0))
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected tolerances of 0 or more, but found %g and %g", name,
                    d->tolerance, d->absolute_tolerance);
    if (d->max_iterations < 0 || d->restart < 0 || d->check_every < 0 || d->max_batch_length < 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: a number of iterations or unknowns is negative", name);
    if ((waits || d->monitor) && is_captured(d->x->info.device))
        return FAIL(WEFT_MISMATCH,
                    "%s: a capture has no result for the host or a monitor; use the output arrays", name);
    return WEFT_OK;
}

static weft_status check(const char *name, const weft_solve_desc *d, bool waits) {
    WEFT_TRY(vector_check(name, "x", d->x, NULL));
    WEFT_TRY(vector_check(name, "b", d->b, d->x));
    if (vector_length(d->b) != vector_length(d->x))
        return FAIL(WEFT_MISMATCH, "%s: `b` has %" PRId64 " floats, but `x` has %" PRId64, name,
                    vector_length(d->b), vector_length(d->x));
    if (d->a.transpose)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: the factors of an FSAI can be `M`, but not `A`", name);
    WEFT_TRY(operator_check(name, "A", &d->a, d->x, d->x));
    if (operator_is_given(&d->preconditioner))
        WEFT_TRY(operator_check(name, "M", &d->preconditioner, d->x, d->x));
    WEFT_TRY(check_settings(name, d, waits));
    WEFT_TRY(solve_check_list(name, "batch_offsets", d->batch_offsets, WEFT_INT32, 1));
    const weft_solve_outputs *o = &d->outputs;
    WEFT_TRY(solve_check_list(name, "iterations", o->iterations, WEFT_INT32, 1));
    WEFT_TRY(solve_check_list(name, "squared_residuals", o->squared_residuals, d->x->info.type->scalar,
                              count_systems(d)));
    WEFT_TRY(solve_check_list(name, "squared_tolerances", o->squared_tolerances, d->x->info.type->scalar,
                              count_systems(d)));
    WEFT_TRY(solve_check_list(name, "states", o->states, WEFT_INT32, count_systems(d)));
    return d->batch_offsets ? check_offsets(name, d) : WEFT_OK;
}

// ---- Settings

static const struct {
    double tolerance, least_tolerance, epsilon;
} precisions[] = {[FLOAT_16] = {1e-3, 1e-9, 0x1p-10},
                  [FLOAT_B16] = {1e-3, 1e-9, 0x1p-7},
                  [FLOAT_32] = {1e-6, 1e-18, 0x1p-23},
                  [FLOAT_64] = {1e-12, 1e-36, 0x1p-52}};

double default_tolerance(const weft_array *x) { return precisions[float_type_of(x)].tolerance; }

// A GPU gets as many blocks as it runs at once. The CPU's parts are the same for any number of threads.
static int count_parts(const weft_device *device, int64_t longest, int64_t system_count) {
    enum { RESIDENT_BLOCKS = 8, GPU_PART = 4 * KRYLOV_BLOCK, CPU_PARTS = 512, CPU_PART = 2048 };
    int64_t most =
        device_is_gpu(device) ? (int64_t)device->info.processor_count * RESIDENT_BLOCKS : CPU_PARTS;
    return (int)max_i64(1, min_i64(divide_up(longest, device_is_gpu(device) ? GPU_PART : CPU_PART),
                                   most / max_i64(1, system_count)));
}

static void choose_settings(solve *s) {
    enum { DEFAULT_RESTART = 31, ITERATION_UNIT = 10 };
    const weft_solve_desc *d = s->desc;
    krylov_arguments *k = &s->k;
    *k = (krylov_arguments){.type = float_type_of(d->x),
                            .length = vector_length(d->x),
                            .system_count = count_systems(d),
                            .offsets = data_or_null(d->batch_offsets),
                            .max_iterations = d->max_iterations,
                            .iteration_unit = ITERATION_UNIT,
                            .out_iterations = data_or_null(d->outputs.iterations),
                            .out_states = data_or_null(d->outputs.states),
                            .out_residuals = data_or_null(d->outputs.squared_residuals),
                            .out_tolerances = data_or_null(d->outputs.squared_tolerances)};
    bool is_default = d->tolerance == 0 && d->absolute_tolerance == 0;
    k->tolerance = is_default ? precisions[k->type].tolerance : d->tolerance;
    k->absolute_tolerance =
        is_default ? k->tolerance : fmax(d->absolute_tolerance, precisions[k->type].least_tolerance);
    k->epsilon = precisions[k->type].epsilon;
    k->root_epsilon = sqrt(k->epsilon);

    int64_t longest =
                d->batch_offsets && d->max_batch_length ? min_i64(d->max_batch_length, k->length) : k->length,
            restart = d->restart;
    k->parts = count_parts(s->r->device, longest, k->system_count);
    if (d->solver == WEFT_SOLVER_GMRES) {
        k->iteration_unit = restart ? (int)restart : DEFAULT_RESTART;
        restart = min_i64(k->iteration_unit, max_i64(1, longest));
    }
    s->max_iterations =
        d->max_iterations ? d->max_iterations : divide_up(longest, k->iteration_unit) * k->iteration_unit;
    if (d->counts_whole_cycles && restart && (d->solver == WEFT_SOLVER_CG || d->solver == WEFT_SOLVER_CR)) {
        k->whole_cycle = (int)restart;
        s->max_iterations = divide_up(s->max_iterations, restart) * restart;
    }
    k->restart = (int)min_i64(restart, max_i64(1, s->max_iterations));

    if (d->solver == WEFT_SOLVER_CG) k->diagonal = operator_dense_diagonal(&d->preconditioner, d->x);
    if (operator_is_given(&d->preconditioner) && !k->diagonal) s->m = &d->preconditioner;
}

// ---- Memory

static weft_status create_zeros(solve *s, weft_scalar scalar, int64_t rows, int64_t columns,
                                weft_array **out) {
    return scratch_array((weft_array_desc){weft_type_scalar(scalar), s->r->device, 2, {rows, columns}}, out);
}

// The vectors are views of one array. They start as zeros where a callback, or the product for another
// system, could meet what no pass has written.
static weft_status create_vectors(solve *s) {
    enum { ALIGNMENT = 64 }; // elements; an odd number of these puts the vectors in different cache sets
    const weft_solve_desc *d = s->desc;
    unsigned needed =
        s->method->vectors | 1 << VECTOR_R | 1 << VECTOR_Q | (s->m ? 1 << VECTOR_Z : 0) |
        (s->m && d->preconditions_left && d->solver == WEFT_SOLVER_BICGSTAB ? 1 << VECTOR_MT : 0);
    int64_t basis_size = d->solver == WEFT_SOLVER_GMRES ? (int64_t)s->k.restart + 1 : 0;
    HELD_ARRAY(all);
    WEFT_TRY(scratch_array(
        (weft_array_desc){s->x->info.type,
                          s->r->device,
                          2,
                          {__builtin_popcount(needed) + basis_size,
                           (divide_up(s->x->info.size, ALIGNMENT) | 1) * ALIGNMENT},
                          .uninitialized = !d->batch_offsets && !d->a.matvec && !d->preconditioner.matvec},
        &all));
    if (!(s->vectors = calloc((size_t)(VECTOR_BASIS + basis_size), sizeof *s->vectors)))
        return OUT_OF_MEMORY();
    s->vector_count = VECTOR_BASIS + basis_size;
    view next = s->x->view;
    view_make_dense(&next);
    next.data = all->info.data;
    s->k.basis_stride_bytes = all->info.strides_bytes[0];
    for (int64_t i = 0; i < s->vector_count; i++) {
        if (i < VECTOR_BASIS && !(needed >> i & 1)) continue;
        if (i == VECTOR_BASIS) s->k.basis = next.data;
        WEFT_TRY(array_view(all, &next, &s->vectors[i]));
        next.data += s->k.basis_stride_bytes;
    }
    if (!s->m) s->vectors[VECTOR_Z] = weft_array_retain(s->vectors[VECTOR_R]);
    return WEFT_OK;
}

static weft_status create_memory(solve *s) {
    const weft_solve_desc *d = s->desc;
    krylov_arguments *k = &s->k;
    WEFT_TRY(vector_make_dense(d->b, arrays_overlap(d->b, d->x), true, &s->b));
    WEFT_TRY(vector_make_dense(d->x, false, true, &s->x));
    WEFT_TRY(create_vectors(s));
    WEFT_TRY(create_zeros(s, WEFT_INT32, 1, sizeof(krylov_counts) / sizeof(int32_t), &s->counts));
    WEFT_TRY(
        create_zeros(s, WEFT_INT64, k->system_count, sizeof(krylov_system) / sizeof(int64_t), &s->systems));
    WEFT_TRY(routine_scratch(s->r, (size_t)k->system_count * k->parts * KRYLOV_SUMS * sizeof(double),
                             &k->partial_sums));
    size_t table_bytes;
    if (k->basis &&
        __builtin_mul_overflow(GMRES_TABLE_SIZE(k->restart), k->system_count * sizeof(double), &table_bytes))
        return FAIL(WEFT_OUT_OF_MEMORY, "gmres: a restart of %d needs too much memory", k->restart);
    if (k->basis) WEFT_TRY(routine_scratch(s->r, table_bytes, &k->tables));
    k->counts = data_or_null(s->counts);
    k->systems = data_or_null(s->systems);
    k->b = data_or_null(s->b);
    k->x = data_or_null(s->x);
    k->r = data_or_null(s->vectors[VECTOR_R]);
    k->q = data_or_null(s->vectors[VECTOR_Q]);
    k->p = data_or_null(s->vectors[VECTOR_P]);
    k->z = data_or_null(s->vectors[VECTOR_Z]);
    return WEFT_OK;
}

weft_status solve_prepare(routine *r, const weft_solve_desc *desc, solve *out) {
    *out = (solve){.desc = desc, .method = &methods[desc->solver], .r = r};
    choose_settings(out);
    return create_memory(out);
}

void solve_release(solve *s) {
    weft_array *arrays[] = {s->b, s->x, s->counts, s->systems};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) weft_array_release(arrays[i]);
    for (int64_t i = 0; i < s->vector_count; i++) weft_array_release(s->vectors[i]);
    free(s->vectors);
}

weft_status weft_solve(const weft_solve_desc *desc, weft_solve_result *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(desc);
    if ((unsigned)desc->solver >= COUNT_OF(methods))
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no solver %d", desc->solver);
    const char *name = methods[desc->solver].name;
    WEFT_TRY(check(name, desc, out));
    if (operator_overlaps(&desc->a, desc->x) || operator_overlaps(&desc->preconditioner, desc->x))
        return FAIL(WEFT_MISMATCH, "%s: `x` shares memory with an operator", name);
    __attribute__((cleanup(solve_record_release))) solve_record record = {0};
    WEFT_TRY(solve_record_create(desc, &record));
    const weft_solve_outputs *o = &desc->outputs;
    ROUTINE(r, name, desc->x->info.device,
            .reads = {desc->b, desc->x, desc->batch_offsets, OPERATOR_ARRAYS(&desc->a),
                      OPERATOR_ARRAYS(&desc->preconditioner), TRANSPOSE_ARRAYS(&desc->preconditioner)},
            .writes = {desc->x, o->squared_residuals, o->squared_tolerances, o->iterations, o->states,
                       record.solution, record.miss},
            .adjoint = record.solution ? solve_adjoint : NULL,
            .tangent = record.solution ? solve_tangent : NULL,
            .needed_reads = record.solution ? ~0U << SOLVE_OFFSETS : 0, .inert_reads = ~0U << SOLVE_M,
            .settings = &record, .settings_bytes = sizeof record,
            .is_often_reversed_by_hand = record.solution != NULL,
            .obstacle = "its operator is a function, of which the tape knows neither the transpose nor the "
                        "arrays; pass a matrix, or solve off the tape and record the adjoint as a function");
    HELD_SOLVE(s);
    WEFT_TRY(solve_prepare(&r, desc, &s));
    s.k.out_miss = data_or_null(record.miss);
    if (record.miss) WEFT_TRY(array_fill_values(record.miss, NULL));
    WEFT_TRY(solve_run(&s));
    if (record.solution) WEFT_TRY(array_copy_values(record.solution, s.x));
    return out ? solve_read(&s, out) : WEFT_OK;
}
