// The step that packs and unpacks offsets, shared by the host and the device.
#ifndef WEFT_RUNTIME_ROUTINES_OFFSETS_ARGUMENTS_H
#define WEFT_RUNTIME_ROUTINES_OFFSETS_ARGUMENTS_H

#ifdef __cplusplus
#define INLINE static __device__ inline
#else
#define INLINE static inline
#endif

enum { OFFSETS_BLOCK = 256 };

// out[i] becomes the number of values that are below i. The values ascend.
typedef struct offsets_arguments {
    const int *values;
    int *out;
    int value_count, out_count;
    int out_ascends; // before the step
} offsets_arguments;

INLINE int count_below(const offsets_arguments *a, int bound) {
    int low = 0;
    for (int high = a->value_count; low < high;) {
        int middle = low + (high - low) / 2;
        if (a->values[middle] < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
