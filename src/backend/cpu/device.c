// The CPU as a device.
#include "backend/cpu/chains.h"
#include "backend/cpu/cpu.h"
#include "backend/graphs.h"
#include "base/pool.h"

#include <pthread.h>
#include <sys/utsname.h>

static const toolchain_ops toolchain = {.describe = cpu_describe,
                                        .identify = cpu_identify,
                                        .compile = cpu_compile,
                                        .rank = cpu_rank,
                                        .lesser_arch = cpu_lesser_arch,
                                        .exceeds_lesser = cpu_exceeds_lesser};
// Each core has to get a vector's worth.
static int64_t many_worlds(void) {
    enum { WORLDS_PER_CORE = 8 };
    static enum { UNKNOWN, FORCED, CHOSEN } _Atomic lanes;
    if (lanes == UNKNOWN) lanes = cpu_describe(0).forces_world_lanes ? FORCED : CHOSEN;
    return lanes == FORCED ? 1 : WORLDS_PER_CORE * pool_size();
}

static const kernel_ops kernels = {.load = cpu_load,
                                   .unload = cpu_unload,
                                   .prepare = cpu_prepare,
                                   .launch = cpu_launch,
                                   .many_worlds = many_worlds,
                                   .find_chains = find_chains,
                                   .run_chain = run_chain};

const backend cpu_backend = {
    .name = "CPU",
    .toolchain = &toolchain,
    .kernels = &kernels,
    .memory = &cpu_memory,
    .graphs = &thread_graphs,
    .blas = &cpu_blas,
};

static weft_device the_cpu;

static void describe(void) {
    static struct utsname machine;
    uname(&machine);
    the_cpu = (weft_device){
        {.alias = "cpu", .name = machine.machine, .ordinal = -1, .processor_count = pool_size()},
        &cpu_backend};
}

weft_device *cpu_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe);
    return &the_cpu;
}

int weft_thread_count(void) { return pool_size(); }

weft_status weft_set_thread_count(int count) {
    if (count < 0 || count > WEFT_MAX_THREADS)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "expected from 1 to %d threads, or 0 for the default, but found %d", WEFT_MAX_THREADS,
                    count);
    pool_resize(count);
    __atomic_store_n(&cpu_device()->info.processor_count, pool_size(), __ATOMIC_RELAXED);
    return WEFT_OK;
}
