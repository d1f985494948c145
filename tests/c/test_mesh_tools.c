// Adjacency, edge flips, oriented boxes and the tests of `wp.geometry`, through the C API.
#include "harness.h"

static void a_kite_gets_its_short_diagonal(weft_device *device) {
    const float kite[4][2] = {{-3, 0}, {3, 0}, {0, 1}, {0, -1}};
    int32_t faces[6] = {0, 1, 2, 1, 0, 3}, found[6], flips;
    weft_array *positions = make_array(device, "vec2f", 4, kite), *indices, *neighbors, *edges, *count;
    OK(weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_INT32), device, 2, {2, 3}}, &indices));
    OK(weft_array_write(indices, faces, sizeof faces));

    FAILS(weft_triangle_adjacency(&(weft_adjacency_desc){indices, 3}, &neighbors, &edges),
          WEFT_INVALID_ARGUMENT, "triangle 1");
    CHECK(!neighbors && !edges);
    OK(weft_triangle_adjacency(&(weft_adjacency_desc){indices}, &neighbors, &edges));
    OK(weft_array_read(neighbors, found, sizeof found));
    CHECK(memcmp(found, (int32_t[]){-1, -1, 1, -1, -1, 0}, sizeof found) == 0);
    OK(weft_array_read(edges, found, sizeof found));
    CHECK(memcmp(found, (int32_t[]){-1, -1, 2, -1, -1, 2}, sizeof found) == 0);

    FAILS(weft_delaunay_flip(&(weft_flip_desc){positions, indices, .max_passes = -1}, &count),
          WEFT_INVALID_ARGUMENT, "max_passes");
    OK(weft_delaunay_flip(&(weft_flip_desc){positions, indices}, &count));
    OK(weft_array_read(count, &flips, sizeof flips));
    OK(weft_array_read(indices, found, sizeof found));
    CHECK(flips == 1 && memcmp(found, (int32_t[]){0, 3, 2, 1, 2, 3}, sizeof found) == 0);
    weft_array *arrays[] = {positions, indices, neighbors, edges, count};
    for (int i = 0; i < 5; i++) weft_array_release(arrays[i]);
}

static void a_turned_brick_is_its_own_box(weft_device *device) {
    float corners[8][3], volume, frame[7];
    for (int c = 0; c < 8; c++) {
        float x = c & 1 ? 5 : 0, y = c & 2 ? 10 : 0;
        memcpy(corners[c], (float[]){0.6f * x - 0.8f * y, 0.8f * x + 0.6f * y, c & 4 ? 2 : 0},
               sizeof corners[c]);
    }
    weft_array *points = make_array(device, "vec3f", 8, corners);
    weft_box_search search = weft_box_search_defaults();
    weft_boxes boxes;
    search.num_samples = 0;
    FAILS(weft_oriented_boxes(&(weft_boxes_desc){points, .search = &search}, &boxes), WEFT_INVALID_ARGUMENT,
          "num_samples");
    OK(weft_oriented_boxes(&(weft_boxes_desc){points}, &boxes));
    OK(weft_array_read(boxes.measures, &volume, sizeof volume));
    OK(weft_array_read(boxes.transforms, frame, sizeof frame));
    CHECK(fabsf(volume - 100) < 1e-2f);
    CHECK(fabsf(frame[0] + 2.5f) + fabsf(frame[1] - 5) + fabsf(frame[2] - 1) < 1e-3f);
    weft_boxes_release(&boxes);
    CHECK(!boxes.transforms);
    weft_array_release(points);
}

static void a_kernel_file_reaches_the_functions_by_any_import(weft_device *device) {
    weft_kernel *kernel =
        make_kernel("import warp.geometry as geo\n"
                    "from weft.geometry import intersect_seg_tri\n"
                    "@wp.kernel\n"
                    "def k(hits: wp.array[bool]):\n"
                    "    a, b, c = wp.vec3(), wp.vec3(1.0, 0.0, 0.0), wp.vec3(0.0, 1.0, 0.0)\n"
                    "    up = wp.vec3(0.0, 0.0, 5e-7 + float(wp.tid()))\n"
                    "    hits[3 * wp.tid()] = wp.geometry.intersect_tri_tri(a, b, c, up, b + up, c + up)\n"
                    "    hits[3 * wp.tid() + 1] = geo.intersect_seg_aabb(up, b + up, a, wp.vec3(0.5))\n"
                    "    hits[3 * wp.tid() + 2] = intersect_seg_tri(up, b + up, a, b, c, tol=1e-3)\n");
    weft_array *hits;
    bool found[6];
    OK(weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_BOOL), device, .shape = {6}}, &hits));
    OK(LAUNCH(kernel, device, 2, ARRAY(hits)));
    OK(weft_array_read(hits, found, sizeof found));
    for (int i = 0; i < 6; i++) CHECK(found[i] == (i < 3));
    weft_array_release(hits);
    weft_kernel_release(kernel);
}

int main(void) {
    on_each_device(a_kite_gets_its_short_diagonal);
    on_each_device(a_turned_brick_is_its_own_box);
    on_each_device(a_kernel_file_reaches_the_functions_by_any_import);
    return 0;
}
