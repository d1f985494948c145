// What the lanes of a warp do together, after prelude_cuda.cuh. Only a whole warp among the first
// STAGED_THREADS of a block does; other threads act alone. STAGED_WORDS is defined before it.
enum { STAGED_THREADS = 256 };
__shared__ __align__(8) u32 staging[STAGED_THREADS * STAGED_WORDS];

template <typename T, int N> struct group {
    T values[N];
};

// Lanes that came from different statements could meet here, so they must also agree on the array.
INLINE bool is_whole_warp(u64 base) {
    if (__activemask() != ~0u || threadIdx.x >= STAGED_THREADS) return false;
    __syncwarp();
    return __all_sync(~0u, __shfl_sync(~0u, base, 0) == base);
}

template <bool Adds, typename T> INLINE void put(T *address, T x) {
    if constexpr (Adds)
        atomic_add(address, x, x);
    else
        *address = x;
}

// Each lane has N values for adjacent addresses. Turned in shared memory, adjacent lanes write those, and
// memory sees one request where it would see N. A lane whose offset is SKIPPED has nothing to write.
enum { SKIPPED = -0x7fffffff - 1 };
template <bool Adds, int Scale, typename T, int N>
INLINE void put_turned(u64 base, i32 offset, group<T, N> own) {
    u32 lane = threadIdx.x % 32;
    T *rows = (T *)(staging + (threadIdx.x - lane) * STAGED_WORDS);
#pragma unroll
    for (int i = 0; i < N; i++) rows[lane * (N | 1) + i] = own.values[i];
    __syncwarp();
#pragma unroll(N > 4 ? 1 : N)
    for (u32 trip = 0, at = lane; trip < N; trip++, at += 32) {
        i32 theirs = __shfl_sync(~0u, offset, at / N);
        if (theirs != SKIPPED)
            put<Adds>(AT(T, base, theirs, Scale, 0) + at % N, rows[at / N * (N | 1) + at % N]);
    }
    __syncwarp();
}

// Adds up the values of neighbouring lanes that have one offset, in the first of them.
template <typename T, int N> INLINE i32 merge_neighbours(i32 offset, group<T, N> &own) {
    u32 lane = threadIdx.x % 32, firsts = __ballot_sync(~0u, __shfl_up_sync(~0u, offset, 1) != offset) | 1;
    if (firsts == ~0u) return offset;
    int followers = __ffs((firsts >> 1 | 1u << 31) >> lane) - 1;
#pragma unroll 1
    for (int distance = 1; __any_sync(~0u, followers >= distance); distance *= 2) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            T other = __shfl_down_sync(~0u, own.values[i], distance);
            if (followers >= distance) own.values[i] += other;
        }
    }
    return firsts >> lane & 1 ? offset : SKIPPED;
}

template <bool Adds, bool Merges, int Scale, typename T, int N>
GROUP_LINKAGE void put_group(u64 base, i32 offset, group<T, N> own) {
#ifdef __CUDA_ARCH__
    __builtin_assume(__isGlobal((void *)base));
#endif
    if (is_whole_warp(base)) {
        if constexpr (Merges) offset = merge_neighbours(offset, own);
        if constexpr (N > 1) return put_turned<Adds, Scale>(base, offset, own);
        if (offset != SKIPPED) put<Adds>(AT(T, base, offset, Scale, 0), own.values[0]);
        return __syncwarp();
    }
#pragma unroll
    for (int i = 0; i < N; i++) put<Adds>(AT(T, base, offset, Scale, 0) + i, own.values[i]);
}
