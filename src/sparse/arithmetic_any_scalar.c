// The steps that compute, for every other scalar, and for two that differ.
#define BSR_BITS 0
#define ARITHMETIC bsr_any_scalar
#define SAVED_STEPS bsr_any_scalar_steps
#include "sparse/arithmetic.h"
