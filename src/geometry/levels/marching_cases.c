// Derives the triangles of each case of marching cubes (Lorensen and Cline, 1987), and the sheets that they
// form.
//
// On each face of the cube, a segment cuts off each run of set corners. That depends on the face alone, so
// the two cubes at a face agree and the surface has no holes. The segments join into loops. A loop gets the
// triangulation with the shortest diagonals among those that lay none in a face, where the next cube might
// lay the same one.
#include "geometry/levels/levels.h"

#include <math.h>
#include <pthread.h>

enum { NO_EDGE = -1 };

// Corners go round the bottom, then round the top. So do the edges, and the upright ones come last.
static weft_marching_tables tables;
static cube_tables packed;

static void number_cube(void) {
    for (int c = 0; c < CORNERS; c++) {
        int next = (c & 4) | ((c + 1) & 3), rises = !(c & 2);
        memcpy(tables.corners[c], (uint8_t[]){(c ^ c >> 1) & 1, c >> 1 & 1, (uint8_t)(c >> 2)}, 3);
        tables.edges[c][!rises] = (uint8_t)c;
        tables.edges[c][rises] = (uint8_t)next;
        tables.edges[CORNERS + (c & 3)][c >> 2] = (uint8_t)c;
    }
}

// Corner `n` of a face, counterclockwise as seen from outside.
static int face_corner(int axis, int side, int n) {
    uint8_t place[3];
    place[axis] = (uint8_t)side;
    place[(axis + 2 - side) % 3] = (n ^ n >> 1) & 1;
    place[(axis + 1 + side) % 3] = n >> 1 & 1;
    int c = 0;
    while (memcmp(tables.corners[c], place, sizeof place) != 0) c++;
    return c;
}

static int edge_between(int a, int b) {
    int e = 0;
    while ((1 << tables.edges[e][0] | 1 << tables.edges[e][1]) != (1 << a | 1 << b)) e++;
    return e;
}

static void link_face(int set, int axis, int side, int next[EDGES]) {
    int c[4];
    for (int n = 0; n < 4; n++) c[n] = face_corner(axis, side, n);
    for (int n = 0; n < 4; n++) {
        if (!(set >> c[n] & 1) || set >> c[(n + 1) & 3] & 1) continue;
        int first = n;
        while (set >> c[(first + 3) & 3] & 1) first = (first + 3) & 3;
        next[edge_between(c[n], c[(n + 1) & 3])] = edge_between(c[first], c[(first + 3) & 3]);
    }
}

// Between the middles of two edges.
static double diagonal_cost(int a, int b) {
    int square = 0;
    for (int d = 0; d < 3; d++) {
        int from = tables.corners[tables.edges[a][0]][d] + tables.corners[tables.edges[a][1]][d];
        int to = tables.corners[tables.edges[b][0]][d] + tables.corners[tables.edges[b][1]][d];
        if (from == to && from != 1) return INFINITY;
        square += (from - to) * (from - to);
    }
    return square;
}

// The least cost of the polygon loop[first..last], and the third corner of its triangle on the closing side.
static double best_apex(const int *loop, int first, int last, int *out_apex) {
    double least = last - first < 2 ? 0 : INFINITY;
    *out_apex = first + 1;
    for (int apex = first + 1, unused; apex < last; apex++) {
        double cost = best_apex(loop, first, apex, &unused) + best_apex(loop, apex, last, &unused);
        if (apex > first + 1) cost += diagonal_cost(loop[first], loop[apex]);
        if (apex < last - 1) cost += diagonal_cost(loop[apex], loop[last]);
        if (cost < least) least = cost, *out_apex = apex;
    }
    return least;
}

static void add_triangles(int set, const int *loop, int first, int last) {
    if (last - first < 2) return;
    int apex;
    best_apex(loop, first, last, &apex);
    memcpy(tables.triangles[set][tables.triangle_counts[set]++],
           (uint8_t[]){(uint8_t)loop[first], (uint8_t)loop[apex], (uint8_t)loop[last]}, 3);
    add_triangles(set, loop, first, apex);
    add_triangles(set, loop, apex, last);
}

static void pack_shape(void) {
    cube_shape *shape = &packed.shape;
    memcpy(shape->corner_offsets, tables.corners, sizeof tables.corners);
    memcpy(shape->edge_corners, tables.edges, sizeof tables.edges);
    for (int e = 0; e < EDGES; e++) {
        const uint8_t *from = tables.corners[tables.edges[e][0]], *to = tables.corners[tables.edges[e][1]];
        for (int d = 0; d < 3; d++) {
            shape->edge_places[e] |= from[d] << d | (from[d] != to[d]) * d << 3;
            if (from[d] == to[d]) shape->face_edges[2 * d + from[d]] |= 1 << e;
        }
        shape->edge_at_place[shape->edge_places[e]] = (uint8_t)e;
    }
}

static void pack_triangles(int set) {
    unsigned long long *edges = &packed.triangles.of_case[set];
    *edges = (unsigned long long)tables.triangle_counts[set] << TRIANGLE_COUNT_SHIFT;
    for (int n = 0; n < 3 * tables.triangle_counts[set]; n++)
        *edges |= (unsigned long long)tables.triangles[set][n / 3][n % 3] << 4 * n;
}

static void add_sheet(int set, const int *loop, int length) {
    unsigned edges = 0;
    for (int n = 0; n < length; n++) edges |= 1u << loop[n];
    packed.sheets.of_case[set] = packed.sheets.of_case[set] << SHEET_BITS | edges;
    for (int face = 0; face < FACES; face++) {
        if (count_bits(edges & packed.shape.face_edges[face]) == 4)
            packed.sheets.twice_crossed[set] = (unsigned char)face;
    }
}

static void derive(void) {
    number_cube();
    pack_shape();
    for (int set = 0; set < CASES; set++) {
        int next[EDGES], loop[EDGES];
        for (int e = 0; e < EDGES; e++) next[e] = NO_EDGE;
        for (int face = 0; face < FACES; face++) link_face(set, face / 2, face % 2, next);
        packed.sheets.twice_crossed[set] = NO_FACE;
        for (int start = 0; start < EDGES; start++) {
            int length = 0;
            for (int e = start; next[e] != NO_EDGE; next[loop[length++]] = NO_EDGE) {
                loop[length] = e;
                e = next[e];
            }
            if (!length) continue;
            add_triangles(set, loop, 0, length - 1);
            add_sheet(set, loop, length);
        }
        pack_triangles(set);
    }
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

const weft_marching_tables *weft_marching_cubes_tables(void) {
    pthread_once(&once, derive);
    return &tables;
}

const cube_tables *tables_of_cube(void) {
    pthread_once(&once, derive);
    return &packed;
}
