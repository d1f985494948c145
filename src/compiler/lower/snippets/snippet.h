// Turns the snippet of a native function into functions that build for both targets.
#ifndef WEFT_COMPILER_LOWER_SNIPPETS_SNIPPET_H
#define WEFT_COMPILER_LOWER_SNIPPETS_SNIPPET_H

#include "compiler/lower/values.h"

typedef struct snippet_parameter {
    const char *name;
    const value *value; // data, or a reference
    bool is_returned;   // its final value is a result
    // Set by snippet_code.
    bool is_used, may_write;
} snippet_parameter;

// A function of the library that a snippet calls.
typedef struct snippet_builtin {
    const weft_function *function;
    // Set by keep_builtin.
    const weft_type *result;
    uint64_t hash;  // the emitter exports it as weft_builtin_HASH
    ir_node *token; // the export lasts as long as this is used
} snippet_builtin;

void keep_builtin(const lowering *l, snippet_builtin *builtin);

typedef struct snippet {
    const char *name; // of its function
    const char *text;
    LIST(snippet_parameter) parameters;
    const weft_type *result;        // optional
    bool casts_pointers;            // set by snippet_code: it may use an integer as an address
    bool is_stateful;               // likewise: it may print, or have memory of its own
    bool has_extern_shared;         // likewise
    bool needs_cpp;                 // likewise
    LIST(snippet_builtin) builtins; // likewise
} snippet;

// Whether it does nothing but wait for its block.
bool snippet_is_barrier(const char *chars);

// Defines WEFT_OWN(native). That takes the leaves of each parameter that is used, or the address of a
// reference or a tile; the token of each builtin; and then pointers to the leaves of the result, and to those
// of each parameter that is used and returned.
const char *snippet_code(const lowering *l, snippet *s);

#endif
