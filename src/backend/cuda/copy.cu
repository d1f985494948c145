// Copies between strided views, or fills one, a word for each thread.
#include "backend/cuda/copy_arguments.h"

template <typename Index> static __device__ void copy_words(const copy_arguments &a) {
    const char *source = a.source ? a.source : a.value;
    for (Index word = (Index)blockIdx.x * blockDim.x + threadIdx.x; word < (Index)a.word_count;
         word += (Index)gridDim.x * blockDim.x) {
        char *to = a.dest;
        const char *from = source;
        Index rest = word;
        for (int d = 4; d >= 0; d--) {
            if (a.shape[d] == 1) continue;
            Index outer = rest / (Index)a.shape[d];
            long long index = rest - outer * (Index)a.shape[d];
            to += index * a.dest_strides[d];
            from += index * a.source_strides[d];
            rest = outer;
        }
        if (a.word_bytes == 8)
            *(long long *)to = *(const long long *)from;
        else if (a.word_bytes == 4)
            *(int *)to = *(const int *)from;
        else if (a.word_bytes == 2)
            *(short *)to = *(const short *)from;
        else
            *to = *from;
    }
}

extern "C" __global__ void weft_main(const __grid_constant__ copy_arguments arguments) {
    if (arguments.word_count < 1ll << 31)
        copy_words<unsigned>(arguments);
    else
        copy_words<unsigned long long>(arguments);
}
