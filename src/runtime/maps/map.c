// One map: broadcasting its inputs, checking or making its outputs, and launching its kernel.
#include "compiler/ir/ir.h"
#include "runtime/hook.h"
#include "runtime/launches/args.h"
#include "runtime/maps/mapper.h"

typedef struct plan {
    const weft_map_desc *desc;
    weft_array_desc result; // all but the type
    map_typing *typing;
    map_layout layout;
} plan;

// ---- Planning

static weft_status check_input(const weft_map_input *input, int index) {
    const weft_arg *arg = &input->arg;
    WEFT_TRY(arg_check_size(arg));
    if (!arg->array && (!arg->type || !arg->data || arg->type->kind == WEFT_TYPE_ARRAY))
        return FAIL(WEFT_TYPE_ERROR, "expected an array or a value as input %d of a map", index);
    bool is_wide = !arg->array && arg->type->kind == WEFT_TYPE_SCALAR && arg->type->size_bytes == 8;
    if (input->is_literal && !is_wide)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected an int64, uint64 or float64 as the literal input %d",
                    index);
    return WEFT_OK;
}

// Shapes are aligned at their last dimension.
static weft_status broadcast(weft_array_desc *result, const weft_array_info *info) {
    int ndim = (int)max_i64(result->ndim, info->ndim);
    int64_t shape[WEFT_MAX_DIMS] = {0};
    for (int back = 1; back <= ndim; back++) {
        int64_t x = back <= result->ndim ? result->shape[result->ndim - back] : 1;
        int64_t y = back <= info->ndim ? info->shape[info->ndim - back] : 1;
        if (x != y && x != 1 && y != 1) {
            return FAIL(WEFT_INVALID_ARGUMENT, "the shapes %s and %s cannot be broadcast to one",
                        describe_shape(result->ndim, result->shape).chars,
                        describe_shape(info->ndim, info->shape).chars);
        }
        shape[ndim - back] = x == 1 ? y : x;
    }
    result->ndim = ndim;
    memcpy(result->shape, shape, sizeof shape);
    return WEFT_OK;
}

static bool has_gradient(const weft_arg *arg) {
    if (arg->array) return arg->array->grad;
    for (int i = 0; arg->arrays && i < arg->type->array_count; i++) {
        if (weft_array_grad(arg->arrays[i])) return true;
    }
    return false;
}

static bool has_shape(const weft_array *array, const weft_array_desc *desc) {
    return array->info.ndim == desc->ndim && memcmp(array->info.shape, desc->shape, sizeof desc->shape) == 0;
}

static weft_status check_outputs(const plan *p) {
    const weft_map_desc *desc = p->desc;
    if (desc->output_count != p->typing->result_count) {
        return FAIL(WEFT_TYPE_ERROR, "expected %d output arrays for the results of '%s', but found %d",
                    p->typing->result_count, mapper_name(desc->mapper), desc->output_count);
    }
    for (int i = 0; i < desc->output_count; i++) {
        const weft_array *output = desc->outputs[i];
        REQUIRE(output);
        if (output->info.type != p->typing->results[i] || !has_shape(output, &p->result)) {
            return FAIL(
                WEFT_TYPE_ERROR,
                "expected an array of %s with shape %s for result %d of '%s', but found one of %s with "
                "shape %s",
                p->typing->results[i]->name, describe_shape(p->result.ndim, p->result.shape).chars, i,
                mapper_name(desc->mapper), output->info.type->name,
                describe_shape(output->info.ndim, output->info.shape).chars);
        }
        for (int k = 0; k < i; k++) {
            if (arrays_overlap(output, desc->outputs[k]))
                return FAIL(WEFT_INVALID_ARGUMENT, "outputs %d and %d of a map share memory", k, i);
        }
    }
    return WEFT_OK;
}

static void lay_out(plan *p) {
    p->layout.ndim = (uint8_t)p->result.ndim;
    for (int i = 0; i < p->desc->input_count; i++) {
        const weft_array_info *info = weft_array_describe(p->desc->inputs[i].arg.array);
        for (int d = 0; info && d < info->ndim; d++) {
            p->layout.inputs[i].ndim++;
            if (info->shape[d] != p->result.shape[p->result.ndim - info->ndim + d])
                p->layout.inputs[i].stretched |= 1 << d;
        }
    }
}

static weft_status make_plan(const weft_map_desc *desc, plan *p) {
    REQUIRE(desc);
    REQUIRE(desc->mapper);
    REQUIRE(desc->inputs || !desc->input_count);
    REQUIRE(desc->outputs || !desc->output_count);
    if (desc->input_count > WEFT_MAP_MAX_VALUES)
        return FAIL(WEFT_INVALID_ARGUMENT, "a map has at most %d inputs, not %d", WEFT_MAP_MAX_VALUES,
                    desc->input_count);
    *p = (plan){.desc = desc, .result = {.device = desc->device, .uninitialized = true}};
    for (int i = 0; i < desc->input_count; i++) {
        WEFT_TRY(check_input(&desc->inputs[i], i));
        const weft_arg *arg = &desc->inputs[i].arg;
        p->result.requires_grad |= has_gradient(arg);
        if (!arg->array) continue;
        if (!p->result.device) p->result.device = arg->array->info.device;
        WEFT_TRY(broadcast(&p->result, &arg->array->info));
    }
    if (!p->result.ndim) return FAIL(WEFT_INVALID_ARGUMENT, "expected an array among the inputs of a map");
    WEFT_TRY(mapper_typing(desc, &p->typing));
    lay_out(p);
    return desc->outputs ? check_outputs(p) : WEFT_OK;
}

weft_status weft_map_function(const weft_map_desc *desc, weft_function **out) {
    REQUIRE(out);
    *out = NULL;
    plan p;
    WEFT_TRY(make_plan(desc, &p));
    return mapper_function(desc->mapper, p.typing, &p.layout, out);
}

// ---- Running

// The arguments of the launch, which hold a reference to each array.
typedef struct binding_list {
    int count;
    weft_arg args[2 * WEFT_MAP_MAX_VALUES];
    uint64_t numbers[WEFT_MAP_MAX_VALUES]; // what the literals have become
} binding_list;

static weft_status convert_literal(const weft_arg *literal, const weft_type *to, uint64_t *out) {
    weft_scalar from = literal->type->scalar;
    int64_t integer;
    double real;
    memcpy(&integer, arg_data(literal), sizeof integer);
    memcpy(&real, arg_data(literal), sizeof real);
    if (from != WEFT_FLOAT64) real = from == WEFT_INT64 ? (double)integer : (double)(uint64_t)integer;
    uint64_t bits = scalar_is_float(to->scalar) ? scalar_from_real(to->scalar, real)
                                                : scalar_from_int(to->scalar, integer);
    bool keeps_sign = (real < 0) == (scalar_is_signed(to->scalar) && integer < 0);
    if (scalar_is_int(to->scalar) && ((int64_t)bits != integer || !keeps_sign))
        return FAIL(WEFT_INVALID_ARGUMENT, "the number %.17g does not fit %s", real, to->name);
    scalar_write(to->scalar, bits, out);
    return WEFT_OK;
}

static bool is_same_array(const weft_array *a, const weft_array *b) {
    if (!a || !b || a == b) return a == b;
    return a->info.type == b->info.type && a->info.device == b->info.device &&
           views_equal(&a->view, &b->view) && is_same_array(a->grad, b->grad);
}

static weft_status bind_copy(binding_list *list, weft_array *input) {
    weft_array **copy = &list->args[list->count].array;
    list->args[list->count++] = weft_arg_array(NULL);
    WEFT_TRY(array_create_like(input, input->info.device, copy));
    if (input->grad && recording_tape()) WEFT_TRY(weft_array_require_grad(*copy));
    return weft_array_copy(*copy, input, NULL);
}

// An input that is an output shares its parameter, which keeps the launch free of overlaps and so fast. One
// that overlaps an output in any other way is copied.
static weft_status bind_input(plan *p, int index, binding_list *list) {
    weft_arg arg = p->desc->inputs[index].arg;
    for (int k = 0; arg.array && k < p->desc->output_count; k++) {
        if (!arrays_overlap(arg.array, p->desc->outputs[k])) continue;
        if (!is_same_array(arg.array, p->desc->outputs[k])) return bind_copy(list, arg.array);
        p->layout.inputs[index].output = (uint8_t)(k + 1);
        return WEFT_OK;
    }
    if (p->desc->inputs[index].is_literal) {
        WEFT_TRY(convert_literal(&arg, p->typing->passed[index], &list->numbers[index]));
        arg = weft_arg_value(p->typing->passed[index], &list->numbers[index]);
    }
    weft_array_retain(arg.array);
    list->args[list->count++] = arg;
    return WEFT_OK;
}

// Dense arrays of one shape run as one row, however short their last dimension is. A tape must have the
// arrays themselves, since their gradients may be replaced before it runs backward.
static weft_status flatten(plan *p, binding_list *list) {
    if (p->result.ndim == 1 || recording_tape()) return WEFT_OK;
    int64_t size = 0;
    for (int i = 0; i < list->count; i++) {
        const weft_array *array = list->args[i].array;
        if (!array) continue;
        size = array->info.size;
        if (!array->info.is_contiguous || !has_shape(array, &p->result) || size > INT32_MAX) return WEFT_OK;
    }
    for (int i = 0; i < list->count; i++) {
        weft_array *whole = list->args[i].array, *row;
        if (!whole) continue;
        WEFT_TRY(weft_array_reshape(whole, 1, &size, &row));
        list->args[i].array = row;
        weft_array_release(whole);
    }
    for (int i = 0; i < p->desc->input_count; i++) p->layout.inputs[i].ndim = p->layout.inputs[i].ndim > 0;
    p->result.ndim = p->layout.ndim = 1;
    p->result.shape[0] = size;
    return WEFT_OK;
}

static weft_status run(plan *p, binding_list *list, weft_map_results *results) {
    const weft_map_desc *desc = p->desc;
    for (int i = 0; i < desc->input_count; i++) WEFT_TRY(bind_input(p, i, list));
    for (int i = 0; i < p->typing->result_count; i++) {
        p->result.type = p->typing->results[i];
        if (desc->outputs)
            results->arrays[i] = weft_array_retain(desc->outputs[i]);
        else
            WEFT_TRY(weft_array_create(&p->result, &results->arrays[i]));
        list->args[list->count++] = weft_arg_array(weft_array_retain(results->arrays[results->count++]));
    }
    WEFT_TRY(flatten(p, list));
    weft_launch_desc launch = {.device = p->result.device,
                               .ndim = p->result.ndim,
                               .args = list->args,
                               .arg_count = list->count,
                               .block_dim = desc->block_dim};
    memcpy(launch.dim, p->result.shape, sizeof launch.dim);
    WEFT_TRY(mapper_kernel(desc->mapper, p->typing, &p->layout, &launch.kernel));
    return weft_launch(&launch);
}

weft_status weft_map(const weft_map_desc *desc, weft_map_results *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = (weft_map_results){0};
    plan p;
    WEFT_TRY(make_plan(desc, &p));
    binding_list list;
    list.count = 0;
    weft_status status = run(&p, &list, out);
    for (int i = 0; i < list.count; i++) weft_array_release(list.args[i].array);
    if (status == WEFT_OK) return WEFT_OK;
    for (int i = 0; i < out->count; i++) weft_array_release(out->arrays[i]);
    *out = (weft_map_results){0};
    return status;
}
