// The argument of copy.cu, shared by the host and the device.
#ifndef WEFT_BACKEND_CUDA_COPY_ARGUMENTS_H
#define WEFT_BACKEND_CUDA_COPY_ARGUMENTS_H

enum { COPY_VALUE_BYTES = 1024 };

// Five dimensions: those of the views, then the words of an element.
typedef struct copy_arguments {
    char *dest;
    const char *source; // NULL for `value`
    long long word_bytes, word_count;
    long long shape[5], dest_strides[5], source_strides[5];
    char value[COPY_VALUE_BYTES];
} copy_arguments;

#endif
