// The host interface: how the compiler learns what the free names of a function mean.
//
// Python is one host, and kernel files (module.h) are another. Weft holds no lock during a callback, so a
// callback may define and compile other functions.
#ifndef WEFT_HOST_H
#define WEFT_HOST_H

#include "weft/type.h"

typedef struct weft_function weft_function;

typedef enum weft_value_kind {
    WEFT_VALUE_UNDEFINED, // there is no such name
    WEFT_VALUE_NONE,
    WEFT_VALUE_BOOL,      // `integer`
    WEFT_VALUE_INT,       // `integer`: a literal, int32 until something gives it another type
    WEFT_VALUE_FLOAT,     // `real`: a literal, float32 until something gives it another type
    WEFT_VALUE_STRING,    // `text`
    WEFT_VALUE_DATA,      // `data`, a value of `type`
    WEFT_VALUE_TYPE,      // `type`
    WEFT_VALUE_FUNCTION,  // `function`
    WEFT_VALUE_BUILTIN,   // the builtin called `text`, or the function of the space of jets `type`
    WEFT_VALUE_NAMESPACE, // `wp` itself: Weft answers for the names of the language, the host for the rest
    WEFT_VALUE_OBJECT,    // anything else, good only for its attributes; `text` says what it is
    WEFT_VALUE_METHOD,    // a call of it is one of the method `text` of its first argument, which is a struct
} weft_value_kind;

// An integer from 2^63 to 2^64 - 1 wraps in `integer`, and is also given as `real`.
typedef struct weft_value {
    weft_value_kind kind;
    int64_t integer;
    double real;
    const char *text;
    const weft_type *type;
    const void *data;
    weft_function *function;
    int gradient_order; // of a function or builtin: how often `wp.grad` has been applied to it
    void *object;       // the host's handle, which keeps the pointers above valid until Weft releases it
} weft_value;

typedef struct weft_binding {
    const char *name; // NULL for a positional argument
    weft_value value;
} weft_binding;

// `scope` is the one given to weft_function_create. `out` arrives zeroed. Weft may get past a callback that
// fails, as it does in code that never runs; WEFT_UNAVAILABLE or WEFT_OUT_OF_MEMORY always ends a
// compilation.
typedef struct weft_host {
    weft_status (*lookup)(void *scope, const char *name, weft_value *out);
    // `base->object` is NULL for a struct type that the compiler met through a value. The items of a
    // tuple are its attributes "0", "1" and so on.
    weft_status (*attribute)(void *scope, const weft_value *base, const char *name, weft_value *out);
    // Evaluates the argument of `wp.static`, with the kernel's constant variables in `locals`. Any other
    // vector, matrix, tuple or local array is a WEFT_VALUE_OBJECT with no `object`: it has only its length,
    // in `integer`, and its `type`, which for a tuple is Any.
    weft_status (*evaluate)(void *scope, const char *expression, const weft_binding *locals, int local_count,
                            weft_value *out);
    // Drops a `scope` or an `object`. Optional.
    void (*release)(void *object);
} weft_host;

// What `wp.<name>` means in a kernel: a type, a constant or a builtin; else WEFT_VALUE_UNDEFINED.
WEFT_CHECKED weft_status weft_language_lookup(const char *name, weft_value *out);

// All such names, with a line for each overload: "constant pi", "type vec3f", "struct Name(field: type)",
// "function name(a: type, b: type = 1)" or "rule name(a,b) what it takes". A rule that does not name its
// parameters has "(...)". The caller frees `*out` with free().
WEFT_CHECKED weft_status weft_language_listing(char **out);

#endif
