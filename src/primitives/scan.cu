// A scan in one pass: Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled Look-back".
// It needs NUMBER, the type of the items, and CARRY, that of the sums which pass between tiles.
#include "primitives/scan_arguments.h"
#include "primitives/warp_device.h"

typedef unsigned long long state_word;
constexpr int WARPS = SCAN_BLOCK / 32, TILE = SCAN_TILE_BYTES / sizeof(NUMBER);

// A state is a word for each 32 bits of a sum, with one of these above them.
enum { PENDING, OWN_TOTAL, RUNNING_TOTAL };
constexpr int HALVES = sizeof(CARRY) / 4;
union carry_bits {
    CARRY sum;
    unsigned halves[HALVES];
};

static __device__ void publish(state_word *state, unsigned kind, CARRY sum) {
    carry_bits bits = {sum};
    for (int h = 0; h < HALVES; h++) post(state + h, (state_word)kind << 32 | bits.halves[h]);
}

static __device__ unsigned inspect(const state_word *state, CARRY *out) {
    state_word low = peek(state), high = HALVES == 2 ? peek(state + 1) : low;
    carry_bits bits;
    bits.halves[HALVES - 1] = (unsigned)high;
    bits.halves[0] = (unsigned)low;
    *out = bits.sum;
    return low >> 32 == high >> 32 ? (unsigned)(low >> 32) : PENDING;
}

// The sum of all tiles before this one. A whole warp calls it, and looks at 32 tiles at a time.
static __device__ CARRY look_back(const scan_arguments &a, int tile, CARRY total) {
    int lane = threadIdx.x;
    state_word *own = a.states + (long long)SCAN_STATE_WORDS * blockIdx.x;
    if (lane == 0) publish(own, tile ? OWN_TOTAL : RUNNING_TOTAL, total);
    if (tile == 0) return 0;
    CARRY before = 0;
    for (int distance = lane + 1;; distance += 32) {
        unsigned kind = RUNNING_TOTAL, ends, needed;
        CARRY sum = 0;
        do {
            if (distance <= tile)
                kind = inspect(own - (long long)SCAN_STATE_WORDS * distance * a.components, &sum);
            ends = __ballot_sync(ALL_LANES, kind == RUNNING_TOTAL);
            needed = ends ^ (ends - 1);
        } while (__ballot_sync(ALL_LANES, kind == PENDING) & needed);
        if (needed >> lane & 1) before += sum;
        if (ends) break;
    }
    before = warp_total(before);
    if (lane == 0) publish(own, RUNNING_TOTAL, before + total);
    return before;
}

// A warp has consecutive rows of 32 words. With WHOLE, all are there, dense and aligned. Otherwise a word is
// one item.
template <bool WHOLE> static __device__ __forceinline__ void scan_tile(const scan_arguments &a, int tile) {
    constexpr int WIDTH = WHOLE ? 16 / sizeof(NUMBER) : 1, ROWS = TILE / SCAN_BLOCK / WIDTH;
    typedef word_of<NUMBER, WIDTH> word;
    __shared__ NUMBER warp_totals[WARPS];
    __shared__ CARRY tile_start;
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    long long first = (long long)tile * TILE + (warp * ROWS * 32 + lane) * WIDTH;
    long long offset = WHOLE ? 0 : blockIdx.x % a.components * sizeof(NUMBER);
    int left = (int)(a.count - first < TILE ? a.count - first : TILE);

    word rows[ROWS];
    const char *in = a.in + offset + first * a.in_stride_bytes;
#pragma unroll
    for (int row = 0; row < ROWS; row++, in += 32 * (WHOLE ? sizeof(word) : a.in_stride_bytes))
        rows[row] = WHOLE || row * 32 < left ? *(const word *)in : word{};

    // The total comes first, since later tiles wait for it.
    NUMBER total = 0;
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
#pragma unroll
        for (int k = 1; k < WIDTH; k++) rows[row].items[k] += rows[row].items[k - 1];
        total += rows[row].items[WIDTH - 1];
    }
    total = warp_total(total);
    if (lane == 0) warp_totals[warp] = total;
    __syncthreads();
    if (warp == 0) {
        CARRY start =
            a.states ? look_back(a, tile, warp_total<CARRY>(lane < WARPS ? warp_totals[lane] : 0)) : 0;
        if (lane == 0) tile_start = start;
    }

    NUMBER running = 0;
    for (int w = 0; w < warp; w++) running += warp_totals[w];
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        NUMBER *items = rows[row].items, through = warp_running_total(items[WIDTH - 1]);
        NUMBER below = __shfl_up_sync(ALL_LANES, through, 1), start = lane ? running + below : running;
        running += __shfl_sync(ALL_LANES, through, 31);
#pragma unroll
        for (int k = WIDTH - 1; k >= 0; k--)
            items[k] = start + (a.inclusive ? items[k] : k ? items[k - 1] : 0);
    }
    __syncthreads();

    NUMBER start = (NUMBER)tile_start;
    char *out = a.out + offset + first * a.out_stride_bytes;
#pragma unroll
    for (int row = 0; row < ROWS; row++, out += 32 * (WHOLE ? sizeof(word) : a.out_stride_bytes)) {
#pragma unroll
        for (int k = 0; k < WIDTH; k++) rows[row].items[k] += start;
        if (WHOLE || row * 32 < left) *(word *)out = rows[row];
    }
}

extern "C" __global__ void __launch_bounds__(SCAN_BLOCK, 1024 / SCAN_BLOCK)
    scan(const __grid_constant__ scan_arguments a) {
    bool is_dense = a.components == 1 && a.in_stride_bytes == sizeof(NUMBER) &&
                    a.out_stride_bytes == sizeof(NUMBER) &&
                    ((unsigned long long)a.in | (unsigned long long)a.out) % 16 == 0;
    if (is_dense && (blockIdx.x + 1ll) * TILE <= a.count)
        scan_tile<true>(a, blockIdx.x);
    else
        scan_tile<false>(a, blockIdx.x / a.components);
}
