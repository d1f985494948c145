// Arithmetic on strided views.
#include "backend/view.h"

int64_t view_size(const view *v) {
    int64_t size = 1;
    for (int d = 0; d < v->ndim; d++) size *= v->shape[d];
    return size;
}

bool view_is_dense(const view *v) {
    int64_t expected = v->element_bytes;
    for (int d = v->ndim - 1; d >= 0; expected *= v->shape[d--]) {
        if (v->shape[d] != 1 && v->strides_bytes[d] != expected) return view_size(v) == 0;
    }
    return true;
}

void view_make_dense(view *v) {
    int64_t stride = v->element_bytes;
    for (int d = v->ndim - 1; d >= 0; stride *= v->shape[d--]) v->strides_bytes[d] = stride;
}

char *view_extent(const view *v, size_t *out_size_bytes) {
    int64_t low = 0, high = v->element_bytes;
    *out_size_bytes = 0;
    if (!view_size(v)) return v->data;
    for (int d = 0; d < v->ndim; d++)
        *(v->strides_bytes[d] < 0 ? &low : &high) += (v->shape[d] - 1) * v->strides_bytes[d];
    *out_size_bytes = (size_t)(high - low);
    return (char *)((uintptr_t)v->data + (uintptr_t)low);
}

int64_t view_width_within(const view *v, int64_t period) {
    int64_t width = v->element_bytes;
    for (int d = 0; d < v->ndim; d++)
        width += v->strides_bytes[d] % period ? (v->shape[d] - 1) * llabs(v->strides_bytes[d]) : 0;
    return width;
}

bool views_overlap(const view *a, const view *b) {
    size_t a_bytes, b_bytes;
    uintptr_t a_low = (uintptr_t)view_extent(a, &a_bytes), b_low = (uintptr_t)view_extent(b, &b_bytes);
    if (!a_bytes || !b_bytes || a_low >= b_low + b_bytes || b_low >= a_low + a_bytes) return false;
    // Columns of one table interleave without touching.
    for (int d = 0; d < a->ndim; d++) {
        int64_t period = llabs(a->strides_bytes[d]);
        int64_t phase = period ? ((int64_t)(b_low - a_low) % period + period) % period : 0;
        if (period && phase >= view_width_within(a, period) && phase + view_width_within(b, period) <= period)
            return false;
    }
    return true;
}

// Each dimension has to step over all that the dimensions with smaller strides reach.
bool view_overlaps_itself(const view *v) {
    for (int d = 0; d < v->ndim && view_size(v); d++) {
        int64_t stride = llabs(v->strides_bytes[d]), reach = v->element_bytes;
        for (int other = 0; other < v->ndim; other++) {
            int64_t smaller = llabs(v->strides_bytes[other]);
            if (other != d && smaller <= stride) reach += smaller * (v->shape[other] - 1);
        }
        if (v->shape[d] > 1 && stride < reach) return true;
    }
    return false;
}

bool views_equal(const view *a, const view *b) {
    bool equal = a->data == b->data && a->ndim == b->ndim && a->element_bytes == b->element_bytes;
    for (int d = 0; equal && d < a->ndim; d++)
        equal = a->shape[d] == b->shape[d] && a->strides_bytes[d] == b->strides_bytes[d];
    return equal;
}

void views_simplify(view *a, view *b) {
    view x = {a->data, a->element_bytes, WEFT_MAX_DIMS, {1, 1, 1, 1}, {0, 0, 0, a->element_bytes}}, y = x;
    y.data = b->data;
    for (int d = a->ndim - 1, at = WEFT_MAX_DIMS - 1; d >= 0; d--) {
        if (a->shape[d] == 1) continue;
        bool runs_on = a->strides_bytes[d] == x.shape[at] * x.strides_bytes[at] &&
                       b->strides_bytes[d] == y.shape[at] * y.strides_bytes[at];
        if (!runs_on) {
            at -= x.shape[at] > 1;
            x.strides_bytes[at] = a->strides_bytes[d];
            y.strides_bytes[at] = b->strides_bytes[d];
        }
        y.shape[at] = x.shape[at] *= a->shape[d];
    }
    *a = x;
    *b = y;
}

static int dense_dimension(const view *v) {
    enum { LEAST_EXTENT = 8 };
    int d = v->ndim - 1;
    while (d >= 0 && (v->strides_bytes[d] != v->element_bytes || v->shape[d] < LEAST_EXTENT)) d--;
    return d;
}

bool views_arrange_transpose(view *dest, view *source) {
    int order[WEFT_MAX_DIMS] = {[2] = dense_dimension(source), dense_dimension(dest)};
    if (order[2] < 0 || order[3] < 0 || order[2] == order[3]) return false;
    for (int d = 0, at = 0; d < WEFT_MAX_DIMS; d++) {
        if (d != order[2] && d != order[3]) order[at++] = d;
    }
    view to = *dest, from = *source;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        dest->shape[d] = source->shape[d] = to.shape[order[d]];
        dest->strides_bytes[d] = to.strides_bytes[order[d]];
        source->strides_bytes[d] = from.strides_bytes[order[d]];
    }
    return true;
}
