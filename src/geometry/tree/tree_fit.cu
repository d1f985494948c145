// Copies the items in leaf order and fits the boxes of a tree to them.
#include "geometry/tree/tree_boxes.cuh"

// The corners pass through shared memory, so that neighbours store neighbouring words.
TREE_KERNEL(tree_copy_items, TREE_BLOCK) {
    __shared__ float staged[9 * TREE_BLOCK];
    int first = blockIdx.x * TREE_BLOCK, count = min(j.item_count - first, TREE_BLOCK),
        words = 3 * j.corner_count;
    if (has_nothing_to_fit(&j)) return;
    if (threadIdx.x < count) {
        float corners[3][3];
        bool is_valid = load_corners(j, j.order[first + threadIdx.x], corners);
        for (int k = 0; k < 9; k++) {
            if (k < words)
                staged[threadIdx.x * words + k] = is_valid ? corners[k / 3][k % 3] : __int_as_float(-1);
        }
    }
    if (threadIdx.x < count) j.arrivals[first + threadIdx.x] = 0;
    __syncthreads();
    for (int k = threadIdx.x; k < count * words; k += TREE_BLOCK)
        j.corners[(long long)first * words + k] = staged[k];
}

static __device__ box fit_leaf(const tree_job &j, int link) {
    const float *corner = j.corners + 3ll * (~link >> TREE_LEAF_BITS) * j.corner_count;
    box bounds;
    for (int left = (~link & (TREE_MAX_LEAF - 1)) + 1; left; left--, corner += 3 * j.corner_count) {
        bounds.add(corner, corner);
        bounds.add(corner + 3, corner + 3);
        if (j.corner_count == 3) bounds.add(corner + 6, corner + 6);
    }
    return bounds;
}

static __device__ void store_box(tree_slot *slot, const box &b) {
    for (int a = 0; a < 3; a++) slot->lower[a] = b.lower[a], slot->upper[a] = b.upper[a];
}

// Gives the slot its box. Of a node's two children the later to arrive goes on with the parent.
static __device__ void climb(const tree_job &j, int slot, box bounds) {
    for (;;) {
        store_box(j.slots + slot, bounds);
        if (!slot) return;
        int parent = j.parents[slot / 2];
        __threadfence();
        if (!atomicAdd(j.arrivals + slot / 2, 1)) return;
        __threadfence();
        const float4 *other = (const float4 *)(j.slots + (slot ^ 1));
        float4 low = __ldcg(other), high = __ldcg(other + 1);
        float lower[3] = {low.x, low.y, low.z}, upper[3] = {high.x, high.y, high.z};
        bounds.add(lower, upper);
        slot = parent;
    }
}

// A thread has a node. Nodes are numbered from left to right, so most subtrees lie within one block, which
// fits them in shared memory. Only what reaches beyond it climbs through global memory.
TREE_KERNEL(tree_fit, TREE_BLOCK) {
    __shared__ float fitted[6][TREE_BLOCK];
    __shared__ bool is_fitted[TREE_BLOCK];
    int node_count = summary_of(&j)->node_count, first = 1 + blockIdx.x * TREE_BLOCK,
        node = first + threadIdx.x;
    if (has_nothing_to_fit(&j)) return;
    if (node == 1 && j.slots[0].link < 0) store_box(j.slots, fit_leaf(j, j.slots[0].link));
    if (first > node_count) return;

    bool is_node = node <= node_count, has[2] = {false, false}, is_done = false;
    int links[2] = {0, 0}, nexts[2] = {0, 0};
    box children[2], whole;
    for (int side = 0; is_node && side < 2; side++) {
        links[side] = j.slots[2 * node + side].link;
        nexts[side] = j.slots[2 * node + side].next;
    }
    for (int side = 0; side < 2; side++) {
        if ((has[side] = links[side] < 0)) children[side] = fit_leaf(j, links[side]);
    }
    is_fitted[threadIdx.x] = false;
    for (;;) {
        bool is_new = has[0] && has[1] && !is_done;
        if (is_new) {
            whole = children[0];
            whole.add(children[1]);
            for (int a = 0; a < 3; a++)
                fitted[a][threadIdx.x] = whole.lower[a], fitted[3 + a][threadIdx.x] = whole.upper[a];
            is_fitted[threadIdx.x] = is_done = true;
        }
        if (!__syncthreads_or(is_new)) break;
        for (int side = 0; side < 2; side++) {
            unsigned child = links[side] / 2 - first;
            if (has[side] || child >= TREE_BLOCK || !is_fitted[child]) continue;
            for (int a = 0; a < 3; a++)
                children[side].lower[a] = fitted[a][child], children[side].upper[a] = fitted[3 + a][child];
            has[side] = true;
        }
        __syncthreads();
    }

    int slot = -1;
    if (is_done) {
        for (int side = 0; side < 2; side++) {
            const box &b = children[side];
            float4 *dest = (float4 *)(j.slots + 2 * node + side);
            dest[0] = make_float4(b.lower[0], b.lower[1], b.lower[2], __int_as_float(links[side]));
            dest[1] = make_float4(b.upper[0], b.upper[1], b.upper[2], __int_as_float(nexts[side]));
        }
        int parent = j.parents[node];
        if ((unsigned)(parent / 2 - first) >= TREE_BLOCK) slot = parent;
    } else if (has[0] || has[1]) {
        slot = 2 * node + has[1];
        whole = has[1] ? children[1] : children[0];
    }
    if (slot >= 0) climb(j, slot, whole);
}
