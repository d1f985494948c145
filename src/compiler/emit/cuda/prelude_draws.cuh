// Counters that all threads of a launch draw from, after prelude_cuda.cuh and a definition of DRAW_COUNT.
//
// Memory serves one address about once in a nanosecond. So while one warp of a block draws, those that come
// meanwhile join a *batch*, whose first member then draws for all.
struct counter_queue {
    u32 open;      // the number of the batch that can be joined, and in the low half, its threads so far
    u32 published; // the number of the next batch to draw
    u32 unread;    // the threads that have still to read `first`
    u32 first;     // what the latest batch has drawn
};
__shared__ counter_queue counter_queues[DRAW_COUNT];

// In a smaller launch, waiting would cost more than it saves.
INLINE bool start_draws(u64 total) {
    if (total <= (u64)gridDim.x * blockDim.x) return false;
    for (u32 i = threadIdx.x; i < DRAW_COUNT; i += blockDim.x) counter_queues[i] = {};
    __syncthreads();
    return true;
}

INLINE u32 read_shared(const u32 &word) {
    u32 value = *(const volatile u32 *)&word;
    __threadfence_block();
    return value;
}

INLINE void write_shared(u32 &word, u32 value) {
    __threadfence_block();
    *(volatile u32 *)&word = value;
}

INLINE u32 draw_in_batch(counter_queue &q, u32 *counter, u32 step, u32 thread_count) {
    enum { HALF = 16, LOW = 0xffff, NAP_NANOSECONDS = 40 };
    __threadfence_block();
    u32 joined = atomicAdd(&q.open, thread_count), place = joined & LOW, next = (joined >> HALF) + 1 & LOW;
    if (place == 0) {
        while (read_shared(q.published) != joined >> HALF || read_shared(q.unread))
            __nanosleep(NAP_NANOSECONDS);
        u32 size = atomicExch(&q.open, next << HALF) & LOW;
        write_shared(q.first, atomicAdd(counter, size * step));
        write_shared(q.unread, size);
        write_shared(q.published, next);
    }
    while (read_shared(q.published) != next) __nanosleep(NAP_NANOSECONDS);
    u32 first = read_shared(q.first);
    atomicSub(&q.unread, thread_count);
    return first + place * step;
}

// All threads that come with one `number` have the same counter and step.
INLINE u32 draw(bool has_batches, u32 number, u32 *counter, u32 step) {
    if (!has_batches) return atomicAdd(counter, step);
    u32 lanes = __match_any_sync(__activemask(), number), lane = threadIdx.x % 32;
    u32 place = __popc(lanes & ((1u << lane) - 1)), first = 0;
    __syncwarp(lanes);
    if (place == 0) first = draw_in_batch(counter_queues[number], counter, step, __popc(lanes));
    __syncwarp(lanes);
    return __shfl_sync(lanes, first, __ffs(lanes) - 1) + place * step;
}
