// The work of a call: for all members of its batch at once where it can, and else for one after another.
#include "xla/xla.h"

enum { ALL_MEMBERS = -1 };

// ---- XLA's memory

// `member` counts those of the call, which may have more than the tensor.
static char *member_data(const xla_call *call, const xla_tensor *t, int64_t member) {
    int64_t index = 0, stride = 1;
    for (int d = t->batch_rank - 1; d >= 0; d--) {
        if (t->batch_shape[d] > 1) index += member % t->batch_shape[d] * stride;
        member /= call->batch.batch_shape[d];
        stride *= t->batch_shape[d];
    }
    return t->member_bytes ? t->data + (size_t)index * t->member_bytes : NULL;
}

static weft_array_desc describe_part(const xla_call *call, int index, const xla_tensor *t, int64_t member) {
    const weft_type *type = parameter_at(call, index)->type;
    weft_array_desc desc = {type->element, call->device, type->ndim};
    memcpy(desc.shape, t->shape, sizeof desc.shape);
    if (member == ALL_MEMBERS) desc.shape[0] *= t->member_count;
    return desc;
}

// `t` is a tensor of the parameter `index`.
static weft_status wrap_part(const xla_call *call, int index, const xla_tensor *t, int64_t member,
                             bool read_only, weft_array **out) {
    weft_array_desc desc = describe_part(call, index, t, member);
    char *data = member == ALL_MEMBERS ? t->data : member_data(call, t, member);
    return weft_array_wrap(&desc, &(weft_foreign_memory){data, .read_only = read_only}, out);
}

weft_status call_copy_bytes(const xla_call *call, char *dest, char *source, size_t size_bytes) {
    if (!size_bytes || dest == source) return WEFT_OK;
    view to = view_of_bytes(dest, size_bytes), from = view_of_bytes(source, size_bytes);
    queue q;
    weft_status status = queue_open(call->device, &q);
    if (status == WEFT_OK) status = source ? queue_copy(&q, &to, &from) : queue_fill(&q, &to, NULL);
    return queue_close(&q, status);
}

static weft_status start_in_out(const xla_call *call, const xla_argument *a) {
    if (a->operand.member_count == a->result.member_count)
        return call_copy_bytes(call, a->result.data, a->operand.data, tensor_bytes(&a->result));
    for (int64_t member = 0; member < a->result.member_count; member++) {
        WEFT_TRY(call_copy_bytes(call, member_data(call, &a->result, member),
                                 member_data(call, &a->operand, member), a->result.member_bytes));
    }
    return WEFT_OK;
}

weft_status call_start_in_outs(const xla_call *call) {
    for (int i = 0; i < parameter_count(call); i++) {
        if (parameter_at(call, i)->role == WEFT_XLA_IN_OUT) WEFT_TRY(start_in_out(call, &call->arguments[i]));
    }
    return WEFT_OK;
}

// ---- Parts of a batch

// One member or all of them, with its arguments.
typedef struct part {
    const xla_call *call;
    int64_t member;
    weft_arg *args; // they hold references
} part;

static weft_status invoke(const part *p) {
    const xla_call *call = p->call;
    const weft_xla_desc *desc = &call->target->desc;
    if (desc->function) return desc->function(desc->user, call->device, p->args, desc->parameter_count);
    weft_launch_desc launch = {desc->kernel,
                               call->device,
                               call->ndim,
                               .args = p->args,
                               .arg_count = desc->parameter_count,
                               .block_dim = desc->block_dim};
    memcpy(launch.dim, call->dim, sizeof launch.dim);
    if (p->member == ALL_MEMBERS) launch.dim[0] *= call->batch.member_count;
    if (desc->cpu_block_dim && !device_is_gpu(call->device)) {
        launch.block_dim = desc->cpu_block_dim;
        launch.has_cpu_blocks = true;
    }
    return weft_launch(&launch);
}

typedef weft_status part_work(const part *p);

// `work` makes the arrays among the arguments.
static weft_status run_part(const part *p, part_work *work) {
    for (int i = 0; i < parameter_count(p->call); i++) {
        const void *value = p->call->arguments[i].value;
        p->args[i] = value ? weft_arg_value(parameter_at(p->call, i)->type, value) : (weft_arg){0};
    }
    weft_status status = work(p);
    for (int i = 0; i < parameter_count(p->call); i++) weft_array_release(p->args[i].array);
    return status;
}

static weft_status run_parts(const xla_call *call, part_work *work) {
    part p = {call, ALL_MEMBERS, malloc((size_t)parameter_count(call) * sizeof(weft_arg))};
    if (!p.args) return OUT_OF_MEMORY();
    weft_status status = WEFT_OK;
    if (call->target->desc.function || call->batch.member_count == 1 || call_can_fold(call)) {
        status = run_part(&p, work);
    } else {
        for (p.member = 0; status == WEFT_OK && p.member < call->batch.member_count; p.member++)
            status = run_part(&p, work);
    }
    free(p.args);
    return status;
}

// ---- Forward

static weft_status forward_part(const part *p) {
    for (int i = 0; i < parameter_count(p->call); i++) {
        if (p->call->arguments[i].value) continue;
        bool is_input = !is_result(parameter_at(p->call, i));
        WEFT_TRY(wrap_part(p->call, i, passed_tensor(p->call, i), p->member, is_input, &p->args[i].array));
    }
    return invoke(p);
}

weft_status call_forward(const xla_call *call) {
    WEFT_TRY(call_start_in_outs(call));
    for (int i = 0; i < parameter_count(call); i++) {
        const xla_tensor *result = &call->arguments[i].result;
        if (parameter_at(call, i)->role == WEFT_XLA_OUTPUT)
            WEFT_TRY(call_copy_bytes(call, result->data, NULL, tensor_bytes(result)));
    }
    return run_parts(call, forward_part);
}

// ---- Backward
//
// The work runs again on a tape, with new arrays for its results. Only a tape saves what a kernel overwrites,
// and keeps the logs that an adjoint may need.

// The operand, whose gradient is XLA's result.
static weft_status wrap_with_gradient(const part *p, int index, weft_array **out) {
    const xla_argument *a = &p->call->arguments[index];
    WEFT_TRY(wrap_part(p->call, index, &a->operand, p->member, true, out));
    if (!has_gradient(parameter_at(p->call, index))) return WEFT_OK;
    weft_array *gradient;
    WEFT_TRY(wrap_part(p->call, index, &a->gradient, p->member, false, &gradient));
    weft_status status = weft_array_set_grad(*out, gradient);
    weft_array_release(gradient);
    return status;
}

static weft_status make_taped_argument(const part *p, int index) {
    const weft_xla_parameter *parameter = parameter_at(p->call, index);
    weft_array **array = &p->args[index].array, *operand = NULL;
    if (!is_result(parameter)) return wrap_with_gradient(p, index, array);
    weft_array_desc desc = describe_part(p->call, index, &p->call->arguments[index].result, p->member);
    desc.requires_grad = has_gradient(parameter);
    WEFT_TRY(weft_array_create(&desc, array));
    if (!is_operand(parameter)) return WEFT_OK;
    weft_status status = wrap_with_gradient(p, index, &operand);
    if (status == WEFT_OK) status = weft_array_copy(*array, operand, NULL);
    weft_array_release(operand);
    return status;
}

static weft_status record_part(const part *p) {
    for (int i = 0; i < parameter_count(p->call); i++) {
        if (!p->call->arguments[i].value) WEFT_TRY(make_taped_argument(p, i));
    }
    return invoke(p);
}

static weft_status seed_result(const part *p, int index, weft_tape *tape) {
    weft_array *seed;
    WEFT_TRY(wrap_part(p->call, index, &p->call->arguments[index].result, p->member, true, &seed));
    weft_status status = weft_tape_seed(tape, p->args[index].array, seed);
    weft_array_release(seed);
    return status;
}

static weft_status differentiate_part(const part *p, weft_tape *tape) {
    WEFT_TRY(weft_tape_configure(tape, &(weft_tape_options){.differentiates_all = true}));
    WEFT_TRY(weft_tape_begin(tape));
    WEFT_TRY(record_part(p));
    WEFT_TRY(weft_tape_end(tape));
    // A function's own arrays may still have the gradients of its last call.
    if (p->call->target->desc.function) WEFT_TRY(weft_tape_zero(tape));
    for (int i = 0; i < parameter_count(p->call); i++) {
        const weft_xla_parameter *parameter = parameter_at(p->call, i);
        if (is_result(parameter) && has_gradient(parameter)) WEFT_TRY(seed_result(p, i, tape));
    }
    return weft_tape_backward(tape, NULL);
}

static weft_status backward_part(const part *p) {
    weft_tape *tape;
    WEFT_TRY(weft_tape_create(&tape));
    weft_status status = differentiate_part(p, tape);
    weft_tape_release(tape);
    return status;
}

// An array that a function gets once for all members has one gradient, and XLA wants one for each.
static weft_status check_function_batch(const xla_call *call, int index) {
    const weft_xla_parameter *p = parameter_at(call, index);
    const xla_argument *a = &call->arguments[index];
    bool operand_must_fit = is_operand(p) && (is_result(p) || has_gradient(p));
    if ((!operand_must_fit || a->operand.member_count == call->batch.member_count) &&
        (!is_result(p) || a->result.member_count == call->batch.member_count))
        return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "the gradient of a function needs '%s' to be broadcast over the batch",
                p->name);
}

weft_status call_backward(const xla_call *call) {
    for (int i = 0; call->target->desc.function && i < parameter_count(call); i++)
        WEFT_TRY(check_function_batch(call, i));
    for (int i = 0; i < parameter_count(call); i++) {
        const xla_tensor *gradient = &call->arguments[i].gradient;
        WEFT_TRY(call_copy_bytes(call, gradient->data, NULL, tensor_bytes(gradient)));
    }
    return run_parts(call, backward_part);
}
