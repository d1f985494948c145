// Splits ranges top-down by the binned surface area heuristic, as split.c does. A block takes a long range,
// one level in each round and all that is left in the last. A warp takes a short one all the way.
#include "geometry/tree/tree_boxes.cuh"

enum { ITEMS_A_THREAD = 4, STACK_SIZE = TREE_MAX_DEPTH - LAST_GROUP_LEVEL + 1 };

struct bin {
    unsigned words[6], count;
};

// The lanes of a warp do it together.
static __device__ split_plane choose_plane(const tree_job &j, tree_range r, bin bins[3][SPLIT_BINS]) {
    static_assert(SPLIT_BINS == 16, "half a warp sweeps from each side");
    int lane = threadIdx.x % 32, count = r.end - r.begin, stride = max(count / SPLIT_SAMPLES, 1);
    if (count == 2 || must_halve(r)) return {};
    if (stride > 1) count = SPLIT_SAMPLES;
    box centres, first;
    for (int i = lane; i < count; i += 32) {
        box b = load_guide(j, j.order[r.begin + sample_at(i, stride)]);
        centres.add_centre(b);
        if (i == lane) first = b;
    }
    centres.join_warp();
    float scales[3];
    for (int a = 0; a < 3; a++) {
        float size = centres.upper[a] - centres.lower[a];
        scales[a] = size > SMALLEST_SPLIT ? SPLIT_BINS / size : 0;
    }

    for (int i = lane; i < 3 * SPLIT_BINS; i += 32) bins[i / SPLIT_BINS][i % SPLIT_BINS] = {};
    __syncwarp();
    for (int i = lane; i < count; i += 32) {
        box b = i == lane ? first : load_guide(j, j.order[r.begin + sample_at(i, stride)]);
        for (int a = 0; a < 3; a++) {
            bin &home =
                bins[a][(int)fminf(fmaxf((b.centre(a) - centres.lower[a]) * scales[a], 0), SPLIT_BINS - 1)];
            grow_atomically(home.words, b);
            atomicAdd(&home.count, 1);
        }
    }
    __syncwarp();

    // Lane b - 1 gathers the bins to the left of plane b, and lane 31 - b those to its right.
    split_plane best = {};
    float best_cost = infinity();
    for (int a = 0; a < 3; a++) {
        const bin &own = bins[a][lane < SPLIT_BINS ? lane : 31 - lane];
        box side = grown_box(own.words);
        int side_count = own.count;
        for (int step = 1; step < SPLIT_BINS; step *= 2) {
            bool has_more = lane % SPLIT_BINS >= step;
            side.add(side.in_lane(has_more ? lane - step : lane));
            int more = __shfl_up_sync(ALL_LANES, side_count, step);
            side_count += has_more ? more : 0;
        }
        float part = side.half_area() * side_count, excess = max(side_count, count - side_count);
        float cost = part + __shfl_sync(ALL_LANES, part, (30 - lane) & 31) + excess * UNEVEN_COST;
        if (j.halves) cost = excess;
        int plane = lane + 1;
        if (plane >= SPLIT_BINS || excess == count || isnan(cost)) cost = infinity();
        for (int step = 16; step; step /= 2) {
            float other_cost = __shfl_xor_sync(ALL_LANES, cost, step);
            int other = __shfl_xor_sync(ALL_LANES, plane, step);
            if (other_cost < cost || (other_cost == cost && other < plane)) cost = other_cost, plane = other;
        }
        if (j.halves && cost < infinity()) cost = centres.lower[a] - centres.upper[a];
        if (cost < best_cost) best_cost = cost, best = {a, plane, centres.lower[a], scales[a]};
    }
    return best;
}

static __device__ bool goes_left(const tree_job &j, int item, const split_plane &p) {
    return !((load_guide(j, item).centre(p.axis) - p.origin) * p.scale >= p.bin);
}

// These two fill `spare` from both ends of the range, copy that back, and return where the ends met.

static __device__ int partition_in_warp(const tree_job &j, tree_range r, const split_plane &p) {
    int lane = threadIdx.x % 32, left = r.begin, right = r.end - 1;
    int *dest = r.end - r.begin <= 32 ? j.order : (int *)j.spare;
    for (int first = r.begin; first < r.end; first += 32) {
        bool is_item = first + lane < r.end;
        int item = is_item ? j.order[first + lane] : 0;
        bool is_left = is_item && goes_left(j, item, p);
        unsigned lefts = __ballot_sync(ALL_LANES, is_left);
        int before = __popc(lefts & ((1u << lane) - 1));
        if (is_item) dest[is_left ? left + before : right - (lane - before)] = item;
        left += __popc(lefts);
        right -= 32 - __popc(lefts);
    }
    __syncwarp();
    for (int i = r.begin + lane; dest != j.order && i < r.end; i += 32) j.order[i] = dest[i];
    __syncwarp();
    return left;
}

static __device__ int partition_in_block(const tree_job &j, tree_range r, const split_plane &p) {
    static_assert(SPLIT_BLOCK <= 32 * 32, "a lane for each warp");
    __shared__ int counts[2][SPLIT_BLOCK / 32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32, left = r.begin, *dest = (int *)j.spare;
    for (int first = r.begin, turn = 0; first < r.end; first += SPLIT_BLOCK * ITEMS_A_THREAD, turn ^= 1) {
        int own = first + warp * 32 * ITEMS_A_THREAD + lane, items[ITEMS_A_THREAD], count = 0;
        bool is_left[ITEMS_A_THREAD];
        for (int k = 0; k < ITEMS_A_THREAD; k++) items[k] = j.order[min(own + 32 * k, r.end - 1)];
        for (int k = 0; k < ITEMS_A_THREAD; k++)
            is_left[k] = goes_left(j, items[k], p) && own + 32 * k < r.end;
        for (int k = 0; k < ITEMS_A_THREAD; k++) count += __popc(__ballot_sync(ALL_LANES, is_left[k]));
        if (lane == 0) counts[turn][warp] = count;
        __syncthreads();
        int total = lane < SPLIT_BLOCK / 32 ? counts[turn][lane] : 0, earlier = lane < warp ? total : 0;
        for (int step = 16; step; step /= 2) {
            total += __shfl_xor_sync(ALL_LANES, total, step);
            earlier += __shfl_xor_sync(ALL_LANES, earlier, step);
        }
        for (int k = 0; k < ITEMS_A_THREAD; k++, own += 32) {
            unsigned lefts = __ballot_sync(ALL_LANES, is_left[k]);
            int place = left + earlier + __popc(lefts & ((1u << lane) - 1));
            if (own < r.end) dest[is_left[k] ? place : r.end - 1 - (own - place)] = items[k];
            earlier += __popc(lefts);
        }
        left += total;
    }
    __syncthreads();
    for (int i = r.begin + threadIdx.x; i < r.end; i += SPLIT_BLOCK) j.order[i] = dest[i];
    return left;
}

TREE_KERNEL(tree_split_long, SPLIT_BLOCK) {
    __shared__ bin bins[3][SPLIT_BINS];
    __shared__ split_plane plane;
    __shared__ tree_range stack[STACK_SIZE];
    __shared__ int height;
    for (int task = blockIdx.x; task < j.counters[LONG_RANGE_COUNTS + j.round]; task += gridDim.x) {
        __syncthreads();
        if (threadIdx.x == 0) stack[0] = j.long_ranges[j.round % 2][task], height = 1;
        __syncthreads();
        while (height) {
            tree_range r = stack[height - 1];
            if (threadIdx.x < 32) {
                split_plane chosen = choose_plane(j, r, bins);
                if (threadIdx.x == 0) plane = chosen;
            }
            __syncthreads();
            int middle = plane.bin ? partition_in_block(j, r, plane) : r.begin + (r.end - r.begin) / 2;
            if (threadIdx.x == 0) {
                j.levels[middle - 1] = r.level;
                height--;
                for (int side = 0; side < 2; side++) {
                    tree_range part = {side ? middle : r.begin, side ? r.end : middle, r.level + 1};
                    if (j.round + 1 == j.round_count && part.end - part.begin > WARP_RANGE)
                        stack[height++] = part;
                    else
                        hand_on(j, part, j.round + 1);
                }
            }
            __syncthreads();
        }
    }
}

TREE_KERNEL(tree_split_short, TREE_BLOCK) {
    __shared__ bin bins[TREE_BLOCK / 32][3][SPLIT_BINS];
    int lane = threadIdx.x % 32, task = thread_index() / 32, task_count = j.counters[RANGE_COUNT];
    while (task < task_count) {
        // Each lane holds one entry of the stack. The longer part waits, so that is enough.
        tree_range r = j.ranges[task], waiting = r;
        for (int height = 0;;) {
            if (r.end - r.begin > j.leaf_size) {
                split_plane plane = choose_plane(j, r, bins[threadIdx.x / 32]);
                int middle = plane.bin ? partition_in_warp(j, r, plane) : r.begin + (r.end - r.begin) / 2;
                if (lane == 0) j.levels[middle - 1] = r.level;
                tree_range left = {r.begin, middle, r.level + 1}, right = {middle, r.end, r.level + 1};
                bool is_left_longer = middle - r.begin > r.end - middle;
                if (lane == height++) waiting = is_left_longer ? left : right;
                r = is_left_longer ? right : left;
                continue;
            }
            if (r.begin + lane + 1 < r.end) j.levels[r.begin + lane] = UNSPLIT_LEVEL;
            if (!height--) break;
            r = {__shfl_sync(ALL_LANES, waiting.begin, height), __shfl_sync(ALL_LANES, waiting.end, height),
                 __shfl_sync(ALL_LANES, waiting.level, height)};
        }
        if (lane == 0) task = gridDim.x * (TREE_BLOCK / 32) + atomicAdd(j.counters + RANGES_TAKEN, 1);
        task = __shfl_sync(ALL_LANES, task, 0);
    }
}
