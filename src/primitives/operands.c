#include "primitives/operands.h"

weft_status resolve_count(const char *call, int64_t available, int64_t *count) {
    if (*count == WEFT_ALL) *count = available;
    if (*count < 0 || *count > available)
        return FAIL(WEFT_MISMATCH, "%s: expected a count from 0 to %" PRId64 ", but found %" PRId64, call,
                    available, *count);
    return WEFT_OK;
}

weft_status line_of(const char *call, const char *role, const weft_array *array, int64_t count, view *out) {
    const view *v = &array->view;
    *out = (view){v->data,
                  v->element_bytes,
                  1,
                  {count},
                  {array->info.is_contiguous ? v->element_bytes : v->strides_bytes[0]}};
    if (array->info.size < count)
        return FAIL(WEFT_MISMATCH, "%s: expected at least %" PRId64 " elements in %s, but found %" PRId64,
                    call, count, role, array->info.size);
    if (count && v->ndim > 1 && !array->info.is_contiguous)
        return FAIL(WEFT_MISMATCH, "%s: expected %s to be contiguous or one-dimensional", call, role);
    return WEFT_OK;
}

weft_status dense_line(const char *call, const char *role, const weft_array *array, int64_t count,
                       view *out) {
    if (!array->info.is_contiguous)
        return FAIL(WEFT_MISMATCH, "%s: expected %s to be contiguous", call, role);
    return line_of(call, role, array, count, out);
}

weft_status require_elements(const char *call, const char *role, const weft_array *array,
                             const weft_type *type) {
    if (array->info.type == type) return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "%s: expected %s to hold %s, but found %s", call, role, type->name,
                array->info.type->name);
}

weft_status require_apart(const char *call, const char *roles, const view *a, const view *b) {
    if (!view_size(a) || !view_size(b) || !views_overlap(a, b)) return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "%s: %s overlap in memory", call, roles);
}
