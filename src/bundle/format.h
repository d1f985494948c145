// The bytes of a bundle, which docs/deployment.md describes. Numbers are little-endian.
#ifndef WEFT_BUNDLE_FORMAT_H
#define WEFT_BUNDLE_FORMAT_H

#include "backend/toolchain.h"
#include "weft/bundle.h"

#define BUNDLE_MAGIC "WEFTBNDL"

typedef struct bundle_header {
    char magic[8];
    uint64_t version;
} bundle_header;

typedef enum record_kind { RECORD_SOURCE = 1, RECORD_LIBRARY, RECORD_TARGET, RECORD_CODE } record_kind;

// Its name and its data follow, with no padding.
typedef struct record_header {
    uint32_t kind, name_bytes;
    uint64_t data_bytes;
} record_header;

// FNV-1a. The file ends with that of all before it.
static inline uint64_t bundle_checksum(const char *data, size_t size_bytes) {
    uint64_t sum = 0xcbf29ce484222325u;
    for (size_t i = 0; i < size_bytes; i++) sum = (sum ^ (unsigned char)data[i]) * 0x100000001b3u;
    return sum;
}

// The architecture of a target such as "sm_90" or "x86_64+avx2"; 0 for one that this machine does not know.
static inline int arch_named(const char *name) {
    const char *underscore = strrchr(name, '_');
    long number = underscore ? strtol(underscore + 1, NULL, 10) : 0;
    int of_gpu = number > 0 && number < ARCH_PORTABLE ? (int)number : 1;
    int archs[] = {ARCH_CPU_BASELINE, ARCH_CPU_AVX2, ARCH_CPU_AVX512, of_gpu, of_gpu + ARCH_PORTABLE};
    for (size_t i = 0; i < COUNT_OF(archs); i++) {
        code_target target = target_for(archs[i]);
        if (same_text(name, target.name)) return target.arch;
    }
    return 0;
}

#endif
