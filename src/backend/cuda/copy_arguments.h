// The argument of copy.cu, fill.cu and transpose.cu, shared by the host and the device.
#ifndef WEFT_BACKEND_CUDA_COPY_ARGUMENTS_H
#define WEFT_BACKEND_CUDA_COPY_ARGUMENTS_H

// A tile of words of 8 bytes has half the side.
enum { COPY_VALUE_BYTES = 1024, COPY_BLOCK = 256, TILE_SIDE = 64 };

// Five dimensions: those of the views, then the words of an element.
typedef struct copy_arguments {
    char value[COPY_VALUE_BYTES];
    char *dest;
    const char *source; // NULL for `value`
    long long word_bytes, word_count;
    long long shape[5], dest_strides[5], source_strides[5];
} copy_arguments;

#endif
