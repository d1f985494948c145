// The argument of spans.cu, shared by the host and the device.
#ifndef WEFT_BACKEND_CUDA_SPANS_ARGUMENTS_H
#define WEFT_BACKEND_CUDA_SPANS_ARGUMENTS_H

enum { MOST_SPANS = 32, SPAN_THREADS = 256, SPAN_BLOCK_WORDS = 4 * SPAN_THREADS };

// Dense memory that is copied or filled.
typedef struct memory_span {
    char *dest;
    const char *source; // NULL for a fill
    unsigned pattern;   // which a fill repeats
    unsigned word_bytes, word_count;
    unsigned end_block; // its blocks are those from the end of the span before to here
} memory_span;

typedef struct spans_arguments {
    memory_span spans[MOST_SPANS];
    unsigned count;
} spans_arguments;

#endif
