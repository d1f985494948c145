// The bytes of a bundle, which docs/deployment.md describes. Numbers are little-endian.
#ifndef WEFT_BUNDLE_FORMAT_H
#define WEFT_BUNDLE_FORMAT_H

#include "backend/toolchain.h"
#include "weft/bundle.h"

#include <stdio.h>
#include <sys/utsname.h>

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

typedef struct target_name {
    char chars[96];
} target_name;

// "sm_90", or for the CPU "x86_64+avx2".
static inline target_name name_target(int arch) {
    target_name name;
    struct utsname system;
    uname(&system);
    code_target target = target_for(arch);
    if (target.is_gpu)
        snprintf(name.chars, sizeof name.chars, "%s", target.name);
    else
        snprintf(name.chars, sizeof name.chars, "%s%s", system.machine, target.vector_bytes ? "+avx2" : "");
    return name;
}

#endif
