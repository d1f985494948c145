// Turns the names of a kernel file into names that C and C++ accept.
#ifndef WEFT_BUNDLE_C_NAMES_H
#define WEFT_BUNDLE_C_NAMES_H

#include "base/arena.h"

// Fails unless it can start the names of a header.
weft_status check_prefix(const char *prefix);

// `wanted`, changed as little as will make it an identifier that is no keyword or common macro, and is in
// neither `scope` nor `outer`, which may be NULL. It is added to `scope`.
const char *c_name(arena *a, name_map *scope, const name_map *outer, const char *wanted);
// As a string literal.
const char *c_string(arena *a, const char *chars);

#endif
