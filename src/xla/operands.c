// Checks XLA's buffers and values against a target's parameters, before anything is written.
#include "runtime/interop/tensor.h"
#include "xla/xla.h"

#include <inttypes.h>

static const ffi_scalar ffi_scalars[WEFT_SCALAR_COUNT] = {
    [WEFT_BOOL] = FFI_BOOL,       [WEFT_INT8] = FFI_INT8,       [WEFT_UINT8] = FFI_UINT8,
    [WEFT_INT16] = FFI_INT16,     [WEFT_UINT16] = FFI_UINT16,   [WEFT_INT32] = FFI_INT32,
    [WEFT_UINT32] = FFI_UINT32,   [WEFT_INT64] = FFI_INT64,     [WEFT_UINT64] = FFI_UINT64,
    [WEFT_FLOAT16] = FFI_FLOAT16, [WEFT_FLOAT32] = FFI_FLOAT32, [WEFT_BFLOAT16] = FFI_BFLOAT16,
    [WEFT_FLOAT64] = FFI_FLOAT64,
};

// ---- One buffer

static bool holds_arrays_of(const ffi_buffer *b, const weft_type *type) {
    element_axes element = axes_of_element(type->element);
    if (b->scalar != ffi_scalars[element.scalar->scalar] || b->rank < type->ndim + element.ndim) return false;
    return memcmp(b->shape + b->rank - element.ndim, element.shape, (size_t)element.ndim * sizeof(int64_t)) ==
           0;
}

static bool is_addressable(const ffi_buffer *b) {
    int64_t bytes = sizeof(double);
    for (int64_t d = 0; d < b->rank; d++) {
        if (b->shape[d] < 0 || __builtin_mul_overflow(bytes, max_i64(b->shape[d], 1), &bytes)) return false;
    }
    return true;
}

// The buffers of a call that have not been read yet.
typedef struct buffer_reader {
    const ffi_buffers *buffers;
    const char *noun;
    int64_t next;
} buffer_reader;

static weft_status read_tensor(buffer_reader *from, const weft_xla_parameter *p, xla_tensor *out) {
    int64_t index = from->next++;
    if (index >= from->buffers->count)
        return FAIL(WEFT_MISMATCH, "the call has too few %ss: there is none for '%s'", from->noun, p->name);
    const ffi_buffer *b = from->buffers->items[index];
    if (from->buffers->kinds[index] != FFI_BUFFER || !FFI_HAS(b, shape) || !holds_arrays_of(b, p->type) ||
        !is_addressable(b)) {
        return FAIL(WEFT_MISMATCH, "%s %" PRId64 " does not have the type and shape of '%s', which is %s",
                    from->noun, index, p->name, p->type->name);
    }
    int batch_rank = (int)b->rank - p->type->ndim - axes_of_element(p->type->element).ndim;
    *out = (xla_tensor){b->data, batch_rank, b->shape, 1, .member_bytes = p->type->element->size_bytes};
    for (int d = 0; d < batch_rank; d++) out->member_count *= b->shape[d];
    for (int d = 0; d < p->type->ndim; d++) {
        out->shape[d] = b->shape[batch_rank + d];
        out->member_bytes *= (size_t)out->shape[d];
    }
    return WEFT_OK;
}

static weft_status check_all_read(const buffer_reader *from) {
    if (from->next == from->buffers->count) return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "expected %" PRId64 " %ss, but found %" PRId64, from->next, from->noun,
                from->buffers->count);
}

// ---- All buffers

static weft_status read_tensors(xla_call *call, const ffi_frame *frame) {
    buffer_reader operands = {&frame->operands, "operand"}, results = {&frame->results, "result"};
    for (int i = 0; i < parameter_count(call); i++) {
        const weft_xla_parameter *p = parameter_at(call, i);
        if (is_operand(p)) WEFT_TRY(read_tensor(&operands, p, &call->arguments[i].operand));
    }
    for (int i = 0; i < parameter_count(call); i++) {
        const weft_xla_parameter *p = parameter_at(call, i);
        xla_argument *a = &call->arguments[i];
        if (call->is_backward && is_result(p)) WEFT_TRY(read_tensor(&operands, p, &a->result));
        if (call->is_backward ? is_operand(p) && has_gradient(p) : is_result(p)) {
            xla_tensor *written = call->is_backward ? &a->gradient : &a->result;
            WEFT_TRY(read_tensor(&results, p, written));
            call->batch = *written;
        }
    }
    WEFT_TRY(check_all_read(&operands));
    return check_all_read(&results);
}

// What a call reads may lack the batch, or have one member for all along an axis.
static bool is_in_batch(const xla_call *call, const xla_tensor *t, bool is_written) {
    if (!t->batch_shape || (!t->batch_rank && !is_written)) return true;
    bool fits = t->batch_rank == call->batch.batch_rank;
    for (int d = 0; fits && d < t->batch_rank; d++)
        fits = t->batch_shape[d] == call->batch.batch_shape[d] || (t->batch_shape[d] == 1 && !is_written);
    return fits;
}

static bool have_one_shape(const xla_tensor *a, const xla_tensor *b) {
    return !a->batch_shape || !b->batch_shape || memcmp(a->shape, b->shape, sizeof a->shape) == 0;
}

static weft_status check_shapes(const xla_call *call, int index) {
    const xla_argument *a = &call->arguments[index];
    const char *name = parameter_at(call, index)->name;
    if (!is_in_batch(call, &a->operand, false) || !is_in_batch(call, &a->result, !call->is_backward) ||
        !is_in_batch(call, &a->gradient, true))
        return FAIL(WEFT_MISMATCH, "the leading axes of '%s' are not the batch that the results have", name);
    if (!have_one_shape(&a->operand, &a->result) || !have_one_shape(&a->operand, &a->gradient))
        return FAIL(WEFT_MISMATCH, "the operand for '%s' has another shape than its result or gradient",
                    name);
    return WEFT_OK;
}

// ---- Values

static weft_status read_values(xla_call *call, const ffi_list *values) {
    size_t needed = 0, given = values ? values->count : 0;
    for (int i = 0; i < parameter_count(call); i++) {
        const weft_type *type = parameter_at(call, i)->type;
        if (type->element) continue;
        if (needed < given) call->arguments[i].value = (const int64_t *)values->data + needed;
        needed += round_up(type->size_bytes, sizeof(int64_t)) / sizeof(int64_t);
    }
    if (needed == given) return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "expected %zu words in the attribute 'values', but found %zu", needed, given);
}

weft_status call_read_arguments(xla_call *call, const ffi_frame *frame, const ffi_list *values) {
    WEFT_TRY(read_tensors(call, frame));
    for (int i = 0; i < parameter_count(call); i++) WEFT_TRY(check_shapes(call, i));
    return read_values(call, values);
}
