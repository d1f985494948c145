// The argument of a run-length encoding, shared by the host and the device.
#ifndef WEFT_PRIMITIVES_RUNS_ARGUMENTS_H
#define WEFT_PRIMITIVES_RUNS_ARGUMENTS_H

enum { RUNS_BLOCK = 256, RUNS_ROWS = 16, RUNS_TILE = RUNS_BLOCK * RUNS_ROWS, RUNS_WORDS = RUNS_TILE / 32 };

// A run's last value is its tail. A first step finds the tails of each tile, a scan numbers them, and a last
// step writes their runs.
typedef struct runs_arguments {
    const char *values;
    char *run_values, *run_lengths;
    int *run_count;
    long long value_stride_bytes, run_value_stride_bytes, run_length_stride_bytes;
    int *tail_counts; // for each tile: its own, and after the scan those of all up to it
    int *last_tails;  // the index of that of each tile which has one
    unsigned *flags;  // on a GPU, a bit for each value that says if it is a tail
    int count, value_bytes;
} runs_arguments;

#endif
