// The argument of condition.cu, shared by the host and the device.
#ifndef WEFT_BACKEND_CUDA_CONDITION_ARGUMENTS_H
#define WEFT_BACKEND_CUDA_CONDITION_ARGUMENTS_H

typedef struct condition_arguments {
    const int *flag;
    unsigned long long handles[2]; // for when the flag is set, and for when it is not
    int is_used[2];
} condition_arguments;

#endif
