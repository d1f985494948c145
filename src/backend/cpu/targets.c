// The levels of processors that code is built for, and which of them this machine has.
#include "backend/cpu/cpu.h"

#include <stdio.h>
#include <sys/utsname.h>
#if defined(__x86_64__)
#include <cpuid.h>

static bool has_avx2(void) {
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C;
}

// Processors before VBMI2 slow their clock for AVX-512.
static bool has_avx512(void) {
    return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vbmi2") &&
           environment_number("WEFT_CPU_AVX512", 1);
}

static int machine_arch(void) {
    static atomic_int known;
    if (!known) known = has_avx2() ? ARCH_CPU_AVX2 : ARCH_CPU_BASELINE;
    return known == ARCH_CPU_AVX2 && has_avx512() ? ARCH_CPU_AVX512 : known;
}

static code_target describe_level(int arch) {
    if (arch == ARCH_CPU_BASELINE) return (code_target){.arch = arch, .name = "x86_64"};
    code_target target = {
        .arch = arch, .vector_bytes = 32, .has_fma = true, .has_vector_math = cpu_has_vector_math};
    snprintf(target.name, sizeof target.name, "x86_64+%s", arch == ARCH_CPU_AVX2 ? "avx2" : "avx512");
    return target;
}
#else
static int machine_arch(void) { return ARCH_CPU_BASELINE; }

static code_target describe_level(int arch) {
    (void)arch;
    code_target target = {.arch = ARCH_CPU_BASELINE};
    struct utsname system;
    uname(&system);
    snprintf(target.name, sizeof target.name, "%.23s", system.machine);
#if defined(__aarch64__)
    target.has_fma = target.has_neon = true;
    target.vector_bytes = 16;
#endif
    return target;
}
#endif

// The environment does not change the code for a level that is named, as a bundle's is.
code_target cpu_describe(int arch) {
    if (arch) return describe_level(arch);
    code_target target = describe_level(machine_arch());
    if (!environment_number("WEFT_CPU_LANES", 1)) target.vector_bytes = 0;
    target.forces_world_lanes = target.has_fma && environment_number("WEFT_CPU_WORLD_LANES", 0);
    return target;
}

int cpu_rank(int arch, int device_arch) {
    (void)device_arch;
    return arch >= machine_arch() ? -arch : 0;
}

int cpu_lesser_arch(int arch) { return arch == ARCH_CPU_AVX512 ? ARCH_CPU_AVX2 : 0; }

bool cpu_exceeds_lesser(int arch, const char *source) {
    return arch == ARCH_CPU_AVX512 && strstr(source, WIDE_LANES_BEGIN);
}
