// Scans and sorts as steps of a routine, on memory of its device. They take their own scratch, and leave
// all checks to the caller. A count of 0 is no work.
#ifndef WEFT_PRIMITIVES_PRIMITIVES_H
#define WEFT_PRIMITIVES_PRIMITIVES_H

#include "runtime/routines/routine.h"

// ---- scan.c

// out[i] is the sum of in[0..i], without in[i] unless `inclusive`. `out` may be `in`.
weft_status routine_scan_int32(routine *r, const int32_t *in, int32_t *out, int64_t count, bool inclusive);

typedef struct scan_step {
    weft_scalar scalar; // of 32 or 64 bits
    int components;     // of an element; each is scanned by itself
    const char *in;
    char *out;
    int64_t count, in_stride_bytes, out_stride_bytes;
    bool inclusive;
    void *states; // for a GPU: room for those of all tiles and components; default: scratch
} scan_step;

weft_status routine_scan(routine *r, const scan_step *step);

// ---- sort.c

typedef struct sort_step {
    weft_scalar key_type; // of 32 or 64 bits
    void *keys, *values;  // the results are left here
    int64_t count;        // at most INT32_MAX
    int key_bits;         // only this many low bits of the keys are compared; default: all
    int value_bytes;      // 4, the default, or 8
    bool numbers_values;  // the values start as 0, 1, 2... whatever is there, and so end as the permutation
    void *spare_keys, *spare_values; // room for `count` more of each; default: scratch
    int first_bit;                   // the bits below it are not compared either; less than `key_bits`
} sort_step;

// Stable and ascending.
weft_status routine_sort(routine *r, const sort_step *step);
// Sorts each range starts[i]..ends[i] by itself. Ranges must not overlap. One that is not within the count is
// an error on the CPU, and is skipped on a GPU. It does not number values.
weft_status routine_sort_segments(routine *r, const sort_step *step, const int32_t *starts,
                                  const int32_t *ends, int64_t segment_count);

// ---- What chooses the types of each program

const char *scan_defines(weft_scalar scalar);
program_defines sort_defines(int key_bytes, int value_bytes, bool is_float);
const char *reduce_defines(int scalar_bytes);
const char *runs_defines(int value_bytes);

// The `key_bits` for keys that are at most `largest`.
static inline int bits_to_hold(uint64_t largest) { return 64 - __builtin_clzll(largest | 1); }

#endif
