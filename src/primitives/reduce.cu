// Sums and their adjoints, for any strides. A block has `depth` threads for each of `width` sums, and one
// slice of their terms. It needs NUMBER, the type of the scalars.
#include "primitives/reduce_arguments.h"
#include "primitives/warp_device.h"

struct cursor {
    char *data[REDUCE_OPERANDS];
};

static __device__ __forceinline__ cursor moved(cursor c, const reduce_axis &axis, long long steps) {
#pragma unroll
    for (int o = 0; o < REDUCE_OPERANDS; o++) c.data[o] += steps * axis.strides_bytes[o];
    return c;
}

static __device__ __forceinline__ cursor moved(cursor c, const reduce_axes &all, long long index) {
    for (int d = 0; d < all.count - 1; d++) {
        long long extent = all.axes[d].extent,
                  outer = all.size >> 32 ? index / extent : (unsigned)index / (unsigned)extent;
        c = moved(c, all.axes[d], index - outer * extent);
        index = outer;
    }
    return moved(c, all.axes[all.count - 1], index);
}

// A thread has every `depth`th term of one sum from `first` to `end`, or none.
struct share {
    int layer;
    long long sum, slice, first, end;
    bool is_there;
    cursor origin;

    __device__ __forceinline__ share(const reduce_arguments &a) {
        int column = a.goes_across ? threadIdx.x % a.width : threadIdx.x / a.depth;
        layer = a.goes_across ? threadIdx.x / a.width : threadIdx.x % a.depth;
        sum = (long long)(blockIdx.x % (unsigned)a.tile_count) * a.width + column;
        slice = blockIdx.x / (unsigned)a.tile_count;
        is_there = sum < a.kept.size && layer < a.depth;
        first = slice * a.slice_length + layer;
        end = (slice + 1) * a.slice_length < a.summed.size ? (slice + 1) * a.slice_length : a.summed.size;
        if (!is_there) end = 0;
        origin = moved({{a.data[0], a.data[1], a.data[2]}}, a.kept, is_there ? sum : 0);
    }
};

template <typename T, bool HAS_FACTORS> static __device__ __forceinline__ T term_at(const cursor &c) {
    T term = *(const T *)c.data[REDUCE_TERMS];
    return HAS_FACTORS ? term * *(const T *)c.data[REDUCE_FACTORS] : term;
}

// Adds the upper half of the layers to the lower until `most` are left. Threads of a sum are `spacing` apart.
static __device__ __forceinline__ double fold(double total, int layer, int *layers, int most, int spacing) {
    __shared__ double totals[REDUCE_BLOCK];
    for (int half; *layers > most; *layers = half) {
        half = (*layers + 1) / 2;
        if (half <= layer && layer < *layers) totals[threadIdx.x] = total;
        __syncthreads();
        if (layer + half < *layers) total += totals[threadIdx.x + half * spacing];
    }
    return total;
}

template <typename T, bool HAS_FACTORS>
static __device__ __forceinline__ void add(const reduce_arguments &a) {
    share s(a);
    double total = 0;
    if (a.summed.count == 1) {
        cursor c = moved(s.origin, a.summed.axes[0], s.first);
        for (long long left = s.end - s.first; left > 0; left -= REDUCE_BATCH * a.depth) {
            int near = left < REDUCE_BATCH * REDUCE_BLOCK ? (int)left : REDUCE_BATCH * REDUCE_BLOCK;
            T terms[REDUCE_BATCH];
#pragma unroll
            for (int k = 0; k < REDUCE_BATCH; k++) {
                terms[k] = k * a.depth < near ? term_at<T, HAS_FACTORS>(c) : 0;
                c = moved(c, a.summed.axes[0], a.depth);
            }
#pragma unroll
            for (int k = 1; k < REDUCE_BATCH; k++) terms[0] += terms[k];
            total += terms[0];
        }
    } else {
        for (long long i = s.first; i < s.end; i += a.depth)
            total += term_at<T, HAS_FACTORS>(moved(s.origin, a.summed, i));
    }

    int layers = a.depth;
    total = fold(total, s.layer, &layers, a.goes_across ? 1 : 32, a.goes_across ? a.width : 1);
    for (; layers > 1; layers /= 2) total += __shfl_xor_sync(ALL_LANES, total, layers / 2);
    if (!s.is_there || s.layer) return;
    if (a.partials)
        a.partials[s.slice * a.kept.size + s.sum] = total;
    else
        *(NUMBER *)s.origin.data[REDUCE_SUMS] = (NUMBER)total;
}

// For terms with no gaps, from an aligned address, which belong to the `width` sums in turn. Threads take
// words of 16 bytes that are a multiple of `width` apart, so that each of their items always belongs to the
// same sum.
template <bool HAS_FACTORS> static __device__ __forceinline__ void add_dense(const reduce_arguments &a) {
    constexpr int ITEMS = 16 / sizeof(NUMBER), BATCH = HAS_FACTORS ? REDUCE_BATCH / 2 : REDUCE_BATCH;
    typedef word_of<NUMBER, ITEMS> word;
    const word *terms = (const word *)a.data[REDUCE_TERMS], *factors = (const word *)a.data[REDUCE_FACTORS];
    int threads = a.width * a.depth;
    long long count = a.summed.size * a.width, i = (long long)blockIdx.x * BATCH * threads + threadIdx.x;
    double totals[ITEMS] = {};
    for (; threadIdx.x < threads && i + (BATCH - 1) * threads < count / ITEMS;
         i += (long long)gridDim.x * BATCH * threads) {
        word sum = {}, these[BATCH], those[BATCH];
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            these[b] = terms[i + b * threads];
            if (HAS_FACTORS) those[b] = factors[i + b * threads];
        }
#pragma unroll
        for (int k = 0; k < ITEMS; k++) {
#pragma unroll
            for (int b = 0; b < BATCH; b++)
                sum.items[k] += HAS_FACTORS ? these[b].items[k] * those[b].items[k] : these[b].items[k];
            totals[k] += sum.items[k];
        }
    }
#pragma unroll
    for (int b = 0; b < BATCH; b++) {
#pragma unroll
        for (int k = 0; k < ITEMS; k++) {
            long long at = (i + b * threads) * ITEMS + k;
            if (threadIdx.x < threads && at < count)
                totals[k] += ((const NUMBER *)terms)[at] * (HAS_FACTORS ? ((const NUMBER *)factors)[at] : 1);
        }
    }

    __shared__ double in_order[REDUCE_BLOCK * ITEMS];
#pragma unroll
    for (int k = 0; k < ITEMS; k++) in_order[threadIdx.x * ITEMS + k] = totals[k];
    __syncthreads();
    double total = 0;
    for (int k = 0; k < ITEMS && threadIdx.x < threads; k++) total += in_order[k * threads + threadIdx.x];
    int layers = a.depth;
    total = fold(total, threadIdx.x / a.width, &layers, 1, a.width);
    if (threadIdx.x < a.width) a.partials[blockIdx.x * a.width + threadIdx.x] = total;
}

#define KERNEL(name)                                                                                         \
    extern "C" __global__ void __launch_bounds__(REDUCE_BLOCK, 4)                                            \
        name(const __grid_constant__ reduce_arguments a)

KERNEL(add_terms) { add<NUMBER, false>(a); }
KERNEL(add_products) { add<NUMBER, true>(a); }
KERNEL(add_dense_terms) { add_dense<false>(a); }
KERNEL(add_dense_products) { add_dense<true>(a); }
KERNEL(add_partials) { add<double, false>(a); }

// An atomic sum needs no answer, so the thread does not wait for the old value.
KERNEL(spread) {
    share s(a);
    NUMBER seed = *(const NUMBER *)s.origin.data[REDUCE_SUMS];
    for (long long i = s.first; i < s.end; i += a.depth) {
        cursor c = moved(s.origin, a.summed, i);
        atomicAdd((NUMBER *)c.data[REDUCE_TERMS],
                  a.data[REDUCE_FACTORS] ? seed * *(const NUMBER *)c.data[REDUCE_FACTORS] : seed);
    }
}
