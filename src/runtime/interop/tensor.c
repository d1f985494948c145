// Tensors of scalars as arrays, whose elements may take the last axes.
#include "runtime/interop/tensor.h"

#include <inttypes.h>

element_axes axes_of_element(const weft_type *type) {
    if (type->kind == WEFT_TYPE_STRUCT)
        return (element_axes){weft_type_scalar(WEFT_UINT8), 1, {(int64_t)type->size_bytes}};
    int ndim = type->kind == WEFT_TYPE_MATRIX ? 2 : 1;
    if (type->kind == WEFT_TYPE_SCALAR) ndim = 0;
    return (element_axes){weft_type_scalar(type->scalar), ndim, {type->rows, type->columns}};
}

static bool can_read(const weft_type *wanted, const weft_type *found) {
    if (wanted == found || (wanted->scalar == WEFT_BFLOAT16 && found->scalar == WEFT_UINT16)) return true;
    return wanted->size_bytes == found->size_bytes && scalar_is_int(wanted->scalar) &&
           (scalar_is_int(found->scalar) || found->scalar == WEFT_BOOL);
}

static weft_status check_element(const weft_tensor_desc *desc, const int64_t *strides_bytes,
                                 const weft_type *type, const element_axes *element) {
    int first = desc->ndim - element->ndim;
    if (first < 0 || (element->ndim && memcmp(desc->shape + first, element->shape,
                                              (size_t)element->ndim * sizeof(int64_t)) != 0)) {
        return FAIL(WEFT_MISMATCH, "expected a tensor whose shape ends in %s for elements of %s",
                    describe_shape(element->ndim, element->shape).chars, type->name);
    }
    for (int d = 0; d < first; d++) {
        if (!desc->shape[d]) return WEFT_OK;
    }
    int64_t dense = (int64_t)element->scalar->size_bytes;
    for (int d = desc->ndim - 1; strides_bytes && d >= first; dense *= desc->shape[d--]) {
        if (desc->shape[d] < 2 || strides_bytes[d] == dense) continue;
        return FAIL(WEFT_MISMATCH,
                    "the components of a %s must be contiguous, but axis %d has a stride of %" PRId64
                    " bytes, not %" PRId64,
                    type->name, d, strides_bytes[d], dense);
    }
    return WEFT_OK;
}

// `out->ndim` is 0 for a tensor that is one element.
static weft_status describe_array(const weft_tensor_desc *desc, const int64_t *strides_bytes,
                                  weft_array_desc *out) {
    REQUIRE(desc);
    if ((unsigned)desc->scalar >= WEFT_SCALAR_COUNT || desc->ndim < 0 || (desc->ndim && !desc->shape))
        return FAIL(WEFT_INVALID_ARGUMENT, "expected a scalar type and a shape for a tensor");
    const weft_type *found = weft_type_scalar(desc->scalar), *type = desc->type ? desc->type : found;
    if (type->is_generic || type->kind == WEFT_TYPE_ARRAY)
        return FAIL(WEFT_INVALID_ARGUMENT, "the elements of an array cannot be of type %s", type->name);
    element_axes element = axes_of_element(type);
    if (!can_read(element.scalar, found))
        return FAIL(WEFT_MISMATCH, "a tensor of %s cannot be read as %s without a copy", found->name,
                    type->name);
    WEFT_TRY(check_element(desc, strides_bytes, type, &element));
    *out = (weft_array_desc){type, desc->device, desc->ndim - element.ndim, {1}, .memory = desc->memory};
    if (out->ndim > WEFT_MAX_DIMS) {
        return FAIL(WEFT_MISMATCH, "an array has at most %d dimensions, but this one of %s would have %d",
                    WEFT_MAX_DIMS, type->name, out->ndim);
    }
    for (int d = 0; d < out->ndim; d++) out->shape[d] = desc->shape[d];
    return WEFT_OK;
}

weft_status weft_array_wrap_tensor(const weft_tensor_desc *desc, const weft_foreign_memory *memory,
                                   weft_array **out) {
    REQUIRE(memory);
    weft_array_desc described = {0};
    weft_status status = describe_array(desc, memory->strides_bytes, &described);
    if (status != WEFT_OK) {
        if (out) *out = NULL;
        if (memory->release) memory->release(memory->owner);
        return status;
    }
    weft_foreign_memory elements = *memory;
    if (!described.ndim) elements.strides_bytes = NULL;
    return weft_array_wrap(&described, &elements, out);
}
