// Adjacency, edge flips and oriented boxes.
#include "keywords.h"

// Takes over the arrays.
static PyObject *tuple_of_arrays(weft_array *const *arrays, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; i < count; i++) {
        if (!tuple) {
            weft_array_release(arrays[i]);
            continue;
        }
        PyObject *item = new_array(arrays[i], NULL);
        if (!item || PyTuple_SetItem(tuple, i, item) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *triangle_adjacency(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_adjacency_desc desc = {0};
    bool with_edges = false;
    const keyword table[] = {
        KEYWORD_AS("indices", desc.indices, parse_array),
        KEYWORD("vertex_count", desc.vertex_count),
        KEYWORD("with_edges", with_edges),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_array *found[2];
    bool ok = SUCCEEDED_UNLOCKED(weft_triangle_adjacency(&desc, &found[0], with_edges ? &found[1] : NULL));
    return ok ? tuple_of_arrays(found, 1 + with_edges) : NULL;
}

static PyObject *delaunay_flip(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_flip_desc desc = {0};
    const keyword table[] = {
        KEYWORD_AS("positions", desc.positions, parse_array),
        KEYWORD_AS("indices", desc.indices, parse_array),
        KEYWORD("ref_positions", desc.ref_positions),
        KEYWORD("max_passes", desc.max_passes),
        KEYWORD("area_epsilon", desc.area_epsilon),
        KEYWORD("ref_area_epsilon", desc.ref_area_epsilon),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_array *count;
    return SUCCEEDED_UNLOCKED(weft_delaunay_flip(&desc, &count)) ? new_array(count, NULL) : NULL;
}

static PyObject *oriented_boxes(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_box_search search = {0};
    weft_boxes_desc desc = {.search = &search};
    const keyword table[] = {
        KEYWORD_AS("points", desc.points, parse_array),
        KEYWORD("offsets", desc.offsets),
        KEYWORD("measure", desc.measure),
        KEYWORD("num_samples", search.num_samples),
        KEYWORD("include_axis_aligned", search.include_axis_aligned),
        KEYWORD("include_pca", search.include_pca),
        KEYWORD("num_refine_starts", search.num_refine_starts),
        KEYWORD("num_refine_iterations", search.num_refine_iterations),
        KEYWORD("num_refine_samples", search.num_refine_samples),
        KEYWORD("num_spin_samples", search.num_spin_samples),
        KEYWORD("max_search_points", search.max_search_points),
        KEYWORD("max_points_per_shape", desc.max_points_per_shape),
        KEYWORD("trusts_offsets", desc.trusts_offsets),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_boxes boxes;
    if (!SUCCEEDED_UNLOCKED(weft_oriented_boxes(&desc, &boxes))) return NULL;
    return tuple_of_arrays((weft_array *[]){boxes.transforms, boxes.extents, boxes.measures}, 3);
}

PyMethodDef mesh_tool_functions[] = {FAST_METHOD("triangle_adjacency", triangle_adjacency, NULL),
                                     FAST_METHOD("delaunay_flip", delaunay_flip, NULL),
                                     FAST_METHOD("oriented_boxes", oriented_boxes, NULL),
                                     {0}};
