// Collects points and polygons, and cuts the polygons into triangles.
#include "geometry/files/reader.h"

#include <math.h>

// A list's capacity doubles, and is an int.
enum { MOST_ITEMS = 1 << 30 };

static void check_room(reader *r, int count) {
    if (count >= MOST_ITEMS)
        reader_fail(r, "Weft reads at most 2^30 points, and as many corners of triangles");
}

float narrowed(reader *r, double value) {
    if (isfinite(value) && isinf((float)value)) reader_fail(r, "a coordinate is too large for float32");
    return (float)value;
}

void add_point(reader *r, file_point point) {
    check_room(r, r->points.count);
    PUSH(&r->arena, r->points, point);
}

void add_corner(reader *r, int64_t index) {
    check_room(r, r->corners.count);
    PUSH(&r->arena, r->corners, (int32_t)index);
}

void end_face(reader *r) {
    int first = r->face_ends.count ? r->face_ends.items[r->face_ends.count - 1] : 0;
    if (r->corners.count - first < 3)
        r->corners.count = first;
    else
        PUSH(&r->arena, r->face_ends, r->corners.count);
}

// ---- Ear clipping (Meisters, 1975)

// A corner of what is left of a polygon, in the plane where it runs counterclockwise.
typedef struct ring_corner {
    double x, y;
    int32_t index;
    struct ring_corner *before, *after;
} ring_corner;

static double turn(const ring_corner *a, const ring_corner *b, const ring_corner *c) {
    return (b->x - a->x) * (c->y - a->y) - (b->y - a->y) * (c->x - a->x);
}

// It drops the axis along which Newell's normal is longest.
static void flatten(const reader *r, const int32_t *indices, int count, ring_corner *ring) {
    double normal[3] = {0};
    for (int i = 0; i < count; i++) {
        const float *p = r->points.items[indices[i]].at, *q = r->points.items[indices[(i + 1) % count]].at;
        for (int d = 0; d < 3; d++)
            normal[d] +=
                ((double)p[(d + 1) % 3] - q[(d + 1) % 3]) * ((double)p[(d + 2) % 3] + q[(d + 2) % 3]);
    }
    int axis = fabs(normal[1]) > fabs(normal[0]);
    if (fabs(normal[2]) > fabs(normal[axis])) axis = 2;
    for (int i = 0; i < count; i++) {
        const float *p = r->points.items[indices[i]].at;
        ring[i] = (ring_corner){p[(axis + 1) % 3], normal[axis] < 0 ? -p[(axis + 2) % 3] : p[(axis + 2) % 3],
                                indices[i], &ring[(i + count - 1) % count], &ring[(i + 1) % count]};
    }
}

static bool coincide(const ring_corner *a, const ring_corner *b) { return a->x == b->x && a->y == b->y; }

// A polygon with a hole goes there and back along a bridge, so it has some corners twice.
static bool is_ear(const ring_corner *tip) {
    const ring_corner *a = tip->before, *b = tip->after;
    if (!(turn(a, tip, b) > 0)) return false;
    for (const ring_corner *p = b->after; p != a; p = p->after) {
        if (turn(b, a, p) >= 0 && turn(a, tip, p) >= 0 && turn(tip, b, p) >= 0 && !coincide(p, a) &&
            !coincide(p, tip) && !coincide(p, b))
            return false;
    }
    return true;
}

// A convex polygon becomes a fan from its first corner. So does the rest of one that crosses itself.
static void clip_ears(reader *r, ring_corner *ring, int count) {
    bool takes_any = true;
    for (int i = 0; i < count; i++) takes_any &= turn(ring[i].before, &ring[i], ring[i].after) > 0;
    ring_corner *tip = &ring[1];
    for (int misses = 0; count >= 3; tip = tip->after) {
        takes_any |= count == 3 || misses == count;
        if (!takes_any && !is_ear(tip)) {
            misses++;
            continue;
        }
        add_corner(r, tip->before->index);
        add_corner(r, tip->index);
        add_corner(r, tip->after->index);
        tip->before->after = tip->after;
        tip->after->before = tip->before;
        misses = 0;
        count--;
    }
}

void triangulate(reader *r) {
    int largest = 0, first = 0;
    FOR_EACH(end, r->face_ends) {
        largest = (int)max_i64(largest, *end - first);
        first = *end;
    }
    if (largest <= 3) return;
    ring_corner *ring = NEW_ARRAY(&r->arena, ring_corner, largest);
    const int32_t *corners = r->corners.items;
    memset(&r->corners, 0, sizeof r->corners);
    first = 0;
    FOR_EACH(end, r->face_ends) {
        flatten(r, corners + first, *end - first, ring);
        clip_ears(r, ring, *end - first);
        first = *end;
    }
}
