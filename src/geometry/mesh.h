// What the rest of the library asks of a Mesh.
#ifndef WEFT_GEOMETRY_MESH_H
#define WEFT_GEOMETRY_MESH_H

#include "weft/mesh.h"

// The mesh keeps the reference.
weft_array *mesh_points(const weft_mesh *mesh);
// One without triangles needs no support for them.
bool mesh_has_winding_numbers(const weft_mesh *mesh);

#endif
