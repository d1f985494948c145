// Overlapped starts, from sm_90 on. A kernel that begins with this call may be started while the one before
// it in a graph still runs, so that it is ready to go on as soon as that has ended.
//
// A compiler may move a load of read-only memory past any instruction, but not to where the thread might
// never have come. So the kernel goes on only behind a test, which the clock always passes.
static __device__ __forceinline__ bool await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
    unsigned long long clock;
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents; mov.u64 %0, %%clock64;"
                 : "=l"(clock)
                 :
                 : "memory");
    return clock != ~0ull;
#else
    return true;
#endif
}
