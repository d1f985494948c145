// One step of an optimizer over a list of arrays.
//
// The kernels see every element as a vector of its components. Dense arrays become one run of single
// components, so that all types of one scalar share a kernel, and its lanes load adjacent numbers.
#include "optim/step.h"

#include "runtime/arrays/copy.h"

#include <inttypes.h>

enum { PARAM, GRAD, FIRST_STATE, MOST_ARRAYS = FIRST_STATE + 2 };
static const char *const ROLES[MOST_ARRAYS] = {"the parameter", "its gradient", "its state",
                                               "its second state"};

// ---- State

static weft_status state_type(const weft_array *param, const weft_type **out) {
    const weft_type *type = param->info.type;
    if (!type_is_numeric(type) || !scalar_is_float(type->scalar)) {
        return FAIL(WEFT_MISMATCH,
                    "expected floats, or vectors, matrices, quaternions or transforms of floats to optimize, "
                    "but found %s",
                    type->name);
    }
    *out = scalar_is_half(type->scalar) ? type_with_scalar(type, WEFT_FLOAT32) : type;
    return *out ? WEFT_OK : WEFT_OUT_OF_MEMORY;
}

static bool fits(const weft_array *array, const weft_array *param, const weft_type *type) {
    const weft_array_info *a = &array->info, *p = &param->info;
    return a->type == type && a->ndim == p->ndim && memcmp(a->shape, p->shape, sizeof a->shape) == 0;
}

weft_status weft_optimizer_state(const weft_array *param, weft_array *old, weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(param);
    weft_array_desc desc = {.device = param->info.device, .ndim = param->info.ndim};
    WEFT_TRY(state_type(param, &desc.type));
    bool keeps = old && fits(old, param, desc.type);
    if (keeps && old->info.device == desc.device) {
        *out = weft_array_retain(old);
        return WEFT_OK;
    }
    memcpy(desc.shape, param->info.shape, sizeof desc.shape);
    WEFT_TRY(weft_array_create(&desc, out));
    weft_status status = keeps ? array_copy_values(*out, old) : WEFT_OK;
    if (status != WEFT_OK) {
        weft_array_release(*out);
        *out = NULL;
    }
    return status;
}

// ---- Checking

static bool repeats_elements(const weft_array *array) {
    bool repeats = (size_t)array->info.size * array->info.type->size_bytes > array->extent_bytes;
    for (int d = 0; d < array->info.ndim; d++)
        repeats |=
            array->info.shape[d] > 1 && llabs(array->info.strides_bytes[d]) < array->view.element_bytes;
    return repeats && array->info.size;
}

static weft_status check_array(weft_array *const *arrays, int role, const weft_type *type) {
    const weft_array *array = arrays[role];
    if (!array) return FAIL(WEFT_MISMATCH, "%s is missing", ROLES[role]);
    const weft_array_info *a = &array->info, *p = &arrays[PARAM]->info;
    if (!fits(array, arrays[PARAM], type)) {
        return FAIL(WEFT_MISMATCH, "expected %s with shape %s on %s as %s, but found %s with shape %s on %s",
                    type->name, describe_shape(p->ndim, p->shape).chars, p->device->info.alias, ROLES[role],
                    a->type->name, describe_shape(a->ndim, a->shape).chars, a->device->info.alias);
    }
    if (role != GRAD && a->read_only) return FAIL(WEFT_MISMATCH, "%s is read-only", ROLES[role]);
    if (role != GRAD && repeats_elements(array))
        return FAIL(WEFT_MISMATCH, "the elements of %s overlap each other", ROLES[role]);
    if (role == GRAD && views_equal(&array->view, &arrays[PARAM]->view)) return WEFT_OK;
    for (int other = 0; other < role; other++) {
        if (arrays_overlap(array, arrays[other]))
            return FAIL(WEFT_MISMATCH, "%s shares memory with %s", ROLES[other], ROLES[role]);
    }
    return WEFT_OK;
}

// ---- Launching

// The memory of `array`, without its gradient, in the shape of the launch. A tape knows it by its buffer.
static weft_status view_for(const weft_launch_desc *launch, const weft_array *array, const weft_type *element,
                            weft_array **out) {
    int64_t bytes = (int64_t)element->size_bytes;
    view v = {array->view.data, bytes, launch->ndim, .strides_bytes = {bytes}};
    memcpy(v.shape, launch->dim, sizeof v.shape);
    for (int d = 0; launch->ndim > 1 && d < array->view.ndim; d++)
        v.strides_bytes[WEFT_MAX_DIMS - array->view.ndim + d] = array->view.strides_bytes[d];
    weft_array retyped = {.info = {.type = element, .read_only = array->info.read_only},
                          .buffer = array->buffer};
    return array_view(&retyped, &v, out);
}

// Returns the number of components that one thread updates.
static int shape_launch(weft_array *const *arrays, weft_launch_desc *launch) {
    const weft_array_info *param = &arrays[PARAM]->info;
    int components = type_leaf_count(param->type);
    bool is_flat = param->size * components <= INT32_MAX;
    for (int role = 0; role < MOST_ARRAYS; role++)
        is_flat &= !arrays[role] || arrays[role]->info.is_contiguous;
    if (is_flat) {
        launch->ndim = 1;
        launch->dim[0] = param->size * components;
        return 1;
    }
    launch->ndim = WEFT_MAX_DIMS;
    for (int d = 0, padding = WEFT_MAX_DIMS - param->ndim; d < WEFT_MAX_DIMS; d++)
        launch->dim[d] = d < padding ? 1 : param->shape[d - padding];
    return components;
}

// The types are spelled out, because a missing array cannot tell its own.
weft_status optimizer_kernel(const update_rule *rule, weft_scalar scalar, int width, int ndim,
                             weft_kernel **out) {
    int array_count = FIRST_STATE + rule->state_count;
    weft_scalar working = scalar_is_half(scalar) ? WEFT_FLOAT32 : scalar;
    const weft_type *types[MOST_ARRAYS + 1];
    for (int role = 0; role < array_count; role++) {
        types[role] = weft_type_array(weft_type_vector(role < FIRST_STATE ? scalar : working, width), ndim);
        if (!types[role]) return WEFT_OUT_OF_MEMORY;
    }
    types[array_count] = weft_type_vector(working, SETTING_COUNT);
    WEFT_TRY(library_kernel(rule->kernel, out));
    return weft_kernel_specialize(*out, types, array_count + 1, out);
}

// `arrays` are checked, and `working` is the scalar of the state.
static weft_status create_command(const step_plan *plan, weft_array *const *arrays, weft_scalar working,
                                  weft_command **out) {
    int array_count = FIRST_STATE + plan->rule->state_count;
    weft_arg args[MOST_ARRAYS + 1] = {{0}};
    weft_launch_desc launch = {
        .device = arrays[PARAM]->info.device, .args = args, .arg_count = array_count + 1, .skip_tape = true};
    int width = shape_launch(arrays, &launch);

    WEFT_TRY(
        optimizer_kernel(plan->rule, arrays[PARAM]->info.type->scalar, width, launch.ndim, &launch.kernel));
    const weft_parameter *parameters = launch.kernel->function.parameters;

    float rounded[SETTING_COUNT];
    for (int i = 0; i < SETTING_COUNT; i++) rounded[i] = (float)plan->settings[i];
    args[array_count] = weft_arg_value(parameters[array_count].type,
                                       working == WEFT_FLOAT64 ? (const void *)plan->settings : rounded);
    weft_status status = WEFT_OK;
    for (int role = 0; role < array_count && status == WEFT_OK; role++) {
        if (arrays[role])
            status = view_for(&launch, arrays[role], parameters[role].type->element, &args[role].array);
    }
    if (status == WEFT_OK) status = weft_command_create(&launch, out);
    for (int role = 0; role < array_count; role++) weft_array_release(args[role].array);
    return status;
}

static weft_status prepare(const step_plan *plan, const weft_trainable *item, weft_command **out) {
    if (!item->param) return FAIL(WEFT_INVALID_ARGUMENT, "the parameter is NULL");
    const weft_type *state;
    WEFT_TRY(state_type(item->param, &state));
    weft_array *arrays[MOST_ARRAYS] = {item->param, item->grad ? item->grad : item->param->grad};
    int used = FIRST_STATE + (plan->ignores_state ? 0 : plan->rule->state_count);
    for (int role = 0; role < used; role++) {
        if (role >= FIRST_STATE) arrays[role] = item->state[role - FIRST_STATE];
        WEFT_TRY(check_array(arrays, role, role < FIRST_STATE ? item->param->info.type : state));
    }
    return create_command(plan, arrays, state->scalar, out);
}

static void warn_of_capture(const step_plan *plan, const weft_trainable *items, int count) {
    for (int i = 0; plan->depends_on_count && i < count; i++) {
        if (!is_captured(items[i].param->info.device)) continue;
        warn("an optimizer's step is being captured, but the launches of a graph do not count as steps, so "
             "%s; "
             "call it outside the capture",
             plan->depends_on_count);
        return;
    }
}

weft_status optimizer_step(const step_plan *plan, const weft_trainable *items, int count,
                           int64_t *step_count) {
    if (count < 0 || (count && !items))
        return FAIL(WEFT_INVALID_ARGUMENT, "expected a list of arrays to optimize, but found %s",
                    count < 0 ? "a negative count" : "NULL");
    if (*step_count < 0 || *step_count == INT64_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT, "an optimizer cannot go on from %" PRId64 " steps", *step_count);
    weft_command **commands = calloc((size_t)count + 1, sizeof(weft_command *));
    if (!commands) return OUT_OF_MEMORY();
    weft_status status = WEFT_OK;
    for (int i = 0; i < count && status == WEFT_OK; i++) {
        status = prepare(plan, &items[i], &commands[i]);
        if (status != WEFT_OK) error_annotate("in parameter %d of an optimizer's step", i);
    }
    if (status == WEFT_OK) warn_of_capture(plan, items, count);
    for (int i = 0; i < count && status == WEFT_OK; i++) status = weft_command_launch(commands[i]);
    for (int i = 0; i < count; i++) weft_command_release(commands[i]);
    free(commands);
    *step_count += status == WEFT_OK;
    return status;
}
