// What the primitives' kernels share.
#ifndef WEFT_PRIMITIVES_WARP_DEVICE_H
#define WEFT_PRIMITIVES_WARP_DEVICE_H

#define ALL_LANES 0xffffffffu

template <typename T> static __device__ __forceinline__ T warp_total(T value) {
#pragma unroll
    for (int step = 16; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

// The sum over this lane and those below it.
template <typename T> static __device__ __forceinline__ T warp_running_total(T value) {
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
        T below = __shfl_up_sync(ALL_LANES, value, step);
        if (threadIdx.x % 32 >= step) value += below;
    }
    return value;
}

// Words that blocks pass to each other while they run. Each carries its own flag, so none needs a fence.
template <typename T> static __device__ __forceinline__ T peek(const T *word) {
    return *(const volatile T *)word;
}
template <typename T> static __device__ __forceinline__ void post(T *word, T value) {
    *(volatile T *)word = value;
}

// What a thread loads or stores with one instruction.
template <typename T, int WIDTH> struct alignas(WIDTH * sizeof(T)) word_of {
    T items[WIDTH];
};

#endif
