// Overlapped starts, from sm_90 on. A kernel that begins with this call may be started as the last block of
// the one before it in a graph ends, while that one's writes are still on their way. Started any earlier, its
// blocks would crowd onto the processors that happen to be free.
//
// A compiler may move a load of read-only memory past any instruction, but not to where the thread might
// never have come. So the kernel goes on only behind a test, which the clock always passes.
static __device__ __forceinline__ bool await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
    unsigned long long clock;
    asm volatile("griddepcontrol.wait; mov.u64 %0, %%clock64;" : "=l"(clock) : : "memory");
    return clock != ~0ull;
#else
    return true;
#endif
}
