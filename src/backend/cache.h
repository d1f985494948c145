// The kernel cache: built code on disk, named by a hash of all that went into it.
//
// An entry is the code, then its facts, then a trailer with a checksum. The code comes first so that a shared
// object can be loaded from the entry itself. Entries are published by rename, and a damaged one is a miss.
#ifndef WEFT_BACKEND_CACHE_H
#define WEFT_BACKEND_CACHE_H

#include "backend/backend.h"

typedef struct cache_entry {
    blob file;
    char path[PATH_MAX];
    code_image code;
    const void *facts; // aligned to 8 bytes
    size_t facts_bytes;
} cache_entry;

// Makes the source text and its facts, both from malloc; the cache frees them, also on failure.
typedef weft_status source_maker(void *context, blob *source, blob *facts);

// Reads the entry for `key`, or builds and stores it. `key` must cover the toolchain. A cache that cannot be
// written is no error.
weft_status cache_obtain(const backend *builder, int arch, digest key, source_maker *make, void *context,
                         cache_entry *out);
// Whether there is no entry for `key` yet, and one can be kept.
bool cache_would_store(int arch, digest key);
void cache_entry_free(cache_entry *entry);

extern _Atomic int64_t cache_hit_count, cache_compile_count;

#endif
