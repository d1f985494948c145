// The types of trees.c, which module.c lists.
#ifndef WEFT_PYTHON_TREES_H
#define WEFT_PYTHON_TREES_H

#include "ext.h"

extern PyTypeObject bvh_type, mesh_type, hash_grid_type;

#endif
