// Bvh, Mesh and HashGrid. The classes of the package add Warp's signatures.

#include "keywords.h"

static PyObject *refuse_again(void) {
    return PyErr_Format(PyExc_TypeError, "the object cannot be initialized twice");
}

// ---- Bvh

typedef struct bvh_object {
    PyObject_HEAD
    weft_bvh *bvh;
} bvh_object;

static weft_bvh *bvh_of(PyObject *self) { return ((bvh_object *)self)->bvh; }

static void bvh_dealloc(PyObject *self) {
    weft_bvh_release(bvh_of(self));
    Py_TYPE(self)->tp_free(self);
}

// Returns the id.
static PyObject *bvh_make(PyObject *self, KEYWORD_ARGUMENTS) {
    if (bvh_of(self)) return refuse_again();
    weft_bvh_desc desc = {0};
    const keyword table[] = {
        KEYWORD_AS("lowers", desc.lowers, parse_array),
        KEYWORD_AS("uppers", desc.uppers, parse_array),
        KEYWORD("groups", desc.groups),
        KEYWORD("builder", desc.builder),
        KEYWORD("leaf_size", desc.leaf_size),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    if (!SUCCEEDED_UNLOCKED(weft_bvh_create(&desc, &((bvh_object *)self)->bvh))) return NULL;
    return PyLong_FromUnsignedLongLong(weft_bvh_id(bvh_of(self)));
}

static PyObject *bvh_refit(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(SUCCEEDED_UNLOCKED(weft_bvh_refit(bvh_of(self))));
}

// _rebuild(builder)
static PyObject *bvh_rebuild(PyObject *self, PyObject *args) {
    int builder;
    return none_if(PyArg_ParseTuple(args, "i", &builder) &&
                   SUCCEEDED_UNLOCKED(weft_bvh_rebuild(bvh_of(self), (weft_bvh_builder)builder)));
}

static PyMethodDef bvh_methods[] = {
    FAST_METHOD("_create", bvh_make, NULL),
    {"refit", bvh_refit, METH_NOARGS,
     "Fits the tree to what `lowers` and `uppers` hold now, and keeps its shape."},
    {"_rebuild", bvh_rebuild, METH_VARARGS, NULL},
    {0},
};

PyTypeObject bvh_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Bvh",
    .tp_basicsize = sizeof(bvh_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = bvh_dealloc,
    .tp_methods = bvh_methods,
};

// ---- Mesh

typedef struct mesh_object {
    PyObject_HEAD
    weft_mesh *mesh;
} mesh_object;

static weft_mesh *mesh_of(PyObject *self) { return ((mesh_object *)self)->mesh; }

int parse_mesh(PyObject *object, void *out) {
    if (!PyObject_TypeCheck(object, &mesh_type)) {
        PyErr_Format(PyExc_TypeError, "expected a Mesh, but found %s", Py_TYPE(object)->tp_name);
        return false;
    }
    *(weft_mesh **)out = mesh_of(object);
    return true;
}

static void mesh_dealloc(PyObject *self) {
    weft_mesh_release(mesh_of(self));
    Py_TYPE(self)->tp_free(self);
}

// Returns the id.
static PyObject *mesh_make(PyObject *self, KEYWORD_ARGUMENTS) {
    if (mesh_of(self)) return refuse_again();
    weft_mesh_desc desc = {0};
    const keyword table[] = {
        KEYWORD_AS("points", desc.points, parse_array),
        KEYWORD_AS("indices", desc.indices, parse_array),
        KEYWORD("velocities", desc.velocities),
        KEYWORD("groups", desc.groups),
        KEYWORD("support_winding_number", desc.support_winding_number),
        KEYWORD("builder", desc.builder),
        KEYWORD("leaf_size", desc.leaf_size),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    if (!SUCCEEDED_UNLOCKED(weft_mesh_create(&desc, &((mesh_object *)self)->mesh))) return NULL;
    return PyLong_FromUnsignedLongLong(weft_mesh_id(mesh_of(self)));
}

static PyObject *mesh_refit(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(SUCCEEDED_UNLOCKED(weft_mesh_refit(mesh_of(self))));
}

static PyObject *mesh_rebuild(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(SUCCEEDED_UNLOCKED(weft_mesh_rebuild(mesh_of(self))));
}

// These two keep the interpreter's lock, since they replace the mesh's arrays.
static PyObject *mesh_set_points(PyObject *self, PyObject *given) {
    weft_array *points;
    return none_if(parse_array(given, &points) && succeeded(weft_mesh_set_points(mesh_of(self), points)));
}

static PyObject *mesh_set_velocities(PyObject *self, PyObject *given) {
    weft_array *velocities = NULL;
    return none_if(parse_optional_array(given, &velocities) &&
                   succeeded(weft_mesh_set_velocities(mesh_of(self), velocities)));
}

static PyMethodDef mesh_methods[] = {
    FAST_METHOD("_create", mesh_make, NULL),
    {"refit", mesh_refit, METH_NOARGS, "Fits the tree to where the points are now, and keeps its shape."},
    {"rebuild", mesh_rebuild, METH_NOARGS,
     "Builds the tree again, which pays once triangles have moved far."},
    {"_set_points", mesh_set_points, METH_O, NULL},
    {"_set_velocities", mesh_set_velocities, METH_O, NULL},
    {0},
};

PyTypeObject mesh_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Mesh",
    .tp_basicsize = sizeof(mesh_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = mesh_dealloc,
    .tp_methods = mesh_methods,
};

// ---- HashGrid

typedef struct grid_object {
    PyObject_HEAD
    weft_hash_grid *grid;
} grid_object;

static weft_hash_grid *grid_of(PyObject *self) { return ((grid_object *)self)->grid; }

static void grid_dealloc(PyObject *self) {
    weft_hash_grid_release(grid_of(self));
    Py_TYPE(self)->tp_free(self);
}

// Returns the id.
static PyObject *grid_make(PyObject *self, KEYWORD_ARGUMENTS) {
    if (grid_of(self)) return refuse_again();
    weft_hash_grid_desc desc = {0};
    const keyword table[] = {
        KEYWORD_AS("dims", desc.dims, parse_int64_triple),
        KEYWORD("device", desc.device),
        KEYWORD("dtype", desc.type),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    if (!SUCCEEDED_UNLOCKED(weft_hash_grid_create(&desc, &((grid_object *)self)->grid))) return NULL;
    return PyLong_FromUnsignedLongLong(weft_hash_grid_id(grid_of(self)));
}

// _build(points, cell_size, groups). It keeps the interpreter's lock, since it may replace the grid's arrays.
static PyObject *grid_build(PyObject *self, PyObject *args) {
    weft_array *points, *groups = NULL;
    double cell_size;
    return none_if(
        PyArg_ParseTuple(args, "O&dO&", parse_array, &points, &cell_size, parse_optional_array, &groups) &&
        succeeded(weft_hash_grid_build(grid_of(self), points, cell_size, groups)));
}

// _reserve(point_count, with_groups)
static PyObject *grid_reserve(PyObject *self, PyObject *args) {
    long long count;
    int with_groups;
    return none_if(PyArg_ParseTuple(args, "Lp", &count, &with_groups) &&
                   succeeded(weft_hash_grid_reserve(grid_of(self), count, with_groups)));
}

static PyMethodDef grid_methods[] = {
    FAST_METHOD("_create", grid_make, NULL),
    {"_build", grid_build, METH_VARARGS, NULL},
    {"_reserve", grid_reserve, METH_VARARGS, NULL},
    {0},
};

PyTypeObject hash_grid_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.HashGrid",
    .tp_basicsize = sizeof(grid_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = grid_dealloc,
    .tp_methods = grid_methods,
};
