// Block Jacobi on a GPU.
#include "sparse/bsr_kernel.cuh"

#include "sparse/preconditioners/block_jacobi_device.h"

BSR_KERNEL(invert_block, jacobi_arguments)
