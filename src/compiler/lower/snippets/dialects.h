// A snippet is built as C where that is enough, and else as C++, which is what a GPU always takes.
#ifndef WEFT_COMPILER_LOWER_SNIPPETS_DIALECTS_H
#define WEFT_COMPILER_LOWER_SNIPPETS_DIALECTS_H

#include "compiler/lower/snippets/snippet.h"
#include "compiler/lower/snippets/tokens.h"

typedef struct dialect {
    arena *arena;
    bool is_cpp;
    LIST(const weft_type *) types; // that have been declared
    text declarations;
} dialect;

// ---- types.c

const char *c_scalar(weft_scalar scalar);
// The name of a field or a parameter, unless C, C++ or CUDA reserves it. Then it is made of the `position`.
const char *free_name(arena *a, const char *name, int position);
// Declares the type if it has to.
const char *dialect_type(dialect *d, const weft_type *type);

// ---- as_c.c

// The body of a function that has a pointer `weft_parameterN` for each parameter that is used.
const char *snippet_as_c(dialect *c, snippet *s, const tokens *t);

// ---- as_cpp.c

// The same, with a reference under each parameter's own name. It lists the builtins that the snippet calls.
const char *snippet_as_cpp(dialect *cpp, snippet *s, const tokens *t);

#endif
