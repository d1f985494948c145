// The steps that compute, for float64.
#define BSR_BITS 64
#define ARITHMETIC bsr_float64
#define SAVED_STEPS bsr_float64_steps
#include "sparse/arithmetic.h"
