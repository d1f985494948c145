// Several small copies and fills in one launch.
#include "backend/cuda/spans_arguments.h"
#include "base/await.cuh"

template <typename Word> static __device__ void move_words(const memory_span &s, unsigned first, Word value) {
    enum { OWN_WORDS = SPAN_BLOCK_WORDS / SPAN_THREADS };
    Word words[OWN_WORDS];
#pragma unroll
    for (unsigned k = 0, i = first; k < OWN_WORDS; k++, i += SPAN_THREADS)
        words[k] = s.source && i < s.word_count ? ((const Word *)s.source)[i] : value;
#pragma unroll
    for (unsigned k = 0, i = first; k < OWN_WORDS; k++, i += SPAN_THREADS) {
        if (i < s.word_count) ((Word *)s.dest)[i] = words[k];
    }
}

struct alignas(16) wide_word {
    unsigned parts[4];
};

extern "C" __global__ void weft_main(const __grid_constant__ spans_arguments a) {
    unsigned own = 0, first_block = 0;
    while (own < a.count && a.spans[own].end_block <= blockIdx.x) first_block = a.spans[own++].end_block;
    if (!await_earlier_kernel() || own == a.count) return;
    const memory_span &s = a.spans[own];
    unsigned first = (blockIdx.x - first_block) * SPAN_BLOCK_WORDS + threadIdx.x;
    if (s.word_bytes == 16)
        move_words(s, first, wide_word{{s.pattern, s.pattern, s.pattern, s.pattern}});
    else if (s.word_bytes == 4)
        move_words(s, first, s.pattern);
    else
        move_words(s, first, (unsigned char)s.pattern);
}
