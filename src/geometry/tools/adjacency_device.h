// Half-edges, for the CPU and the GPU.
//
// Half-edge 3 t + j is edge j of triangle t, which runs from its corner j + 1 to its corner j + 2. Two are
// *twins* if they, and no others, join the same two vertices.
#ifndef WEFT_GEOMETRY_TOOLS_ADJACENCY_DEVICE_H
#define WEFT_GEOMETRY_TOOLS_ADJACENCY_DEVICE_H

#include "primitives/atomics_device.h"

enum { EDGE_BLOCK = 256, NO_TWIN = -1 };

#ifdef __cplusplus
#define EDGE_FUNCTION static __device__ inline
// The thread's number, or -1 if that is not below `count`.
EDGE_FUNCTION int own_item(int count) {
    long long i = (long long)blockIdx.x * EDGE_BLOCK + threadIdx.x;
    return i < count ? (int)i : -1;
}
#else
#define EDGE_FUNCTION static inline __attribute__((always_inline))
#endif

typedef struct triangle_list {
    char *indices;
    long long row_bytes, column_bytes;
    int count;
    unsigned vertex_limit; // good indices lie below it
} triangle_list;

typedef struct pairing {
    triangle_list triangles;
    int *twins;           // of each half-edge
    bool names_triangles; // at the end, each twin gives way to its triangle
    int *edge_numbers;    // optional then: the number of each twin in its triangle
    int *stray;           // starts as 0; one more than the last triangle with an index out of range
} pairing;

// A GPU sorts the half-edges by their vertices, which puts twins side by side.
typedef struct sorted_pairing {
    pairing pairs;
    int vertex_bits;
    unsigned long long *keys; // 0 for a half-edge that is left out
    int *order;
} sorted_pairing;

typedef struct edge_ends {
    unsigned low, high;
} edge_ends;

// The vertex that lies `ahead` corners on from the one opposite a half-edge.
EDGE_FUNCTION int *corner_of(const triangle_list *list, unsigned half_edge, unsigned ahead) {
    unsigned triangle = half_edge / 3, corner = half_edge - 3 * triangle + ahead;
    corner -= corner < 3 ? 0 : 3;
    return (int *)(list->indices + triangle * list->row_bytes + corner * list->column_bytes);
}

EDGE_FUNCTION edge_ends ends_between(unsigned a, unsigned b) {
    unsigned low = a < b ? a : b;
    edge_ends ends = {low, a ^ b ^ low};
    return ends;
}

// Returns false for a triangle that is left out: one that repeats a vertex, or is a stray, which is noted.
EDGE_FUNCTION bool edges_of(const pairing *p, int triangle, edge_ends out[3]) {
    const triangle_list *list = &p->triangles;
    const char *row = list->indices + triangle * list->row_bytes;
    unsigned a = *(const unsigned *)row, b = *(const unsigned *)(row + list->column_bytes),
             c = *(const unsigned *)(row + 2 * list->column_bytes);
    out[0] = ends_between(b, c);
    out[1] = ends_between(c, a);
    out[2] = ends_between(a, b);
    bool is_stray = a >= list->vertex_limit || b >= list->vertex_limit || c >= list->vertex_limit;
    if (is_stray) shared_max(p->stray, triangle + 1);
    return !is_stray && a != b && b != c && c != a;
}

EDGE_FUNCTION void name_triangle(const pairing *p, int half_edge) {
    int twin = p->twins[half_edge];
    if (twin != NO_TWIN) p->twins[half_edge] = (int)((unsigned)twin / 3);
    if (p->edge_numbers) p->edge_numbers[half_edge] = twin == NO_TWIN ? NO_TWIN : (int)((unsigned)twin % 3);
}

#endif
