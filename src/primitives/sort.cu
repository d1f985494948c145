// A stable radix sort that crosses memory once for each digit: Adinets and Merrill, "Onesweep: A Faster Least
// Significant Digit Radix Sort for GPUs". It needs the unsigned types KEY and VALUE, and IS_FLOAT.
#include "primitives/sort_arguments.h"
#include "primitives/warp_device.h"

constexpr bool IS_WIDE = sizeof(KEY) == 8 || sizeof(VALUE) == 8;
constexpr int ROWS = IS_WIDE ? SORT_ROWS / 2 : SORT_ROWS, TILE = SORT_BLOCK * ROWS, WARPS = SORT_BLOCK / 32;
constexpr KEY SIGN = (KEY)1 << (8 * sizeof(KEY) - 1);

// Negating the bits of a negative float makes the two zeros equal.
static __device__ __forceinline__ KEY unfolded(KEY key) { return IS_FLOAT && key & SIGN ? -key ^ SIGN : key; }

static __device__ __forceinline__ KEY order_of(const sort_arguments &a, KEY key) {
    return (unfolded(key) ^ (KEY)a.flip) & (KEY)a.mask;
}

struct digit_reader {
    unsigned shift, flip, mask;
    __device__ digit_reader(const sort_arguments &a, int pass)
        : shift(a.first_bit + pass * SORT_DIGIT_BITS), flip(a.flip >> shift),
          mask((a.mask >> shift) % SORT_DIGITS) {}
    __device__ unsigned operator()(KEY key) const {
        return ((unsigned)(unfolded(key) >> shift) ^ flip) & mask;
    }
};

// ---- One tile

// The lanes that have this lane's digit.
static __device__ __forceinline__ unsigned peers_of(unsigned digit) {
#ifdef __CUDA_ARCH__
    unsigned peers = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < SORT_DIGIT_BITS; bit++) {
        unsigned same;
        asm volatile("{ .reg .pred is_set; .reg .b32 masked;\n"
                     "and.b32 masked, %1, %2; setp.ne.u32 is_set, masked, 0;\n"
                     "vote.sync.ballot.b32 %0, is_set, 0xffffffff; @!is_set not.b32 %0, %0; }"
                     : "=r"(same)
                     : "r"(digit), "r"(1u << bit));
        peers &= same;
    }
    return peers;
#else
    return __match_any_sync(ALL_LANES, digit);
#endif
}

// Both of these give each lane the next place for its digit, in the order of the lanes.
static __device__ __forceinline__ unsigned take_place_by_vote(unsigned *places, unsigned digit,
                                                              unsigned lanes) {
    unsigned lane = threadIdx.x % 32, peers = peers_of(digit) & lanes;
    unsigned place = places[digit] + __popc(peers & ((1u << lane) - 1));
    __syncwarp();
    if (peers >> lane == 1) places[digit] = place + 1;
    __syncwarp();
    return place;
}

// This is the quicker one if few lanes share a digit. Atomics that collide follow no promised order, so each
// lane also adds a mark in the upper half of the word. What was added before its turn is less than its own
// only if that was nothing, or the mark of one lower lane. If that is not so for all, the lanes vote.
static __device__ __forceinline__ unsigned take_place_by_atomic(unsigned *places, unsigned digit) {
    unsigned lane = threadIdx.x % 32, marked = (32 + lane) << 16 | 1, before = places[digit];
    __syncwarp();
    unsigned place = atomicAdd(&places[digit], marked);
    __syncwarp();
    if (__any_sync(ALL_LANES, place - before >= marked))
        place = before + __popc(peers_of(digit) & ((1u << lane) - 1));
    return place & 0xffff;
}

// Has the compiler work out again what it knows from the key, which takes fewer registers than keeping that.
static __device__ __forceinline__ void forget(KEY &key) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof key == 4)
        asm volatile("" : "+r"(*(unsigned *)&key));
    else
        asm volatile("" : "+l"(*(unsigned long long *)&key));
#endif
}

struct tile_memory {
    union {
        KEY keys[TILE];
        VALUE values[TILE];
    };
    unsigned places[WARPS][SORT_DIGITS]; // in the tile, of each warp's next pair with each digit
    unsigned shifts[SORT_DIGITS];        // from a place in the tile to that in the result
    unsigned long long warp_totals[SORT_DIGITS / 32];
};

// The sum over the threads below, of which the first SORT_DIGITS count. All of the block calls it.
static __device__ __forceinline__ unsigned long long sum_of_lower_digits(tile_memory &m,
                                                                         unsigned long long own) {
    unsigned long long through = 0;
    if (threadIdx.x < SORT_DIGITS) {
        through = warp_running_total(own);
        if (threadIdx.x % 32 == 31) m.warp_totals[threadIdx.x / 32] = through;
    }
    __syncthreads();
    for (int w = 0; threadIdx.x < SORT_DIGITS && w < threadIdx.x / 32; w++) through += m.warp_totals[w];
    return through - own;
}

// Moves `count` pairs from `first` on to the other side, through shared memory, so that those with one digit
// are written together. With WHOLE, they fill the tile. Thread d stands for digit d: it has the `total` of
// that digit over all tiles, publishes its count in `earlier`, and then asks it for that of the tiles before.
template <bool WHOLE, typename Earlier>
static __device__ __forceinline__ void move_tile(const sort_arguments &a, tile_memory &m, int pass,
                                                 unsigned origin, unsigned first, int count, unsigned total,
                                                 Earlier &earlier) {
    // A warp has consecutive rows of 32 pairs, up to `end`.
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32,
        span = 32 * (WHOLE ? ROWS : (count - 1) / SORT_BLOCK + 1);
    int own = warp * span + lane, end = (warp + 1) * span < count ? (warp + 1) * span : count;
    unsigned *places = m.places[warp];
    digit_reader digit_of(a, pass);
    KEY keys[ROWS];
    const KEY *from_keys = (const KEY *)a.keys[pass % 2] + first + own;
#pragma unroll
    for (int row = 0; row < ROWS; row++) keys[row] = WHOLE || own + row * 32 < end ? from_keys[row * 32] : 0;

    // The counts come first, since later tiles wait for them.
    for (int digit = lane; digit < SORT_DIGITS; digit += 32) places[digit] = 0;
    __syncwarp();
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        if (WHOLE || own + row * 32 < end) atomicAdd(&places[digit_of(keys[row])], 1u);
        forget(keys[row]);
    }
    __syncthreads();
    unsigned in_tile = 0;
    if (threadIdx.x < SORT_DIGITS) {
#pragma unroll
        for (int w = 0; w < WARPS; w++) in_tile += m.places[w][threadIdx.x];
        earlier.publish(in_tile);
    }
    unsigned long long starts = sum_of_lower_digits(m, (unsigned long long)total << 32 | in_tile);
    bool is_crowded = false;
    if (threadIdx.x < SORT_DIGITS) {
        unsigned place = (unsigned)starts;
        m.shifts[threadIdx.x] = origin + (unsigned)(starts >> 32) - place;
#pragma unroll
        for (int w = 0; w < WARPS; w++) {
            unsigned in_warp = m.places[w][threadIdx.x];
            m.places[w][threadIdx.x] = place;
            place += in_warp;
            is_crowded |= in_warp > 2 * ROWS;
        }
    }
    is_crowded = __syncthreads_or(is_crowded);

    unsigned ranks[(ROWS + 1) / 2] = {}; // two to a register
    if (WHOLE && !is_crowded) {
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            unsigned rank = take_place_by_atomic(places, digit_of(keys[row]));
            m.keys[rank] = keys[row];
            ranks[row / 2] |= rank << row % 2 * 16;
        }
    } else {
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            if (!WHOLE && warp * span + row * 32 >= end) break;
            bool is_there = WHOLE || own + row * 32 < end;
            unsigned rank = take_place_by_vote(places, digit_of(keys[row]),
                                               WHOLE ? ALL_LANES : __ballot_sync(ALL_LANES, is_there));
            if (is_there) m.keys[rank] = keys[row];
            ranks[row / 2] |= rank << row % 2 * 16;
        }
    }

    VALUE values[ROWS];
    const VALUE *from_values = (const VALUE *)a.values[pass % 2] + first + own;
    if (a.numbers_values && pass == 0) {
#pragma unroll
        for (int row = 0; row < ROWS; row++) values[row] = first + own + row * 32;
    } else {
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            values[row] = WHOLE || own + row * 32 < end ? from_values[row * 32] : 0;
    }
    if (threadIdx.x < SORT_DIGITS) m.shifts[threadIdx.x] += earlier.ask(in_tile);
    __syncthreads();

    // Segments that overlap can spoil each other's totals, so their writes are checked.
    unsigned digits[(ROWS + 3) / 4] = {}; // four to a register
    KEY *to_keys = (KEY *)a.keys[1 - pass % 2];
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        int i = row * SORT_BLOCK + threadIdx.x;
        if (!WHOLE && i >= count) break;
        KEY key = m.keys[i];
        unsigned digit = digit_of(key), place = m.shifts[digit] + i;
        digits[row / 4] |= digit << row % 4 * 8;
        if (WHOLE || place < a.count) to_keys[place] = key;
    }
    __syncthreads();
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        if (WHOLE || own + row * 32 < end) m.values[ranks[row / 2] >> row % 2 * 16 & 0xffff] = values[row];
    }
    __syncthreads();
    VALUE *to_values = (VALUE *)a.values[1 - pass % 2];
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        int i = row * SORT_BLOCK + threadIdx.x;
        if (!WHOLE && i >= count) break;
        unsigned place = m.shifts[digits[row / 4] >> row % 4 * 8 & 0xff] + i;
        if (WHOLE || place < a.count) to_values[place] = m.values[i];
    }
}

// ---- A whole array

// Copies of each count, side by side, keep most lanes out of each other's banks.
extern "C" __global__ void __launch_bounds__(SORT_COUNT_BLOCK)
    count_digits(const __grid_constant__ sort_arguments a) {
    constexpr int PASSES = sizeof(KEY), COPIES = 32 / PASSES, BATCH = 8;
    __shared__ unsigned counts[PASSES * SORT_DIGITS][COPIES];
    for (int i = threadIdx.x; i < PASSES * SORT_DIGITS * COPIES; i += SORT_COUNT_BLOCK)
        counts[i / COPIES][i % COPIES] = 0;
    __syncthreads();
    for (unsigned first = blockIdx.x * SORT_COUNT_BLOCK * BATCH + threadIdx.x; first < a.count;
         first += gridDim.x * SORT_COUNT_BLOCK * BATCH) {
        KEY keys[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            unsigned i = first + k * SORT_COUNT_BLOCK;
            keys[k] = i < a.count ? ((const KEY *)a.keys[0])[i] : 0;
        }
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            if (first + k * SORT_COUNT_BLOCK >= a.count) break;
#pragma unroll
            for (int pass = 0; pass < PASSES; pass++) {
                if (pass < a.pass_count)
                    atomicAdd(
                        &counts[pass * SORT_DIGITS + digit_reader(a, pass)(keys[k])][threadIdx.x % COPIES],
                        1u);
            }
        }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < a.pass_count * SORT_DIGITS; i += SORT_COUNT_BLOCK) {
        unsigned total = 0;
        for (int copy = 0; copy < COPIES; copy++) total += counts[i][(copy + i) % COPIES];
        if (total) atomicAdd(&a.totals[i], total);
    }
}

// A state is 0 at first, then one more than the tile's own count, and then the running total with this bit.
constexpr unsigned RUNNING = 1u << 31;

struct other_blocks {
    unsigned *state;
    __device__ void publish(unsigned count) { post(state, blockIdx.x ? count + 1 : count | RUNNING); }
    __device__ unsigned ask(unsigned count) {
        unsigned before = 0, seen = blockIdx.x ? 0 : RUNNING;
        for (const unsigned *other = state; !(seen & RUNNING);) {
            other -= SORT_DIGITS;
            while (!(seen = peek(other))) {
            }
            before += seen & RUNNING ? seen - RUNNING : seen - 1;
        }
        post(state, (before + count) | RUNNING);
        return before;
    }
};

extern "C" __global__ void __launch_bounds__(SORT_BLOCK, 2)
    sort_by_digit(const __grid_constant__ sort_arguments a) {
    __shared__ tile_memory m;
    unsigned first = blockIdx.x * TILE, total = 0, state = blockIdx.x * SORT_DIGITS + threadIdx.x;
    if (threadIdx.x < SORT_DIGITS) {
        total = a.totals[a.pass * SORT_DIGITS + threadIdx.x];
        a.next_states[state] = 0;
    }
    other_blocks earlier = {a.states + state};
    if (a.count - first >= TILE)
        move_tile<true>(a, m, a.pass, 0, first, TILE, total, earlier);
    else
        move_tile<false>(a, m, a.pass, 0, first, a.count - first, total, earlier);
}

// ---- Segments

// 0 for one that is out of bounds.
static __device__ int length_of(const sort_arguments &a, long long segment, int *out_first) {
    int first = *out_first = a.starts ? a.starts[segment] : 0, end = a.starts ? a.ends[segment] : a.count;
    return 0 <= first && first < end && end <= a.count ? end - first : 0;
}

// A warp to a segment. A pair's place is the number of pairs that come before it. It lists the long segments.
extern "C" __global__ void __launch_bounds__(SORT_SHORT_BLOCK)
    sort_short_segments(const __grid_constant__ sort_arguments a) {
    constexpr int SEGMENTS = SORT_SHORT_BLOCK / 32;
    __shared__ KEY all_orders[SEGMENTS][SORT_SHORT_SEGMENT], all_keys[SEGMENTS][SORT_SHORT_SEGMENT];
    __shared__ VALUE all_values[SEGMENTS][SORT_SHORT_SEGMENT];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (long long segment = blockIdx.x * SEGMENTS + warp; segment < a.segment_count;
         segment += gridDim.x * SEGMENTS) {
        int first, count = length_of(a, segment, &first);
        if (count > SORT_SHORT_SEGMENT && lane == 0) {
            unsigned slot = atomicAdd(a.long_count, 1u);
            if (slot < a.count / SORT_SHORT_SEGMENT) a.long_segments[slot] = segment;
        }
        if (count < 2 || count > SORT_SHORT_SEGMENT) continue;
        KEY *keys = (KEY *)a.keys[0] + first, *orders = all_orders[warp];
        VALUE *values = (VALUE *)a.values[0] + first;
        for (int i = lane; i < count; i += 32) {
            orders[i] = order_of(a, all_keys[warp][i] = keys[i]);
            all_values[warp][i] = values[i];
        }
        __syncwarp();
        for (int i = lane; i < count; i += 32) {
            KEY own = orders[i];
            int place = 0;
            for (int j = 0; j < count; j++) place += j < i ? orders[j] <= own : orders[j] < own;
            keys[place] = all_keys[warp][i];
            values[place] = all_values[warp][i];
        }
        __syncwarp();
    }
}

struct same_block {
    unsigned before;
    __device__ void publish(unsigned) {}
    __device__ unsigned ask(unsigned count) { return (before += count) - count; }
};

// A block to a segment, through all passes.
extern "C" __global__ void __launch_bounds__(SORT_BLOCK, 2)
    sort_long_segments(const __grid_constant__ sort_arguments a) {
    __shared__ tile_memory m;
    unsigned listed = a.starts ? *a.long_count : 1;
    if (a.starts && listed > a.count / SORT_SHORT_SEGMENT) listed = a.count / SORT_SHORT_SEGMENT;
    for (unsigned slot = blockIdx.x; slot < listed; slot += gridDim.x) {
        int first, count = length_of(a, a.starts ? a.long_segments[slot] : 0, &first);
        unsigned end = first + count;
        for (int pass = 0; pass < a.pass_count; pass++) {
            if (threadIdx.x < SORT_DIGITS) m.shifts[threadIdx.x] = 0;
            __syncthreads();
            for (unsigned i = first + threadIdx.x; i < end; i += SORT_BLOCK)
                atomicAdd(&m.shifts[digit_reader(a, pass)(((const KEY *)a.keys[pass % 2])[i])], 1u);
            __syncthreads();
            unsigned total = threadIdx.x < SORT_DIGITS ? m.shifts[threadIdx.x] : 0;
            same_block earlier = {};
            for (unsigned i = first; i < end; i += TILE) {
                move_tile<false>(a, m, pass, first, i, end - i < TILE ? end - i : TILE, total, earlier);
                __syncthreads();
            }
        }
        for (unsigned i = first + threadIdx.x; a.pass_count % 2 && i < end; i += SORT_BLOCK) {
            ((KEY *)a.keys[0])[i] = ((const KEY *)a.keys[1])[i];
            ((VALUE *)a.values[0])[i] = ((const VALUE *)a.values[1])[i];
        }
    }
}
