// Dense fields: their checks, and the step that reads one into a bit for each node.
#include "geometry/levels/levels.h"

weft_status check_dense(const char *name, const weft_marching_desc *desc) {
    const weft_array_info *field = &desc->field->info;
    if (field->type != weft_type_scalar(WEFT_FLOAT32))
        return FAIL(WEFT_MISMATCH, "%s: expected a field of float32, but found %s", name, field->type->name);
    if (field->ndim != 3 || !field->size ||
        max_i64(field->shape[0], max_i64(field->shape[1], field->shape[2])) > INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "%s: expected a field with three extents from 1 to 2^31 - 1, but its shape is %s", name,
                    describe_shape(field->ndim, field->shape).chars);
    WEFT_TRY(check_corners(name, desc->lower, desc->upper));
    return check_extraction(name, field->device, desc->threshold);
}

static unsigned classify_dense(const char *nodes, float threshold) {
    typedef float floats __attribute__((vector_size(16)));
    typedef unsigned lanes __attribute__((vector_size(16)));
    lanes below = {0}, bits = {1, 2, 4, 8};
    for (size_t n = 0; n < WORD_NODES / 4; n++, bits <<= 4) {
        floats values;
        memcpy(&values, nodes + n * sizeof values, sizeof values);
        below |= (lanes)(values < threshold) & bits;
    }
    return ~(below[0] | below[1] | below[2] | below[3]);
}

static void classify_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const node_grid *a = context;
    const long long *strides = a->strides_bytes;
    for (int64_t word = begin; word < end;) {
        int64_t row = word / a->row_words, k = word % a->row_words * WORD_NODES;
        const char *first = a->field + row / a->shape[1] * strides[0] + row % a->shape[1] * strides[1];
        for (; word < end && k < a->shape[2]; word++, k += WORD_NODES) {
            int64_t count = min_i64(WORD_NODES, a->shape[2] - k);
            bool is_dense = count == WORD_NODES && strides[2] == sizeof(float);
            unsigned above = is_dense ? classify_dense(first + k * strides[2], a->threshold) : 0;
            for (int64_t n = 0; !is_dense && n < count; n++) {
                float value;
                memcpy(&value, first + (k + n) * strides[2], sizeof value);
                above |= (unsigned)!(value < a->threshold) << n;
            }
            a->above[word] = above;
        }
    }
}

weft_status classify_nodes(routine *r, const weft_marching_desc *desc, node_grid *out) {
    const weft_array_info *field = &desc->field->info;
    *out = (node_grid){.field = field->data, .threshold = desc->threshold};
    for (int d = 0; d < 3; d++) {
        out->shape[d] = (int)field->shape[d];
        out->strides_bytes[d] = field->strides_bytes[d];
        if (out->shape[d] == 1) return WEFT_OK;
    }
    out->row_words = (field->shape[2] + WORD_NODES - 1) / WORD_NODES;
    out->word_count = field->shape[0] * field->shape[1] * out->row_words;
    WEFT_TRY(routine_scratch(r, sizeof *out->above * (size_t)out->word_count, &out->above));
    return run_step(r, &(level_step){classify_range, "classify_words", out, sizeof *out, out->word_count});
}

weft_status place_dense_points(extraction *e, library_kernel_id kernel, const weft_marching_desc *desc,
                               weft_surface *out) {
    double origin[3], spacing[3];
    lay_out_grid(desc->field->info.shape, desc->lower, desc->upper, origin, spacing);
    float origin32[3], spacing32[3];
    for (int d = 0; d < 3; d++) origin32[d] = (float)origin[d], spacing32[d] = (float)spacing[d];
    const weft_type *vec3 = weft_type_vector(WEFT_FLOAT32, 3);
    return place_points(e, kernel, desc->field, desc->threshold, weft_arg_value(vec3, origin32),
                        weft_arg_value(vec3, spacing32), out);
}
