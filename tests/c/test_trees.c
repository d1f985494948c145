// Bvh and HashGrid through the C API, and the shape of trees over input that is meant to make them deep.
#include "harness.h"

#include "../../src/geometry/tree_device.h"

enum { COUNT = 3000 };

static float points[COUNT][3];
static int32_t groups[COUNT];

static weft_array *make_groups(weft_device *device) {
    weft_array *array;
    OK(weft_array_create(&(weft_array_desc){weft_type_named("int32"), device, .shape = {COUNT}}, &array));
    OK(weft_array_write(array, groups, sizeof groups));
    return array;
}

static void read_memory(weft_device *device, uint64_t address, void *out, size_t size_bytes) {
    weft_array *array;
    OK(weft_array_wrap(&(weft_array_desc){weft_type_named("uint8"), device, .shape = {(int64_t)size_bytes}},
                       &(weft_foreign_memory){(void *)(uintptr_t)address}, &array));
    OK(weft_array_read(array, out, size_bytes));
    weft_array_release(array);
}

// Checks that leaves cover the positions in order and that boxes are tight, and returns the depth.
static int check_subtree(const tree_slot *slots, int slot, int next, int leaf_size, int *position) {
    const tree_slot *own = &slots[slot];
    CHECK(own->next == next && own->link);
    if (own->link < 0) {
        int count = (~own->link & (TREE_MAX_LEAF - 1)) + 1;
        CHECK(~own->link >> TREE_LEAF_BITS == *position && count <= leaf_size);
        *position += count;
        return 0;
    }
    const tree_slot *children = &slots[own->link];
    for (int a = 0; a < 3; a++) {
        CHECK(own->lower[a] == fminf(children[0].lower[a], children[1].lower[a]));
        CHECK(own->upper[a] == fmaxf(children[0].upper[a], children[1].upper[a]));
    }
    int left = check_subtree(slots, own->link, own->link + 1, leaf_size, position);
    int right = check_subtree(slots, own->link + 1, next, leaf_size, position);
    return 1 + (left > right ? left : right);
}

static int depth_of(weft_device *device, const weft_bvh *bvh, int leaf_size) {
    static tree_slot slots[2 * COUNT];
    weft_array_field field;
    read_memory(device, weft_bvh_id(bvh) + sizeof(uint64_t), &field, sizeof field);
    read_memory(device, field.data, slots, sizeof slots);
    int position = 0, depth = check_subtree(slots, 0, 0, leaf_size, &position);
    CHECK(position == COUNT);
    return depth;
}

// Each split can peel off only a few of these points, or one of these groups.
static void test_depth(weft_device *device) {
    memset(points, 0, sizeof points);
    for (int i = 0; i < 450; i++) points[32 + i][i % 3] = ldexpf(1, 49 - i / 3);
    for (int i = 0; i < COUNT; i++) groups[i] = i < 32 ? (int32_t)(1u << i) : 0;
    weft_array *x = make_array(device, "vec3", COUNT, points), *ids = make_groups(device);
    for (int leaf_size = 1; leaf_size <= 4; leaf_size += 3) {
        weft_bvh *bvh;
        OK(weft_bvh_create(&(weft_bvh_desc){x, x, ids, .leaf_size = leaf_size}, &bvh));
        for (weft_bvh_builder builder = WEFT_BVH_LBVH; builder <= WEFT_BVH_MEDIAN; builder++) {
            OK(weft_bvh_rebuild(bvh, builder));
            int depth = depth_of(device, bvh, leaf_size);
            CHECK(depth > 48 && depth <= TREE_MAX_DEPTH);
        }
        weft_bvh_release(bvh);
    }
    weft_array_release(x);
    weft_array_release(ids);
}

static void test_queries(weft_device *device) {
    for (int i = 0; i < COUNT; i++) {
        int cell = i * 7 % COUNT, place[3] = {cell % 10 - 5, cell / 10 % 15, cell / 150 - 30};
        for (int a = 0; a < 3; a++) points[i][a] = (float)place[a];
    }
    weft_array *x = make_array(device, "vec3", COUNT, points), *out = make_array(device, "vec2", COUNT, NULL);
    weft_bvh *bvh;
    weft_hash_grid *grid;
    OK(weft_bvh_create(&(weft_bvh_desc){x, x, .builder = WEFT_BVH_LBVH}, &bvh));
    CHECK(depth_of(device, bvh, 1) < 16);
    OK(weft_bvh_refit(bvh));
    OK(weft_hash_grid_create(&(weft_hash_grid_desc){{8, 7, 9}, device}, &grid));
    OK(weft_hash_grid_reserve(grid, 10, true));
    OK(weft_hash_grid_build(grid, x, 1.5, NULL));
    FAILS(weft_hash_grid_build(grid, x, 0, NULL), WEFT_INVALID_ARGUMENT, "cell size");
    FAILS(weft_bvh_rebuild(bvh, 9), WEFT_INVALID_ARGUMENT, "no builder 9");

    weft_kernel *k = make_kernel("@wp.kernel\n"
                                 "def k(bvh: wp.uint64, grid: wp.uint64, x: wp.array[wp.vec3],\n"
                                 "      out: wp.array[wp.vec2]):\n"
                                 "    i = wp.tid()\n"
                                 "    for j in wp.bvh_query_sphere(bvh, x[i], 1.0):\n"
                                 "        out[i] += wp.vec2(1.0, 0.0)\n"
                                 "    for j in wp.hash_grid_query(grid, x[i], 1.0):\n"
                                 "        if wp.length(x[i] - x[j]) <= 1.0:\n"
                                 "            out[i] += wp.vec2(0.0, 1.0)\n");
    OK(LAUNCH(k, device, COUNT, VALUE("uint64", uint64_t, weft_bvh_id(bvh)),
              VALUE("uint64", uint64_t, weft_hash_grid_id(grid)), ARRAY(x), ARRAY(out)));
    static float counts[COUNT][2];
    OK(weft_array_read(out, counts, sizeof counts));
    for (int i = 0; i < COUNT; i++) {
        const float *p = points[i];
        int neighbours = (p[0] > -5) + (p[0] < 4) + (p[1] > 0) + (p[1] < 14) + (p[2] > -30) + (p[2] < -11);
        CHECK(counts[i][0] == (float)(1 + neighbours) && counts[i][1] == counts[i][0]);
    }
    weft_bvh_release(bvh);
    FAILS(weft_bvh_create(&(weft_bvh_desc){x, out}, &bvh), WEFT_MISMATCH, "`uppers`");
    FAILS(weft_bvh_create(&(weft_bvh_desc){x, x, .leaf_size = -1}, &bvh), WEFT_INVALID_ARGUMENT, "leaf size");
    CHECK(!bvh);
    weft_hash_grid_release(grid);
    weft_kernel_release(k);
    weft_array_release(x);
    weft_array_release(out);
}

int main(void) {
    on_each_device(test_depth);
    on_each_device(test_queries);
    return 0;
}
