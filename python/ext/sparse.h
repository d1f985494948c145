// BSR matrices as arguments.
#ifndef WEFT_PYTHON_SPARSE_H
#define WEFT_PYTHON_SPARSE_H

#include "keywords.h"

typedef struct matrix_argument {
    weft_bsr matrix;
    PyObject *given; // the dict, or NULL
    weft_bsr before; // as it was given; the dict keeps these arrays alive
} matrix_argument;

static inline void release_matrix(matrix_argument *m) { weft_bsr_release(&m->matrix); }
#define MATRIX(name) __attribute__((cleanup(release_matrix))) matrix_argument name = {0}

// An "O&" converter from what `BsrMatrix._parts()` gives, into a MATRIX. None leaves that zeroed.
int parse_matrix(PyObject *object, void *out);
// A new dict of the parts, without those that are NULL.
PyObject *parts_of_matrix(const weft_bsr *matrix);

#endif
