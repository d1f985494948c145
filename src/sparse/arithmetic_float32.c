// The steps that compute, for float32.
#define BSR_BITS 32
#define ARITHMETIC bsr_float32
#define SAVED_STEPS bsr_float32_steps
#include "sparse/arithmetic.h"
