// Places items on the curve, and gives the sorted ones their levels.
#include "geometry/tree/tree_boxes.cuh"

TREE_KERNEL(tree_find_bounds, TREE_BLOCK) {
    __shared__ unsigned words[6];
    if (threadIdx.x < 6) words[threadIdx.x] = 0;
    __syncthreads();
    box centres;
    for (int i = thread_index(); i < j.item_count; i += gridDim.x * TREE_BLOCK)
        centres.add_centre(load_guide(j, i));
    centres.join_warp();
    if (threadIdx.x % 32 == 0) grow_atomically(words, centres);
    __syncthreads();
    if (threadIdx.x < 6) atomicMax((unsigned *)j.counters + CURVE_BOUNDS + threadIdx.x, words[threadIdx.x]);
}

TREE_KERNEL(tree_make_keys, TREE_BLOCK) {
    static_assert(TREE_BLOCK == 256, "a thread for each value of a byte");
    __shared__ tree_curve curve;
    // The bits of the key for each axis, byte of the coordinate and value.
    __shared__ unsigned spread[3][2][256];
    if (threadIdx.x == 0) {
        box centres = grown_box((const unsigned *)j.counters + CURVE_BOUNDS);
        curve = curve_through(centres.lower, centres.upper);
    }
    __syncthreads();
    for (int a = 0; a < 3; a++) {
        unsigned mask = curve.masks[a];
        for (int byte = 0; byte < 2; byte++) {
            unsigned bits = 0;
            for (int bit = 0; bit < 8; bit++, mask &= mask - 1)
                bits |= threadIdx.x >> bit & 1 ? mask & -mask : 0;
            spread[a][byte][threadIdx.x] = bits;
        }
    }
    __syncthreads();
    for (int i = thread_index(); i < j.item_count; i += gridDim.x * TREE_BLOCK) {
        unsigned key = 0;
        if (!j.splits_groups) {
            box b = load_guide(j, i);
            for (int a = 0; a < 3; a++) {
                int cell =
                    (int)fminf(fmaxf((b.centre(a) - curve.origin[a]) * curve.scales[a], 0), curve.limits[a]);
                key |= spread[a][0][cell & 255] | spread[a][1][cell >> 8];
            }
        }
        set_key(&j, i, key);
    }
}

TREE_KERNEL(tree_make_levels, TREE_BLOCK) {
    int i = thread_index();
    if (i < LEVEL_MARGIN) j.levels[-1 - i] = j.levels[j.item_count - 1 + i] = 0;
    if (i >= j.item_count) return;
    read_key(&j, i);
    tree_range run = run_from(&j, i);
    if (run.end > run.begin) hand_on(j, run, 0);
}
