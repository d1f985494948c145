// The CPU as a device.
#include "backend/cpu/cpu.h"
#include "backend/graphs.h"
#include "base/pool.h"

#include <pthread.h>
#include <sys/utsname.h>

static const toolchain_ops toolchain = {
    .describe = cpu_describe, .identify = cpu_identify, .compile = cpu_compile};
static const kernel_ops kernels = {
    .load = cpu_load, .unload = cpu_unload, .prepare = cpu_prepare, .launch = cpu_launch};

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
