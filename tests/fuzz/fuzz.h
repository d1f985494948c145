// What the fuzzers share. Each aborts where the library breaks a promise without crashing.
#ifndef WEFT_TESTS_FUZZ_H
#define WEFT_TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size_bytes, size_t max_bytes);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t max_bytes, unsigned seed);

static inline void insist(bool holds, const char *promise) {
    if (holds) return;
    fprintf(stderr, "broken: %s\nlast error: %s\n", promise, weft_last_error());
    abort();
}

// Any input may be refused, but none may expose a bug in Weft.
static inline bool succeeds(weft_status status) {
    insist(status != WEFT_INTERNAL, "no internal error");
    return status == WEFT_OK;
}

static inline weft_device *the_cpu(void) {
    weft_device *cpu;
    insist(weft_device_get("cpu", &cpu) == WEFT_OK, "there is a CPU");
    return cpu;
}

// A copy, with a zero after it.
static inline char *copy_of(const uint8_t *data, size_t size_bytes) {
    char *copy = calloc(size_bytes + 1, 1);
    insist(copy, "the input fits in memory");
    return memcpy(copy, data, size_bytes);
}

#endif
