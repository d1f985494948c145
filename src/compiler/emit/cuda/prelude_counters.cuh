// Counters that hand out their slots in the order of the threads, after prelude_cuda.cuh. COUNTER_CHUNK is
// defined before it.
//
// The cells of a counter start as zeros. They are its address, a number for each chunk of threads, and one
// for each thread. While the launch counts, a thread's number grows to all that it adds. Two scans then turn
// the numbers into where each thread starts within its chunk, and where each chunk does.
struct counter_cells {
    u64 *address, *chunks, *threads;
    u64 chunk_count, thread_count;
    __device__ counter_cells(u64 *cells, u64 total) {
        thread_count = total;
        chunk_count = (total + COUNTER_CHUNK - 1) / COUNTER_CHUNK;
        address = cells, chunks = cells + 1, threads = chunks + chunk_count;
    }
};

// Stands for an atomic addition, before and after the scans. Each CUDA thread has one item.
template <typename T> INLINE T take_slots(counter_cells cells, T *counter, T amount) {
    u64 item = (u64)blockIdx.x * blockDim.x + threadIdx.x, taken = cells.threads[item];
    if (!*cells.address) *cells.address = (u64)counter;
    cells.threads[item] = taken + (u64)amount;
    return (T)(cells.chunks[item / COUNTER_CHUNK] + taken);
}

// A whole warp replaces each number by `sum` plus those before it. Gives the sum with all of them.
INLINE u64 scan_by_warp(u64 *numbers, u64 count, u64 sum) {
    u32 lane = threadIdx.x % 32;
    for (u64 first = 0; first < count; first += 32) {
        u64 own = first + lane < count ? numbers[first + lane] : 0, with_own = own;
#pragma unroll
        for (u32 distance = 1; distance < 32; distance *= 2) {
            u64 other = __shfl_up_sync(~0u, with_own, distance);
            if (lane >= distance) with_own += other;
        }
        if (first + lane < count) numbers[first + lane] = sum + with_own - own;
        sum += __shfl_sync(~0u, with_own, 31);
    }
    return sum;
}

// For any number of whole warps.
INLINE void scan_threads(counter_cells cells) {
    u64 warp = ((u64)blockIdx.x * blockDim.x + threadIdx.x) / 32,
        warp_count = (u64)gridDim.x * blockDim.x / 32;
    for (u64 chunk = warp; chunk < cells.chunk_count; chunk += warp_count) {
        u64 first = chunk * COUNTER_CHUNK, left = cells.thread_count - first;
        u64 sum = scan_by_warp(cells.threads + first, left < COUNTER_CHUNK ? left : (u64)COUNTER_CHUNK, 0);
        if (threadIdx.x % 32 == 0) cells.chunks[chunk] = sum;
    }
}

// For one warp. It also gives the counter its last value, if any thread has come to it.
template <typename T> INLINE void scan_chunks(counter_cells cells) {
    T *counter = (T *)*cells.address;
    if (!counter) return;
    u64 start = __shfl_sync(~0u, threadIdx.x ? 0 : (u64)*counter, 0);
    u64 end = scan_by_warp(cells.chunks, cells.chunk_count, start);
    if (!threadIdx.x) *counter = (T)end;
}
