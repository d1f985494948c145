// The steps that compute, for float32.
#define BSR_BITS 32
#define ARITHMETIC bsr_float32
#include "sparse/arithmetic.h"
