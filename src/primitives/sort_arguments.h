// The argument of a sort, shared by the host and the device.
#ifndef WEFT_PRIMITIVES_SORT_ARGUMENTS_H
#define WEFT_PRIMITIVES_SORT_ARGUMENTS_H

// A thread has SORT_ROWS pairs, or half as many if keys or values have 8 bytes.
enum { SORT_BLOCK = 384, SORT_ROWS = 20, SORT_DIGIT_BITS = 8, SORT_DIGITS = 1 << SORT_DIGIT_BITS };
enum { SORT_COUNT_BLOCK = 512, SORT_SHORT_BLOCK = 128, SORT_SHORT_SEGMENT = 256 };

typedef struct sort_arguments {
    void *keys[2], *values[2];     // the second are the spare ones
    unsigned long long flip, mask; // the sign bit of a signed key, and the bits that are compared
    const int *starts, *ends;      // NULL for one segment of everything
    long long segment_count;
    unsigned *totals;               // of each digit in each pass
    unsigned *states, *next_states; // for each tile and digit; a pass zeroes those of the next
    int count, key_bytes, value_bytes, is_float, numbers_values;
    int first_bit, pass, pass_count;
    long long *long_segments; // room for as many as fit the count without overlap
    unsigned *long_count;
} sort_arguments;

#endif
