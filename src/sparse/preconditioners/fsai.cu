// The steps of an FSAI on a GPU, for one value of FSAI_ROOM.
#include "sparse/bsr_kernel.cuh"

#include "sparse/preconditioners/fsai_device.h"

BSR_KERNEL(compare_row, fsai_arguments)
BSR_KERNEL(find_scale, fsai_arguments)
BSR_KERNEL(fit_factor_row, fsai_arguments)
BSR_KERNEL(publish_row, fsai_arguments)
BSR_KERNEL(publish_status, fsai_arguments)
BSR_KERNEL(write_identity_row, fsai_arguments)
