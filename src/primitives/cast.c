// Casts of whole arrays. A kernel of the library does them, which gives them every type, stride and gradient.
// The CPU also has loops for dense arrays of the usual scalars, so that those wait for no compiler.
#include "base/pool.h"
#include "primitives/operands.h"
#include "primitives/saved_steps.h"
#include "runtime/hook.h"
#include "runtime/kernels/kernel.h"

static const char name[] = "array_cast";

// ---- Loops

enum { BATCH = 16, THREAD_SCALARS = 1 << 15 };

typedef void cast_loop(char *dest, const char *source, int64_t count);

// As in a kernel, a float goes `via` int64 to an unsigned integer.
#define DEFINE_LOOP(from_scalar, from, to_scalar, to, via)                                                   \
    static void from##_to_##to(char *dest, const char *source, int64_t count) {                              \
        from in[BATCH];                                                                                      \
        to out[BATCH];                                                                                       \
        for (; count >= BATCH; count -= BATCH, dest += sizeof out, source += sizeof in) {                    \
            memcpy(in, source, sizeof in);                                                                   \
            for (int k = 0; k < BATCH; k++)                                                                  \
                out[k] = (from_scalar) >= WEFT_FLOAT32 ? (to)(via)in[k] : (to)in[k];                         \
            memcpy(dest, out, sizeof out);                                                                   \
        }                                                                                                    \
        if (!count) return;                                                                                  \
        char last_in[sizeof in] = {0}, last_out[sizeof out];                                                 \
        from##_to_##to(last_out, memcpy(last_in, source, (size_t)count * sizeof *in), BATCH);                \
        memcpy(dest, last_out, (size_t)count * sizeof *out);                                                 \
    }
#define LIST_LOOP(from_scalar, from, to_scalar, to, via) [from_scalar][to_scalar] = from##_to_##to,

#define TO_EACH(X, ...)                                                                                      \
    X(__VA_ARGS__, WEFT_UINT8, uint8_t, int64_t)                                                             \
    X(__VA_ARGS__, WEFT_INT32, int32_t, int32_t)                                                             \
    X(__VA_ARGS__, WEFT_UINT32, uint32_t, int64_t)                                                           \
    X(__VA_ARGS__, WEFT_INT64, int64_t, int64_t)                                                             \
    X(__VA_ARGS__, WEFT_FLOAT32, float, float)                                                               \
    X(__VA_ARGS__, WEFT_FLOAT64, double, double)
#define EACH_PAIR(X)                                                                                         \
    TO_EACH(X, WEFT_UINT8, uint8_t)                                                                          \
    TO_EACH(X, WEFT_INT32, int32_t)                                                                          \
    TO_EACH(X, WEFT_UINT32, uint32_t)                                                                        \
    TO_EACH(X, WEFT_INT64, int64_t)                                                                          \
    TO_EACH(X, WEFT_FLOAT32, float)                                                                          \
    TO_EACH(X, WEFT_FLOAT64, double)

EACH_PAIR(DEFINE_LOOP)
static cast_loop *const loops[WEFT_SCALAR_COUNT][WEFT_SCALAR_COUNT] = {EACH_PAIR(LIST_LOOP)};

typedef struct cast_job {
    weft_scalar from, to;
    view dest, source;
} cast_job;

static void cast_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const cast_job *job = context;
    loops[job->from][job->to](job->dest.data + begin * job->dest.element_bytes,
                              job->source.data + begin * job->source.element_bytes, end - begin);
}

static weft_status cast_on_cpu(const void *arguments) {
    pool_run(cast_range, (void *)arguments, view_size(&((const cast_job *)arguments)->dest), THREAD_SCALARS,
             pool_size());
    return WEFT_OK;
}

SAVED_AS_BYTES(cast_job, 184);
const cpu_step_kind cast_cpu_steps[] = {
    {"cast 1", cast_on_cpu,
     STEP_ARGUMENTS(sizeof(cast_job), offsetof(cast_job, dest.data), offsetof(cast_job, source.data))},
    {0},
};

// ---- Views of scalars

// Both are views of scalars, of one shape.
static weft_status cast_scalars(weft_array *dest, weft_array *source) {
    cast_job job = {source->info.type->scalar, dest->info.type->scalar, dest->view, source->view};
    weft_device *device = dest->info.device;
    bool needs_adjoint =
        recording_tape() && type_has_floats(source->info.type) && type_has_floats(dest->info.type);
    if (loops[job.from][job.to] && device_is_host(device) && !needs_adjoint && dest->info.is_contiguous &&
        source->info.is_contiguous) {
        ROUTINE(r, name, device, {source}, {dest});
        return routine_on_cpu(&r, cast_on_cpu, &job, sizeof job);
    }
    weft_arg args[] = {weft_arg_array(dest), weft_arg_array(source)};
    weft_launch_desc launch = {.device = device, .ndim = dest->info.ndim, .args = args, .arg_count = 2};
    memcpy(launch.dim, dest->info.shape, sizeof launch.dim);
    WEFT_TRY(library_kernel(KERNEL_CAST, &launch.kernel));
    return weft_launch(&launch);
}

static weft_status scalars_of(const weft_array *array, const view *v, weft_array **out) {
    weft_array grad, retyped = {.info = {.type = weft_type_scalar(array->info.type->scalar),
                                         .read_only = array->info.read_only},
                                .view = array->view,
                                .buffer = array->buffer};
    if (array->grad) {
        grad = (weft_array){
            .info = {.type = retyped.info.type}, .view = array->grad->view, .buffer = array->grad->buffer};
        retyped.grad = &grad;
    }
    return array_view(&retyped, v, out);
}

static weft_status cast_views(const weft_array *dest, view to, const weft_array *source, view from) {
    int64_t source_bytes = from.element_bytes;
    views_simplify(&to, &from);
    from.element_bytes = source_bytes;
    if (view_size(&to) == to.shape[WEFT_MAX_DIMS - 1]) {
        to = (view){to.data, to.element_bytes, 1, {view_size(&to)}, {to.strides_bytes[WEFT_MAX_DIMS - 1]}};
        from =
            (view){from.data, from.element_bytes, 1, {to.shape[0]}, {from.strides_bytes[WEFT_MAX_DIMS - 1]}};
    }
    weft_array *arrays[2] = {0};
    weft_status status = scalars_of(dest, &to, &arrays[0]);
    if (status == WEFT_OK) status = scalars_of(source, &from, &arrays[1]);
    if (status == WEFT_OK) status = cast_scalars(arrays[0], arrays[1]);
    for (int i = 0; i < 2; i++) weft_array_release(arrays[i]);
    return status;
}

// The first `count` scalars of an array: `components` next to each other at each place of a view.
typedef struct scalars {
    view places;
    int64_t components;
} scalars;

static weft_status first_scalars(const weft_array *array, int64_t count, scalars *out) {
    int64_t components = type_leaf_count(array->info.type), bytes = array->view.element_bytes / components;
    *out = (scalars){array->view, components};
    if (array->info.is_contiguous) {
        *out = (scalars){{array->view.data, bytes, 1, {count}, {bytes}}, 1};
    } else if (count % components) {
        return FAIL(WEFT_MISMATCH, "%s: %" PRId64 " scalars would end inside an element of a strided array",
                    name, count);
    } else if (count < array->info.size * components) {
        WEFT_TRY(line_of(name, "an array that is cast in part", array, count / components, &out->places));
    }
    view *v = &out->places;
    v->element_bytes = bytes;
    if (out->components == 1 || v->ndim == WEFT_MAX_DIMS) return WEFT_OK;
    v->shape[v->ndim] = components;
    v->strides_bytes[v->ndim++] = bytes;
    out->components = 1;
    return WEFT_OK;
}

// Gives `s` the shape of `like`, if it has one dimension and no gaps inside that one's elements.
static void reshape(scalars *s, const scalars *like) {
    view *v = &s->places;
    if (v->ndim > 1 || (like->components > 1 && v->strides_bytes[0] != v->element_bytes)) return;
    int64_t stride = v->strides_bytes[0] * (s->components = like->components);
    v->ndim = like->places.ndim;
    for (int d = v->ndim - 1; d >= 0; d--) {
        v->strides_bytes[d] = stride;
        stride *= v->shape[d] = like->places.shape[d];
    }
}

static weft_status check(const weft_array *dest, const weft_array *source, int64_t *count) {
    const weft_array_info *to = &dest->info, *from = &source->info;
    if (!type_is_numeric(to->type) || !type_is_numeric(from->type))
        return FAIL(WEFT_MISMATCH, "%s: cannot convert %s to %s", name, from->type->name, to->type->name);
    if (to->device != from->device)
        return FAIL(WEFT_MISMATCH, "%s: expected both arrays on %s, but one is on %s", name,
                    from->device->info.alias, to->device->info.alias);
    WEFT_TRY(resolve_count(name, from->size, count));
    if (*count < from->size && from->ndim > 1 && to->ndim > 1)
        return FAIL(WEFT_MISMATCH, "%s: only all elements can be cast between arrays of several dimensions",
                    name);
    int64_t wanted = *count * type_leaf_count(from->type), room = to->size * type_leaf_count(to->type);
    if (room < wanted || (room > wanted && to->ndim > 1 && from->ndim > 1))
        return FAIL(WEFT_MISMATCH, "%s: expected an output of %" PRId64 " scalars, but found %" PRId64, name,
                    wanted, room);
    return WEFT_OK;
}

weft_status weft_array_cast(weft_array *dest, weft_array *source, int64_t count) {
    REQUIRE(dest);
    REQUIRE(source);
    WEFT_TRY(check(dest, source, &count));
    if (!count) return WEFT_OK;
    scalars to, from;
    WEFT_TRY(first_scalars(dest, count * type_leaf_count(source->info.type), &to));
    WEFT_TRY(first_scalars(source, count * type_leaf_count(source->info.type), &from));
    reshape(&to, &from);
    reshape(&from, &to);
    if (!have_one_shape(&to.places, &from.places))
        return FAIL(WEFT_MISMATCH, "%s: strided arrays need one shape, but found %s of %s and %s of %s", name,
                    describe_shape(source->info.ndim, source->info.shape).chars, source->info.type->name,
                    describe_shape(dest->info.ndim, dest->info.shape).chars, dest->info.type->name);
    view written = to.places, read = from.places;
    written.element_bytes *= to.components;
    read.element_bytes *= to.components;
    if (!views_equal(&written, &read))
        WEFT_TRY(require_apart(name, "the input and output are not the same, but", &written, &read));
    for (int64_t c = 0; c < to.components; c++) {
        WEFT_TRY(cast_views(dest, to.places, source, from.places));
        to.places.data += to.places.element_bytes;
        from.places.data += from.places.element_bytes;
    }
    return WEFT_OK;
}
