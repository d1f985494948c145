#include "base/hash.h"

// A bijection in which every input bit reaches every output bit.
static uint64_t scramble(uint64_t x) {
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93u;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93u;
    return x ^ (x >> 32);
}

// Two Feistel rounds: for a given word the state is permuted, so no earlier input is lost.
void digest_word(digest *d, uint64_t word) {
    d->low += scramble(d->high ^ word) + 0x9e3779b97f4a7c15u;
    d->high += scramble(d->low + word);
}

void digest_bytes(digest *d, const void *data, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes; done += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + done, size_bytes - done < 8 ? size_bytes - done : 8);
        digest_word(d, word);
    }
    digest_word(d, size_bytes);
}

uint64_t hash_quick(const void *data, size_t size_bytes) {
    uint64_t hash = size_bytes;
    for (size_t i = 0; i < size_bytes; i++) hash = hash * 131 + ((const unsigned char *)data)[i];
    return hash_mix(hash, 0);
}
