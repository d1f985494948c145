// Copies words where the source is dense along dimension 2 and the destination along dimension 3. A block
// turns a tile in shared memory, so that both sides are coalesced.
#include "backend/cuda/copy_arguments.h"

enum { LANES = 32, ROWS = COPY_BLOCK / LANES };

template <typename Word, int Side> static __device__ void turn_tiles(const copy_arguments &a, void *memory) {
    Word(*tile)[Side + 1] = (Word(*)[Side + 1]) memory; // the extra column spreads a column over the banks
    int lane = threadIdx.x % LANES, row = threadIdx.x / LANES;
    long long down = (a.shape[2] + Side - 1) / Side, across = (a.shape[3] + Side - 1) / Side;
    for (long long n = blockIdx.x; n < a.shape[0] * a.shape[1] * down * across; n += gridDim.x) {
        long long plane = n / (down * across), within = n - plane * down * across;
        long long first[4] = {plane / a.shape[1], plane % a.shape[1], within / across * Side,
                              within % across * Side};
        char *to = a.dest;
        const char *from = a.source;
#pragma unroll
        for (int d = 0; d < 4; d++) {
            to += first[d] * a.dest_strides[d];
            from += first[d] * a.source_strides[d];
        }
        int height = (int)min(a.shape[2] - first[2], (long long)Side);
        int width = (int)min(a.shape[3] - first[3], (long long)Side);

        // All loads are issued before the first is waited for.
        Word held[Side / ROWS][Side / LANES];
#pragma unroll
        for (int y = 0; y < Side / ROWS; y++) {
#pragma unroll
            for (int x = 0; x < Side / LANES; x++) {
                int i = x * LANES + lane, j = y * ROWS + row;
                held[y][x] =
                    i < height && j < width ? ((const Word *)(from + j * a.source_strides[3]))[i] : 0;
            }
        }
#pragma unroll
        for (int y = 0; y < Side / ROWS; y++) {
#pragma unroll
            for (int x = 0; x < Side / LANES; x++) tile[y * ROWS + row][x * LANES + lane] = held[y][x];
        }
        __syncthreads();
#pragma unroll
        for (int y = 0; y < Side / ROWS; y++) {
#pragma unroll
            for (int x = 0; x < Side / LANES; x++) {
                int i = y * ROWS + row, j = x * LANES + lane;
                if (i < height && j < width) ((Word *)(to + i * a.dest_strides[2]))[j] = tile[j][i];
            }
        }
        __syncthreads();
    }
}

extern "C" __global__ void __launch_bounds__(COPY_BLOCK, 4)
    weft_main(const __grid_constant__ copy_arguments a) {
    __shared__ long long memory[TILE_SIDE * (TILE_SIDE + 1) / 2];
    if (a.word_bytes == 8)
        turn_tiles<long long, TILE_SIDE / 2>(a, memory);
    else if (a.word_bytes == 4)
        turn_tiles<int, TILE_SIDE>(a, memory);
    else if (a.word_bytes == 2)
        turn_tiles<short, TILE_SIDE>(a, memory);
    else
        turn_tiles<char, TILE_SIDE>(a, memory);
}
