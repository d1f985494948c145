// The steps of a pass of Delaunay edge flips (Lawson, 1977), for the CPU and the GPU.
//
// A flip moves half-edges among the six *places* of its two triangles. Each keeps its first place as its
// *name*, so twins stay twins, and a flip writes nothing of other triangles. An edge goes by the lesser of
// its two names. Each step visits the edges that have one flag, and no thread reads what another writes in
// that step.
#ifndef WEFT_GEOMETRY_TOOLS_FLIPS_DEVICE_H
#define WEFT_GEOMETRY_TOOLS_FLIPS_DEVICE_H

#include "geometry/tools/adjacency_device.h"

#ifndef __cplusplus
#include <math.h>
#endif

typedef struct plane_points {
    const char *data; // may be NULL
    long long stride_bytes;
} plane_points;

typedef struct flip_progress {
    int goes_on; // the condition of the loop
    int passes;
    int flips_before; // this pass
} flip_progress;

typedef struct flip_job {
    triangle_list triangles;
    plane_points positions, ref_positions;
    double least_area, least_ref_area; // doubled
    int max_passes;
    int *twins, *places; // by name
    int *names;          // by place
    // The flags of the edges: it has to be tested, it should flip, and it flips in this pass.
    unsigned char *stale, *illegal, *chosen;
    int *flip_count;
    flip_progress *progress;
} flip_job;

typedef struct plane_point {
    double x, y;
} plane_point;

// The vertices of an edge's two triangles, which are (left, from, to) and (right, to, from).
typedef struct quad {
    int left, from, to, right;
} quad;

// Their positions, with `right` as the origin.
typedef struct quad_shape {
    plane_point left, from, to;
} quad_shape;

EDGE_FUNCTION unsigned place_ahead(unsigned place, unsigned ahead) {
    return place + ahead - (place % 3 + ahead < 3 ? 0 : 3);
}

EDGE_FUNCTION int edge_at(const flip_job *j, unsigned place) {
    int name = j->names[place], twin = j->twins[name];
    return twin != NO_TWIN && twin < name ? twin : name;
}

EDGE_FUNCTION void name_half_edge(const flip_job *j, int place) {
    j->names[place] = j->places[place] = place;
    j->stale[place] = place < j->twins[place];
}

// ---- Testing

EDGE_FUNCTION plane_point offset_of(const plane_points *points, int vertex, int origin) {
    const float *p = (const float *)(points->data + vertex * points->stride_bytes);
    const float *o = (const float *)(points->data + origin * points->stride_bytes);
    plane_point offset = {(double)p[0] - o[0], (double)p[1] - o[1]};
    return offset;
}

EDGE_FUNCTION quad_shape shape_of(const plane_points *points, quad q) {
    quad_shape s = {offset_of(points, q.left, q.right), offset_of(points, q.from, q.right),
                    offset_of(points, q.to, q.right)};
    return s;
}

// Twice the signed area of the triangle that they make with the origin.
EDGE_FUNCTION double wedge(plane_point a, plane_point b) { return a.x * b.y - a.y * b.x; }
EDGE_FUNCTION double square(plane_point a) { return a.x * a.x + a.y * a.y; }
EDGE_FUNCTION double wedge_terms(plane_point a, plane_point b) { return fabs(a.x * b.y) + fabs(a.y * b.x); }

// The bound on rounding is that of Shewchuk, "Adaptive Precision Floating-Point Arithmetic and Fast Robust
// Geometric Predicates" (1997). So no flip is wrong, and the flips come to an end.
EDGE_FUNCTION bool should_flip(const flip_job *j, quad q) {
    quad_shape s = shape_of(&j->positions, q);
    double new_first = wedge(s.left, s.from), new_second = wedge(s.to, s.left),
           old_right = wedge(s.to, s.from);
    double old_left = new_first + new_second - old_right;
    double winding = old_left < 0 && old_right < 0 ? -1 : 1;
    double in_circle = square(s.from) * new_second + square(s.to) * new_first - square(s.left) * old_right;
    if (!(winding * in_circle > 0)) return false;
    double terms = square(s.from) * wedge_terms(s.to, s.left) + square(s.to) * wedge_terms(s.left, s.from) +
                   square(s.left) * wedge_terms(s.to, s.from);
    if (!(winding * in_circle > 1.2e-15 * terms && winding * new_first > j->least_area &&
          winding * new_second > j->least_area))
        return false;
    if (!j->ref_positions.data) return true;
    s = shape_of(&j->ref_positions, q);
    return fabs(wedge(s.left, s.from)) > j->least_ref_area && fabs(wedge(s.to, s.left)) > j->least_ref_area;
}

EDGE_FUNCTION quad quad_at(const flip_job *j, unsigned left, unsigned right) {
    const triangle_list *t = &j->triangles;
    quad q = {*corner_of(t, left, 0), *corner_of(t, left, 1), *corner_of(t, left, 2),
              *corner_of(t, right, 0)};
    return q;
}

EDGE_FUNCTION void test_edge(const flip_job *j, int edge) {
    j->stale[edge] = 0;
    if (j->twins[edge] == NO_TWIN) return;
    unsigned left = j->places[edge], right = j->places[j->twins[edge]];
    quad q = quad_at(j, left, right);
    bool are_opposed = *corner_of(&j->triangles, right, 1) == q.to;
    j->illegal[edge] = are_opposed && should_flip(j, q);
}

// ---- Choosing

// No two edges have the same. In the order of the edges, a row of them would flip one by one.
EDGE_FUNCTION unsigned rank_of(int edge) {
    unsigned mixed = (unsigned)edge * 0x9e3779b9u;
    return (mixed ^ mixed >> 16) * 0x85ebca6bu;
}

EDGE_FUNCTION bool yields_to(const flip_job *j, int edge, unsigned place) {
    int other = edge_at(j, place);
    return j->illegal[other] & (rank_of(other) > rank_of(edge));
}

// Of the illegal edges of a triangle, at most one is chosen.
EDGE_FUNCTION void choose_edge(const flip_job *j, int edge) {
    unsigned left = j->places[edge], right = j->places[j->twins[edge]];
    int rivals = 0;
    for (unsigned ahead = 1; ahead < 3; ahead++)
        rivals +=
            yields_to(j, edge, place_ahead(left, ahead)) + yields_to(j, edge, place_ahead(right, ahead));
    j->chosen[edge] = !rivals;
}

// ---- Flipping

EDGE_FUNCTION void move_half_edge(const flip_job *j, int name, unsigned place) {
    j->names[place] = name;
    j->places[name] = (int)place;
}

// The triangle of `place` trades the end of that half-edge for the vertex across it. It gets the half-edge
// `taken` from the other triangle, and `diagonal` moves to the place of the one that it gives up.
EDGE_FUNCTION void turn_triangle(const flip_job *j, unsigned place, int across, int taken, int diagonal) {
    *corner_of(&j->triangles, place, 2) = across;
    move_half_edge(j, taken, place);
    move_half_edge(j, diagonal, place_ahead(place, 1));
    shared_write_byte(j->stale + edge_at(j, place), 1);
    shared_write_byte(j->stale + edge_at(j, place_ahead(place, 2)), 1);
}

EDGE_FUNCTION void flip_edge(const flip_job *j, int edge) {
    int twin = j->twins[edge];
    unsigned left = j->places[edge], right = j->places[twin];
    int from_left = j->names[place_ahead(left, 1)], from_right = j->names[place_ahead(right, 1)];
    quad q = quad_at(j, left, right);
    turn_triangle(j, left, q.right, from_right, edge);
    turn_triangle(j, right, q.left, from_left, twin);
    j->illegal[edge] = j->chosen[edge] = 0;
}

// For one thread.
EDGE_FUNCTION void end_pass(const flip_job *j) {
    flip_progress *p = j->progress;
    p->passes++;
    p->goes_on = *j->flip_count != p->flips_before && p->passes < j->max_passes;
    p->flips_before = *j->flip_count;
}

#endif
