// What each GPU architecture has, which code runs on it, and which release of CUDA's libraries suits it.
#include "backend/cuda/cuda.h"
#include "base/libraries.h"

#include <stdio.h>

// GPUs that are not listed have at least the default.
static int shared_kibibytes(int arch) {
    switch (arch) {
    case 70: return 96;
    case 80:
    case 87: return 163;
    case 90:
    case 100:
    case 101:
    case 103:
    case 110: return 227;
    default: break;
    }
    return arch < 80 ? 64 : 99;
}

code_target cuda_describe(int arch) {
    int number = arch % ARCH_PORTABLE;
    code_target target = {.kind = TARGET_CUDA,
                          .arch = arch,
                          .is_gpu = true,
                          .block_memory_bytes = (int64_t)shared_kibibytes(number) * 1024,
                          .lacks_local_atomics = true,
                          .has_fma = true,
                          .overlaps_starts = number >= 90};
    snprintf(target.name, sizeof target.name, "%s_%d", arch == number ? "sm" : "compute", number);
    return target;
}

weft_status cuda_check_arch(int arch) {
    if (arch % ARCH_PORTABLE >= LEAST_CUDA_ARCH) return WEFT_OK;
    return FAIL(WEFT_UNAVAILABLE, "a GPU of sm_%d is too old: Weft needs sm_%d (Volta) or newer",
                arch % ARCH_PORTABLE, LEAST_CUDA_ARCH);
}

// Machine code runs on the later GPUs of its generation, but for those of Tegra.
int cuda_rank(int arch, int device_arch) {
    if (arch >= ARCH_PORTABLE) return arch % ARCH_PORTABLE <= device_arch ? arch % ARCH_PORTABLE : 0;
    bool is_tegra = device_arch == 72 || device_arch == 87 || device_arch == 101;
    bool runs = arch == device_arch || (arch / 10 == device_arch / 10 && arch < device_arch && !is_tegra);
    return runs ? ARCH_PORTABLE + arch : 0;
}

// It does not load the driver.
int cuda_newest_usable_major(int arch) {
    enum { LEAST_ARCH_OF_13 = 75 };
    bool has_driver = cuda_gpus.is_running();
    if (has_driver && cuda_driver_version() < 13000) return 12;
    if (arch) return arch % ARCH_PORTABLE < LEAST_ARCH_OF_13 ? 12 : 13;
    for (int i = 0; has_driver && i < cuda_gpus.count(); i++) {
        int its = cuda_gpus.at(i)->info.arch;
        if (its >= LEAST_CUDA_ARCH && its < LEAST_ARCH_OF_13) return 12;
    }
    return 13;
}

// A library that does not suit is the last resort, since its errors then name the cause.
bool cuda_find_library(const char *variable, const char *stem, const char *symbol, int major,
                       char out[PATH_MAX]) {
    int majors[] = {major, major == 13 ? 12 : 13};
    for (size_t i = 0; i < COUNT_OF(majors); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s.so.%d", stem, majors[i]);
        if (shared_library_find(&(library_search){variable, {name}, symbol, true}, out)) return true;
    }
    return false;
}
