// The product of an FSAI's factor and a vector on a GPU.
#include "sparse/bsr_kernel.cuh"

#include "sparse/preconditioners/factor_product_device.h"

BSR_KERNEL(multiply_factor_row, factor_product_arguments)
