// Finite elements: reference cells, bases, topology and the structure of assembly.
#include "keywords.h"

// (dimension, the bits of each corner, the frame of each entity but the cell itself)
static PyObject *fem_cell(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_quadrature_cell kind = WEFT_QUADRATURE_SEGMENT;
    const keyword table[] = {KEYWORD("cell", kind), {0}};
    if (!PARSE_KEYWORDS(table)) return NULL;
    const weft_fem_cell *cell = weft_fem_cell_describe(kind);
    if (!cell) return none_if(succeeded(WEFT_INVALID_ARGUMENT));
    PyObject *frames = PyTuple_New(cell->entity_count - 1);
    for (int i = 0; frames && i < cell->entity_count - 1; i++) {
        PyObject *frame = PyLong_FromLong(weft_fem_entity_frame(cell, &cell->entities[i]));
        if (!frame || PyTuple_SetItem(frames, i, frame) != 0) Py_CLEAR(frames);
    }
    return Py_BuildValue("iy#N", cell->dimension, cell->corner_bits, (Py_ssize_t)cell->corner_count, frames);
}

// (component_count, factor_count, origin, can_share_nodes, and the bytes of the factors, nodes and terms)
static PyObject *fem_basis(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_fem_basis_desc desc = {0};
    const keyword table[] = {
        KEYWORD("cell", desc.cell),
        KEYWORD("family", desc.family),
        KEYWORD("degree", desc.degree),
        KEYWORD("spacing", desc.spacing),
        {0},
    };
    weft_fem_basis *b;
    if (!PARSE_KEYWORDS(table) || !SUCCEEDED_UNLOCKED(weft_fem_basis_create(&desc, &b))) return NULL;
    PyObject *parts = Py_BuildValue(
        "iidNy#y#y#", b->component_count, b->factor_count, b->origin, PyBool_FromLong(b->can_share_nodes),
        b->factors, (Py_ssize_t)sizeof *b->factors * b->piece_count * b->factor_count * b->factor_count,
        b->nodes, (Py_ssize_t)sizeof *b->nodes * b->node_count, b->terms,
        (Py_ssize_t)sizeof *b->terms * b->term_count);
    weft_fem_basis_release(b);
    return parts;
}

static PyObject *fem_count_entities(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_fem_mesh mesh = {0};
    int32_t dimension = 0, count;
    const keyword table[] = {
        KEYWORD("cell", mesh.cell),
        KEYWORD_AS("cell_vertices", mesh.cell_vertices, parse_array),
        KEYWORD("vertex_count", mesh.vertex_count),
        KEYWORD("dimension", dimension),
        {0},
    };
    weft_array *entities;
    if (!PARSE_KEYWORDS(table) ||
        !SUCCEEDED_UNLOCKED(weft_fem_number_entities(&mesh, dimension, &entities, &count)))
        return NULL;
    weft_array_release(entities);
    return PyLong_FromLong(count);
}

static PyObject *fem_find_sides(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_fem_mesh mesh = {0};
    const keyword table[] = {
        KEYWORD("cell", mesh.cell),
        KEYWORD_AS("cell_vertices", mesh.cell_vertices, parse_array),
        KEYWORD("vertex_count", mesh.vertex_count),
        {0},
    };
    weft_fem_sides found;
    if (!PARSE_KEYWORDS(table) || !SUCCEEDED_UNLOCKED(weft_fem_find_sides(&mesh, &found))) return NULL;
    return Py_BuildValue("NNi", new_array(found.sides, NULL), new_array(found.boundary, NULL),
                         found.crowded_side);
}

// (the nodes of each cell, their count, and their signs or None)
static PyObject *fem_number_nodes(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_fem_mesh mesh = {0};
    weft_fem_basis_desc desc = {0};
    const keyword table[] = {
        KEYWORD("cell", mesh.cell),
        KEYWORD_AS("cell_vertices", mesh.cell_vertices, parse_array),
        KEYWORD("vertex_count", mesh.vertex_count),
        KEYWORD("family", desc.family),
        KEYWORD("degree", desc.degree),
        KEYWORD("spacing", desc.spacing),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    desc.cell = mesh.cell;
    weft_fem_basis *basis;
    if (!SUCCEEDED_UNLOCKED(weft_fem_basis_create(&desc, &basis))) return NULL;
    weft_array *cell_nodes, *signs = NULL;
    int32_t count;
    bool ok = SUCCEEDED_UNLOCKED(weft_fem_number_nodes(&mesh, basis, &cell_nodes, &count));
    if (ok && basis->component_count > 1)
        ok = SUCCEEDED_UNLOCKED(weft_fem_orient_nodes(&mesh, basis, &signs));
    weft_fem_basis_release(basis);
    if (!ok) {
        weft_array_release(cell_nodes);
        return NULL;
    }
    return Py_BuildValue("NiN", new_array(cell_nodes, NULL), count,
                         signs ? new_array(signs, NULL) : none_if(true));
}

static PyObject *fem_group(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_fem_groups groups = {0};
    weft_array *keys = NULL, *ranks = NULL;
    const keyword table[] = {
        KEYWORD_AS("keys", keys, parse_array),
        KEYWORD_AS("offsets", groups.offsets, parse_array),
        KEYWORD_AS("items", groups.items, parse_array),
        KEYWORD("ranks", ranks),
        {0},
    };
    return none_if(PARSE_KEYWORDS(table) && SUCCEEDED_UNLOCKED(weft_fem_group(&groups, keys, ranks)));
}

static PyObject *fem_sum_groups(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_fem_groups groups = {0};
    weft_array *dest = NULL, *values = NULL;
    bool adds = false;
    const keyword table[] = {
        KEYWORD_AS("dest", dest, parse_array),
        KEYWORD_AS("values", values, parse_array),
        KEYWORD_AS("offsets", groups.offsets, parse_array),
        KEYWORD_AS("items", groups.items, parse_array),
        KEYWORD("adds", adds),
        {0},
    };
    return none_if(PARSE_KEYWORDS(table) &&
                   SUCCEEDED_UNLOCKED(weft_fem_sum_groups(dest, values, &groups, adds)));
}

static PyObject *fem_pair_nodes(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_array *row_nodes = NULL, *column_nodes = NULL, *rows, *columns;
    const keyword table[] = {
        KEYWORD_AS("row_nodes", row_nodes, parse_array),
        KEYWORD_AS("column_nodes", column_nodes, parse_array),
        {0},
    };
    if (!PARSE_KEYWORDS(table) ||
        !SUCCEEDED_UNLOCKED(weft_fem_pair_nodes(row_nodes, column_nodes, &rows, &columns)))
        return NULL;
    return Py_BuildValue("NN", new_array(rows, NULL), new_array(columns, NULL));
}

PyMethodDef fem_functions[] = {FAST_METHOD("fem_cell", fem_cell, NULL),
                               FAST_METHOD("fem_basis", fem_basis, NULL),
                               FAST_METHOD("fem_count_entities", fem_count_entities, NULL),
                               FAST_METHOD("fem_find_sides", fem_find_sides, NULL),
                               FAST_METHOD("fem_number_nodes", fem_number_nodes, NULL),
                               FAST_METHOD("fem_group", fem_group, NULL),
                               FAST_METHOD("fem_sum_groups", fem_sum_groups, NULL),
                               FAST_METHOD("fem_pair_nodes", fem_pair_nodes, NULL),
                               {0}};
