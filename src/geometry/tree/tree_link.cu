// Makes nodes of the gaps between sorted items. Each block counts its own, and a scan numbers them.
#include "geometry/tree/tree_boxes.cuh"

// Whether the gap's range holds more than one group or more items than a leaf does.
static __device__ bool is_kept(const tree_job &j, int gap) {
    if (gap + 1 >= j.item_count) return false;
    int level = j.levels[gap], size = 2;
    bool left = true, right = true;
    for (int step = 1; step < j.leaf_size; step++) {
        left &= j.levels[gap - step] >= level;
        right &= j.levels[gap + step] >= level;
        size += left + right;
    }
    return size > j.leaf_size || level <= LAST_GROUP_LEVEL;
}

TREE_KERNEL(tree_count_nodes, TREE_BLOCK) {
    int count = __syncthreads_count(is_kept(j, thread_index()));
    if (threadIdx.x == 0) ((int *)j.spare)[blockIdx.x] = count;
}

TREE_KERNEL(tree_write_nodes, TREE_BLOCK) {
    __shared__ int counts[TREE_BLOCK / 32];
    int gap = thread_index(), lane = threadIdx.x % 32;
    unsigned kept = __ballot_sync(ALL_LANES, is_kept(j, gap));
    if (lane == 0) counts[threadIdx.x / 32] = __popc(kept);
    __syncthreads();
    int before = ((const int *)j.spare)[blockIdx.x] + __popc(kept & ((1u << lane) - 1));
    for (int warp = 0; warp < threadIdx.x / 32; warp++) before += counts[warp];
    if (kept >> lane & 1) set_node(&j, before + 1, gap + 1, j.levels[gap]);
    if (gap + 1 == j.item_count) set_node_count(&j, before);
}

TREE_KERNEL(tree_link, TREE_BLOCK) {
    int node_count = summary_of(&j)->node_count;
    if (thread_index() <= node_count) link_from_leaf(&j, node_count, thread_index());
}
