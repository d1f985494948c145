// The steps that pair the edges of triangles, for the CPU and the GPU.
//
// Half-edge 3 t + j is edge j of triangle t, which runs from its corner j + 1 to its corner j + 2. The first
// half-edge between two vertices takes a slot in a hash table, and those that find it there become its mates.
// Which is first depends on the threads, but the twins do not.
#ifndef WEFT_GEOMETRY_TOOLS_ADJACENCY_DEVICE_H
#define WEFT_GEOMETRY_TOOLS_ADJACENCY_DEVICE_H

#include "primitives/atomics_device.h"

#ifdef __cplusplus
#define EDGE_FUNCTION static __device__ inline
#else
#define EDGE_FUNCTION static inline __attribute__((always_inline))
#endif

enum { EDGE_BLOCK = 256, NO_TWIN = -1 };
enum { BUCKET_SLOTS = 8, NEAR_PROBES = 4 };
// Slots and mates hold a half-edge plus one, or else these.
enum { VACANT = 0, CROWDED = -1 };

typedef struct triangle_list {
    char *indices;
    long long row_bytes, column_bytes;
    int count;
    unsigned vertex_limit; // good indices lie below it
} triangle_list;

typedef struct pairing {
    triangle_list triangles;
    unsigned bucket_count; // there are more slots than half-edges
    int *slots, *mates;    // start as VACANT
    int *stray;            // one more than the last triangle that has an index out of range; starts as 0
    // The results for each half-edge. Any may be NULL.
    int *twins, *neighbors, *neighbor_edges;
} pairing;

// The vertex that lies `ahead` corners on from the one opposite a half-edge.
EDGE_FUNCTION int *corner_of(const triangle_list *list, unsigned half_edge, unsigned ahead) {
    unsigned triangle = half_edge / 3, corner = half_edge - 3 * triangle + ahead;
    corner -= corner < 3 ? 0 : 3;
    return (int *)(list->indices + triangle * list->row_bytes + corner * list->column_bytes);
}

// The finalizer of SplitMix64.
EDGE_FUNCTION unsigned long long scramble(unsigned long long x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ x >> 27) * 0x94d049bb133111ebull;
    return x ^ x >> 31;
}

// The first probes go to the bucket of the lower vertex, which the cache has if the mesh is in any good
// order. The rest go anywhere, so that a vertex may have any number of edges.
EDGE_FUNCTION int *slot_for(const pairing *p, unsigned low, unsigned high, unsigned probe) {
    if (probe < NEAR_PROBES) {
        unsigned long long bucket = low < p->bucket_count ? low : low % p->bucket_count;
        return p->slots + bucket * BUCKET_SLOTS + (((high - low) * 0x9e3779b9u >> 29) + probe) % BUCKET_SLOTS;
    }
    unsigned long long hash = scramble(((unsigned long long)low << 32 | high) + scramble(probe));
    return p->slots + ((hash >> 32) * p->bucket_count >> 32) * BUCKET_SLOTS + hash % BUCKET_SLOTS;
}

EDGE_FUNCTION void enter_half_edge(const pairing *p, int half_edge, int from, int to) {
    int low = from < to ? from : to, high = from < to ? to : from;
    for (unsigned probe = 0;; probe++) {
        int *slot = slot_for(p, (unsigned)low, (unsigned)high, probe), held = shared_read_int(slot);
        if (held == VACANT) held = shared_swap(slot, VACANT, half_edge + 1);
        if (held == VACANT) return;
        int first = held - 1;
        int a = *corner_of(&p->triangles, (unsigned)first, 1),
            b = *corner_of(&p->triangles, (unsigned)first, 2);
        if ((a < b ? a : b) != low || (a < b ? b : a) != high) continue;
        p->mates[half_edge] = held;
        if (shared_swap(p->mates + first, VACANT, half_edge + 1) != VACANT)
            shared_min(p->mates + first, CROWDED);
        return;
    }
}

EDGE_FUNCTION void enter_triangle(const pairing *p, int triangle) {
    int first = 3 * triangle;
    const char *row = p->triangles.indices + triangle * p->triangles.row_bytes;
    int a = *(const int *)row, b = *(const int *)(row + p->triangles.column_bytes),
        c = *(const int *)(row + 2 * p->triangles.column_bytes);
    unsigned limit = p->triangles.vertex_limit;
    if ((unsigned)a >= limit || (unsigned)b >= limit || (unsigned)c >= limit) {
        shared_max(p->stray, triangle + 1);
    } else if (a != b && b != c && c != a) {
        enter_half_edge(p, first, b, c);
        enter_half_edge(p, first + 1, c, a);
        enter_half_edge(p, first + 2, a, b);
    }
}

// Twins are each other's mates.
EDGE_FUNCTION void find_twin(const pairing *p, int half_edge) {
    int mate = p->mates[half_edge] - 1;
    bool is_twin = mate >= 0 && p->mates[mate] == half_edge + 1;
    if (p->twins) p->twins[half_edge] = is_twin ? mate : NO_TWIN;
    if (p->neighbors) p->neighbors[half_edge] = is_twin ? mate / 3 : NO_TWIN;
    if (p->neighbor_edges) p->neighbor_edges[half_edge] = is_twin ? mate % 3 : NO_TWIN;
}

#endif
