// The tables of a cube, in the form that steps read. Corners, edges and cases have the numbers of
// weft_marching_tables. Face 2 * axis is the low one along that axis, and the next is the high one.
#ifndef WEFT_GEOMETRY_LEVELS_CUBE_DEVICE_H
#define WEFT_GEOMETRY_LEVELS_CUBE_DEVICE_H

enum { CORNERS = 8, EDGES = 12, FACES = 6, CASES = 256, ALL_EDGES = (1 << EDGES) - 1 };

typedef struct cube_shape {
    unsigned char corner_offsets[CORNERS][3];
    unsigned char edge_corners[EDGES][2]; // the lower one first
    // A place has a bit for each axis along which the edge's start is offset, and above those its own axis.
    unsigned char edge_places[EDGES], edge_at_place[3 << 3];
    unsigned short face_edges[FACES]; // a bit for each
} cube_shape;

// For each case: four bits for each edge of each triangle, and the number of triangles in the top four.
typedef struct cube_triangles {
    unsigned long long of_case[CASES];
} cube_triangles;
enum { TRIANGLE_COUNT_SHIFT = 60 };

// A sheet is a connected part of the surface in a cube.
typedef struct cube_sheets {
    unsigned long long of_case[CASES];  // SHEET_BITS for each sheet, with a bit for each edge that it meets
    unsigned char twice_crossed[CASES]; // the face that one sheet crosses twice, or NO_FACE
} cube_sheets;
enum { SHEET_BITS = 16, NO_FACE = FACES };

#endif
