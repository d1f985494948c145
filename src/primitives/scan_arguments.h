// The argument of scan.cu, shared by the host and the device.
#ifndef WEFT_PRIMITIVES_SCAN_ARGUMENTS_H
#define WEFT_PRIMITIVES_SCAN_ARGUMENTS_H

// A block scans one tile of one component. Each thread has SCAN_ROWS words of 16 bytes.
enum { SCAN_BLOCK = 256, SCAN_ROWS = 8, SCAN_TILE_BYTES = SCAN_BLOCK * SCAN_ROWS * 16 };

// Many blocks poll the newest states, and would queue up if those shared a line of the L2 cache.
enum { SCAN_STATE_WORDS = 16 };

typedef struct scan_arguments {
    const char *in;
    char *out;
    unsigned long long *states; // zeroed, for each block, unless there is one tile
    long long count, in_stride_bytes, out_stride_bytes;
    int components, inclusive;
} scan_arguments;

#endif
