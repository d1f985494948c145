// Typed headers: a C struct for each struct of a kernel file, and a function that launches each kernel.
#ifndef WEFT_HEADER_H
#define WEFT_HEADER_H

#include "weft/module.h"

// The text of the header, for C and C++. Its names start with `prefix`; NULL stands for the name of the file.
// The caller frees `*out` with free().
WEFT_CHECKED weft_status weft_module_header(weft_module *module, const char *prefix, char **out);

// ---- What such a header calls

// A float16 or a bfloat16. weft_scalar_store and weft_scalar_load convert it.
typedef struct weft_half {
    uint16_t bits;
} weft_half;

// As weft_module_kernel, but it fails unless the parameters are still those that the header was written for.
// Of a generic kernel, it makes the overload that has them.
WEFT_CHECKED weft_status weft_module_typed_kernel(weft_module *module, const char *name, uint64_t signature,
                                                  weft_kernel **out);
WEFT_CHECKED weft_status weft_module_typed_struct(weft_module *module, const char *name, uint64_t signature,
                                                  const weft_type **out);

#if defined(__cplusplus)
#define WEFT_CHECK_LAYOUT(condition) static_assert(condition, "the C compiler lays this out as Weft does")
#define WEFT_EXTERN extern "C"
#else
#define WEFT_CHECK_LAYOUT(condition) extern char weft_layout_is_as_in_kernels[(condition) ? 1 : -1]
#define WEFT_EXTERN extern
#endif
#define WEFT_GENERATED static inline __attribute__((warn_unused_result, unused))

#endif
