// The checks, steps and derivatives of a scan. scan_cpu.c and scan.cu do the work.
#include "primitives/operands.h"
#include "primitives/reduce.h"
#include "primitives/scan_arguments.h"
#include "primitives/scan_cpu.h"
#include "runtime/arrays/copy.h"

const char *scan_defines(weft_scalar scalar) {
    if (scalar == WEFT_FLOAT32) return "#define NUMBER float\n#define CARRY double";
    if (scalar == WEFT_FLOAT64) return "#define NUMBER double\n#define CARRY NUMBER";
    return scalar_bytes(scalar) == 4 ? "#define NUMBER unsigned\n#define CARRY NUMBER"
                                     : "#define NUMBER unsigned long long\n#define CARRY NUMBER";
}

static int64_t count_tiles(weft_scalar scalar, int64_t count) {
    return (count * (int64_t)scalar_bytes(scalar) - 1) / SCAN_TILE_BYTES + 1;
}

enum { STATE_BYTES = SCAN_STATE_WORDS * sizeof(unsigned long long) };

weft_status routine_scan(routine *r, const scan_step *step) {
    if (!step->count) return WEFT_OK;
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, scan_on_cpu, step, sizeof *step);
    scan_arguments a = {step->in,
                        step->out,
                        step->states,
                        step->count,
                        step->in_stride_bytes,
                        step->out_stride_bytes,
                        step->components,
                        step->inclusive};
    int64_t tiles = count_tiles(step->scalar, step->count), blocks = tiles * step->components;
    if (tiles > 1) {
        size_t state_bytes = STATE_BYTES * (size_t)blocks;
        if (!a.states) WEFT_TRY(routine_scratch(r, state_bytes, &a.states));
        WEFT_TRY(routine_zero(r, a.states, state_bytes));
    }
    return routine_on_gpu(r, &(program_launch){"scan.cu", "scan", scan_defines(step->scalar), blocks,
                                               SCAN_BLOCK, &a, sizeof a});
}

weft_status routine_scan_int32(routine *r, const int32_t *in, int32_t *out, int64_t count, bool inclusive) {
    return routine_scan(r, &(scan_step){WEFT_INT32, 1, (const char *)in, (char *)out, count, sizeof *in,
                                        sizeof *out, inclusive});
}

// ---- The caller's scratch

static const char name[] = "array_scan";

static weft_status check_type(const weft_type *type) {
    if (type_is_numeric(type) && scalar_bytes(type->scalar) >= 4) return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "%s: expected scalars of 32 or 64 bits, but found %s", name, type->name);
}

// The states of one component, and room to align them.
weft_status weft_array_scan_scratch_bytes(const weft_type *type, weft_device *device, int64_t count,
                                          size_t *out) {
    REQUIRE(out);
    *out = 0;
    REQUIRE(type);
    WEFT_TRY(check_type(type));
    if (count < 0 || count > INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected a count from 0 to 2^31 - 1, but found %" PRId64,
                    name, count);
    if (!device) WEFT_TRY(weft_device_get(NULL, &device));
    if (count && device_is_gpu(device)) *out = STATE_BYTES * (size_t)(count_tiles(type->scalar, count) + 1);
    return WEFT_OK;
}

static weft_status check_scratch(const weft_array *scratch, const weft_array *source, const view *in,
                                 const view *out) {
    size_t needed;
    WEFT_TRY(
        weft_array_scan_scratch_bytes(source->info.type, source->info.device, source->info.size, &needed));
    if (!scratch->info.is_contiguous) return FAIL(WEFT_MISMATCH, "%s: temp_storage must be contiguous", name);
    if (scratch->extent_bytes < needed)
        return FAIL(WEFT_MISMATCH, "%s: expected at least %zu bytes in temp_storage, but found %zu", name,
                    needed, scratch->extent_bytes);
    WEFT_TRY(require_apart(name, "temp_storage and the input", &scratch->view, in));
    return require_apart(name, "temp_storage and the output", &scratch->view, out);
}

// The components take turns at it.
static weft_status scan_in_scratch(routine *r, scan_step step, const weft_array *scratch) {
    const int components = step.components;
    step.components = 1;
    step.states = (char *)scratch->info.data + -(uintptr_t)scratch->info.data % STATE_BYTES;
    for (int c = 0; c < components; c++) {
        WEFT_TRY(routine_scan(r, &step));
        step.in += scalar_bytes(step.scalar);
        step.out += scalar_bytes(step.scalar);
    }
    return WEFT_OK;
}

// ---- Arrays

// The adjoint of a scan is a scan from the other end. The two gradients may be one.
static weft_status scan_adjoint(const routine_desc *desc) {
    const scan_step *s = desc->settings;
    weft_array *gradient = desc->reads[0]->grad, *seed = desc->writes[0]->grad;
    ROUTINE(r, desc->name, desc->device, {seed}, {seed, gradient});
    if (!gradient || !s->count) return array_fill_values(seed, NULL);
    int64_t bytes = (int64_t)scalar_bytes(s->scalar), element_bytes = bytes * s->components,
            last = s->count - 1;
    reduce_arguments a = {{gradient->view.data}, .scalar_bytes = (int)bytes};
    WEFT_TRY(routine_scratch(&r, (size_t)(s->count * element_bytes), &a.data[REDUCE_SUMS]));
    WEFT_TRY(
        routine_scan(&r, &(scan_step){s->scalar, s->components, seed->view.data + last * s->out_stride_bytes,
                                      a.data[REDUCE_SUMS] + last * element_bytes, s->count,
                                      -s->out_stride_bytes, -element_bytes, s->inclusive}));
    WEFT_TRY(array_fill_values(seed, NULL));
    axes_add(&a.kept, (reduce_axis){s->components, {bytes, 0, bytes}});
    axes_add(&a.kept, (reduce_axis){s->count, {s->in_stride_bytes, 0, element_bytes}});
    return routine_spread(&r, a);
}

static weft_status scan_tangent(const routine_desc *desc, weft_array *const *of_reads,
                                weft_array *const *of_writes) {
    const scan_step *s = desc->settings;
    if (!of_writes[0]) return WEFT_OK;
    if (!of_reads[0]) return array_fill_values(of_writes[0], NULL);
    return weft_array_scan(of_writes[0], of_reads[0], s->inclusive);
}

weft_status weft_array_scan_with(weft_array *dest, weft_array *source, bool inclusive, weft_array *scratch) {
    REQUIRE(dest);
    REQUIRE(source);
    const weft_type *type = source->info.type;
    int64_t count = source->info.size;
    if (dest->info.size != count)
        return FAIL(WEFT_MISMATCH,
                    "%s: expected an output of %" PRId64 " elements, as the input, but found %" PRId64, name,
                    count, dest->info.size);
    WEFT_TRY(require_elements(name, "the output", dest, type));
    WEFT_TRY(check_type(type));
    view in, out;
    WEFT_TRY(line_of(name, "the input", source, count, &in));
    WEFT_TRY(line_of(name, "the output", dest, count, &out));
    if (!views_equal(&in, &out))
        WEFT_TRY(require_apart(name, "the input and output are not the same, but", &in, &out));
    if (scratch) WEFT_TRY(check_scratch(scratch, source, &in, &out));
    scan_step step = {type->scalar,        type_leaf_count(type), in.data,  out.data, count,
                      in.strides_bytes[0], out.strides_bytes[0],  inclusive};
    ROUTINE(r, name, source->info.device, {source}, {dest, scratch}, scan_adjoint, 0, &step, sizeof step,
            .tangent = scan_tangent);
    return scratch && count && routine_is_on_gpu(&r) ? scan_in_scratch(&r, step, scratch)
                                                     : routine_scan(&r, &step);
}

weft_status weft_array_scan(weft_array *dest, weft_array *source, bool inclusive) {
    return weft_array_scan_with(dest, source, inclusive, NULL);
}
