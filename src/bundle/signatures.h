// A signature is a hash of the names and layouts that a typed header depends on. Programs have them compiled
// in, so they must stay the same in every release.
#ifndef WEFT_BUNDLE_SIGNATURES_H
#define WEFT_BUNDLE_SIGNATURES_H

#include "weft/kernel.h"

uint64_t signature_of_type(const weft_type *type);
uint64_t signature_of_kernel(const weft_kernel *kernel);

#endif
