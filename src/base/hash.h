// Hashes against accidents, not against attackers.
#ifndef WEFT_BASE_HASH_H
#define WEFT_BASE_HASH_H

#include "base/base.h"

// A running 128-bit hash, for cache keys and checksums. A zeroed digest is empty.
typedef struct digest {
    uint64_t low, high;
} digest;

void digest_word(digest *d, uint64_t word);
void digest_bytes(digest *d, const void *data, size_t size_bytes);
static inline void digest_text(digest *d, const char *chars) { digest_bytes(d, chars, strlen(chars)); }

// For hash tables.
static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ (hash >> 29);
}
uint64_t hash_quick(const void *data, size_t size_bytes);

#endif
