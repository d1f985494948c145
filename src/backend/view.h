// A strided view of memory, the one form in which layouts reach a back end.
#ifndef WEFT_BACKEND_VIEW_H
#define WEFT_BACKEND_VIEW_H

#include "base/base.h"
#include "weft/type.h"

typedef struct view {
    char *data;
    int64_t element_bytes;
    int ndim;
    int64_t shape[WEFT_MAX_DIMS], strides_bytes[WEFT_MAX_DIMS];
} view;

static inline view view_of_bytes(const void *data, size_t size_bytes) {
    return (view){(char *)data, 1, 1, {(int64_t)size_bytes}, {1}};
}

int64_t view_size(const view *v);
bool view_is_dense(const view *v);
void view_make_dense(view *v);
// The lowest address that the view reaches, and the bytes from there to its highest.
char *view_extent(const view *v, size_t *out_size_bytes);
// The bytes that a view covers within one `period`.
int64_t view_width_within(const view *v, int64_t period);
// Whether two views may share a byte.
bool views_overlap(const view *a, const view *b);
// Whether two elements of the view may share a byte.
bool view_overlaps_itself(const view *v);
bool views_equal(const view *a, const view *b);
// Gives both views four dimensions, and merges neighbours that run on without a gap in both.
void views_simplify(view *a, view *b);
// If simplified views are dense along different dimensions, neither of them short, reorders both so that
// `source` is dense along dimension 2 and `dest` along dimension 3.
bool views_arrange_transpose(view *dest, view *source);

#endif
