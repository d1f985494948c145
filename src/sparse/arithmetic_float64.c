// The steps that compute, for float64.
#define BSR_BITS 64
#define ARITHMETIC bsr_float64
#include "sparse/arithmetic.h"
