// Marching cubes, surface nets and swept volumes.
#include "keywords.h"

// ---- Arguments

// An optional corner of a grid.
typedef struct corner {
    float storage[3];
    const float *given; // NULL for None
} corner;

static int parse_corner(PyObject *object, void *out) {
    corner *c = out;
    if (object == Py_None) return true;
    c->given = c->storage;
    return PyArg_Parse(object, "(fff)", &c->storage[0], &c->storage[1], &c->storage[2]);
}

static weft_status call_field(void *function, weft_array *points, weft_array **out_values) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *argument = new_array(weft_array_retain(points), NULL);
    PyObject *result = argument ? PyObject_CallOneArg(function, argument) : NULL;
    weft_array *values = NULL;
    weft_status status = result && parse_array(result, &values) ? WEFT_OK : defer_exception();
    if (status == WEFT_OK) *out_values = weft_array_retain(values);
    Py_XDECREF(argument);
    Py_XDECREF(result);
    PyGILState_Release(lock);
    return status;
}

static int parse_field(PyObject *object, void *out) {
    weft_implicit_field *field = out;
    PyObject *function = NULL;
    const keyword table[] = {
        KEYWORD("function", function),
        KEYWORD("device", field->device),
        KEYWORD("threshold", field->threshold),
        KEYWORD("lipschitz_bound", field->lipschitz_bound),
        {0},
    };
    if (!parse_dict("an implicit field", table, object)) return false;
    field->evaluate = call_field;
    field->user = function;
    return true;
}

static void release_sweep(weft_sweep *sweep) { PyMem_Free((void *)sweep->meshes); }
#define SWEEP(name) __attribute__((cleanup(release_sweep))) weft_sweep name = {0}

static int parse_sweep(PyObject *object, void *out) {
    weft_sweep *sweep = out;
    PyObject *given = NULL;
    const keyword table[] = {
        KEYWORD_AS("meshes", given, parse_tuple),
        KEYWORD_AS("transforms", sweep->transforms, parse_array),
        {0},
    };
    if (!parse_dict("a sweep", table, object)) return false;
    sweep->mesh_count = (int)PyTuple_GET_SIZE(given);
    weft_mesh **meshes = PyMem_Calloc((size_t)sweep->mesh_count, sizeof(weft_mesh *));
    sweep->meshes = meshes;
    if (!meshes) return PyErr_NoMemory() != NULL;
    for (int m = 0; m < sweep->mesh_count; m++) {
        if (!parse_mesh(PyTuple_GET_ITEM(given, m), &meshes[m])) return false;
    }
    return true;
}

// ---- Dense fields

// With a topology it makes surface nets, and with None it marches cubes.
static PyObject *dense_level_set(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_marching_desc desc = {0};
    corner lower = {0}, upper = {0};
    PyObject *given_topology = NULL;
    const keyword table[] = {
        KEYWORD_AS("field", desc.field, parse_array), KEYWORD("threshold", desc.threshold),
        KEYWORD_AS("lower", lower, parse_corner),     KEYWORD_AS("upper", upper, parse_corner),
        KEYWORD("topology", given_topology),          {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    desc.lower = lower.given;
    desc.upper = upper.given;
    weft_surface surface;
    weft_topology topology;
    bool ok = given_topology == Py_None
                  ? SUCCEEDED_UNLOCKED(weft_marching_cubes(&desc, &surface))
                  : parse_unsigned(given_topology, &topology) &&
                        SUCCEEDED_UNLOCKED(weft_surface_nets(&desc, topology, &surface));
    return ok ? surface_pair(&surface) : NULL;
}

// The bytes of each table, by its name.
static PyObject *marching_tables(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
#define BYTES(table) #table, (const char *)tables->table, (Py_ssize_t)sizeof tables->table
    const weft_marching_tables *tables = weft_marching_cubes_tables();
    return Py_BuildValue("{sy# sy# sy# sy#}", BYTES(corners), BYTES(edges), BYTES(triangle_counts),
                         BYTES(triangles));
}

// ---- Sparse marching cubes

static PyObject *lipschitz_octree(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_octree_desc desc = {0};
    const keyword table[] = {
        KEYWORD_AS("field", desc.field, parse_field),
        KEYWORD_AS("origin", desc.origin, parse_double_triple),
        KEYWORD("root_width", desc.root_width),
        KEYWORD("depth", desc.depth),
        {0},
    };
    weft_array *cells;
    bool ok = PARSE_KEYWORDS(table) && SUCCEEDED_UNLOCKED(weft_lipschitz_octree(&desc, &cells));
    return ok ? new_array(cells, NULL) : NULL;
}

static PyObject *marching_cubes_from_cells(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_cells_desc desc = {0};
    const keyword table[] = {
        KEYWORD_AS("cells", desc.cells, parse_array),
        KEYWORD_AS("corner_values", desc.corner_values, parse_array),
        KEYWORD_AS("origin", desc.origin, parse_double_triple),
        KEYWORD("cell_width", desc.cell_width),
        KEYWORD("threshold", desc.threshold),
        {0},
    };
    weft_surface surface;
    bool ok = PARSE_KEYWORDS(table) && SUCCEEDED_UNLOCKED(weft_marching_cubes_from_cells(&desc, &surface));
    return ok ? surface_pair(&surface) : NULL;
}

// Returns the surface and the statistics.
static PyObject *sparse_marching_cubes(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_sparse_marching_desc desc = {0};
    corner lower = {0}, upper = {0};
    const keyword table[] = {
        KEYWORD_AS("field", desc.field, parse_field),
        KEYWORD_AS("shape", desc.shape, parse_int64_triple),
        KEYWORD_AS("lower", lower, parse_corner),
        KEYWORD_AS("upper", upper, parse_corner),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    desc.lower = lower.given;
    desc.upper = upper.given;
    weft_surface surface;
    weft_sparse_stats stats;
    if (!SUCCEEDED_UNLOCKED(weft_sparse_marching_cubes(&desc, &surface, &stats))) return NULL;
#define STAT(name) #name, (long long)stats.name
    return Py_BuildValue("N {sL sL sL sL sL}", surface_pair(&surface), STAT(leaf_cells), STAT(unique_corners),
                         STAT(field_evaluations), STAT(resolution), STAT(culled_cells));
}

// ---- Swept volumes

static PyObject *box_corners(const weft_box *box) {
    const float *lower = box->lower, *upper = box->upper;
    return Py_BuildValue("(fff)(fff)", lower[0], lower[1], lower[2], upper[0], upper[1], upper[2]);
}

static PyObject *swept_bounds(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    SWEEP(sweep);
    double padding = 0;
    const keyword table[] = {KEYWORD_AS("sweep", sweep, parse_sweep), KEYWORD("padding", padding), {0}};
    weft_box box;
    bool ok = PARSE_KEYWORDS(table) && SUCCEEDED_UNLOCKED(weft_swept_bounds(&sweep, padding, &box));
    return ok ? box_corners(&box) : NULL;
}

typedef struct swept_argument {
    weft_swept_desc desc;
    int64_t resolution[3];
    corner lower, upper;
} swept_argument;

static void release_swept(swept_argument *a) { release_sweep(&a->desc.sweep); }
#define SWEPT(name) __attribute__((cleanup(release_swept))) swept_argument name = {0}

static int parse_swept(PyObject *object, void *out) {
    swept_argument *a = out;
    PyObject *resolution = NULL;
    const keyword table[] = {
        KEYWORD_AS("sweep", a->desc.sweep, parse_sweep),
        KEYWORD("sign_mode", a->desc.sign_mode),
        KEYWORD("voxel_size", a->desc.voxel_size),
        KEYWORD("resolution", resolution),
        KEYWORD_AS("lower", a->lower, parse_corner),
        KEYWORD_AS("upper", a->upper, parse_corner),
        {0},
    };
    if (!parse_dict("a swept volume", table, object)) return false;
    a->desc.lower = a->lower.given;
    a->desc.upper = a->upper.given;
    if (resolution == Py_None) return true;
    a->desc.resolution = a->resolution;
    return parse_int64_triple(resolution, a->resolution);
}

// (swept). Returns the field and its corners.
static PyObject *swept_field(PyObject *Py_UNUSED(module), PyObject *given) {
    SWEPT(a);
    weft_array *field;
    weft_box box;
    bool ok = parse_swept(given, &a) && SUCCEEDED_UNLOCKED(weft_swept_field(&a.desc, &field, &box));
    return ok ? Py_BuildValue("NN", new_array(field, NULL), box_corners(&box)) : NULL;
}

// (swept, threshold)
static PyObject *swept_surface(PyObject *Py_UNUSED(module), PyObject *args) {
    SWEPT(a);
    float threshold;
    weft_surface surface;
    bool ok = PyArg_ParseTuple(args, "O&f", parse_swept, &a, &threshold) &&
              SUCCEEDED_UNLOCKED(weft_swept_surface(&a.desc, threshold, &surface));
    return ok ? surface_pair(&surface) : NULL;
}

PyMethodDef level_functions[] = {
    FAST_METHOD("dense_level_set", dense_level_set, NULL),
    {"marching_tables", marching_tables, METH_NOARGS, NULL},
    FAST_METHOD("lipschitz_octree", lipschitz_octree, NULL),
    FAST_METHOD("marching_cubes_from_cells", marching_cubes_from_cells, NULL),
    FAST_METHOD("sparse_marching_cubes", sparse_marching_cubes, NULL),
    FAST_METHOD("swept_bounds", swept_bounds, NULL),
    {"swept_field", swept_field, METH_O, NULL},
    {"swept_surface", swept_surface, METH_VARARGS, NULL},
    {0},
};
