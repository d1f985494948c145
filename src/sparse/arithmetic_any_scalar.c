// The steps that compute, for every other scalar, and for two that differ.
#define BSR_BITS 0
#define ARITHMETIC bsr_any_scalar
#include "sparse/arithmetic.h"
