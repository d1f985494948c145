// Functions in the kernel language, and calls of them outside kernels.
#ifndef WEFT_FUNCTION_H
#define WEFT_FUNCTION_H

#include "weft/host.h"

// The text of one file, in UTF-8, shared by the functions in it.
typedef struct weft_source weft_source;

WEFT_CHECKED weft_status weft_source_create(const char *file_name, const char *text, size_t size_bytes,
                                            weft_source **out);
WEFT_API void weft_source_release(weft_source *source);

typedef enum weft_passing {
    WEFT_BY_VALUE,
    WEFT_BY_REFERENCE, // `wp.ref[T]`
    WEFT_AS_FUNCTION,  // `wp.Function`; the type is weft_type_any()
} weft_passing;

// `tuple[A, B]`, for a parameter or result whose own type is weft_type_any(). The items may be generic.
typedef struct weft_tuple {
    const weft_type *const *items; // NULL if it is not a tuple; they are copied
    int count;
} weft_tuple;

typedef struct weft_parameter {
    const char *name;
    const weft_type *type;    // may be generic
    weft_value default_value; // WEFT_VALUE_UNDEFINED when there is none
    weft_passing passing;
    weft_tuple tuple;
} weft_parameter;

// C or CUDA statements that stand for the body of a function. See docs/native.md.
typedef struct weft_snippets {
    const char *forward;
    const char *adjoint, *replay; // optional
} weft_snippets;

typedef struct weft_function_desc {
    const char *name; // default: the name in the source
    weft_source *source;
    int line; // of the `def` or its first decorator, counting from 1
    const weft_parameter *parameters;
    int parameter_count;
    const weft_type *result;  // default: whatever the function returns
    weft_function *overloads; // earlier definitions of the same name
    const weft_host *host;    // must outlive the function
    void *scope;
    weft_snippets snippets; // for a native function; they are copied
    weft_tuple result_tuple;
    bool result_is_local; // `wp.fixedarray`: the array that is returned may be one from `wp.zeros`
    // The text is known to be Python, so the body may be left unparsed, and its errors unreported, until it
    // is needed.
    bool is_checked;
} weft_function_desc;

// Parses a function, and evaluates those of its `wp.static` expressions that need no kernel variable. Other
// free names are looked up when a kernel that uses the function is first built.
// Weft takes over `scope` and the objects of the default values, also on failure.
WEFT_CHECKED weft_status weft_function_create(const weft_function_desc *desc, weft_function **out);
WEFT_API weft_function *weft_function_retain(weft_function *function);
WEFT_API void weft_function_release(weft_function *function);

typedef enum weft_rule {
    // Takes the function's arguments and the adjoints of its results, and adds to `wp.adjoint[argument]`.
    WEFT_RULE_ADJOINT,
    // Takes its arguments, and gives its results again where a derivative needs them.
    WEFT_RULE_REPLAY,
    // Takes its arguments, its results and the tangents of its arguments, and gives those of its results. It
    // must be linear in the tangents and use no arrays. Reverse mode and higher orders follow from it.
    WEFT_RULE_TANGENT,
    WEFT_RULE_COUNT,
} weft_rule;

// Gives a hand-written rule to the overload of `function` whose parameters `rule` starts with. Kernels that
// have been built do not see it.
WEFT_CHECKED weft_status weft_function_set_rule(weft_function *function, weft_rule kind, weft_function *rule);

typedef enum weft_inlining { WEFT_INLINE_BY_COST, WEFT_INLINE_ALWAYS, WEFT_INLINE_NEVER } weft_inlining;

// A hint for the calls of this overload. Kernels that have been built do not see it.
WEFT_CHECKED weft_status weft_function_set_inlining(weft_function *function, weft_inlining inlining);

// Receives the results of a call, one by one. `value` is WEFT_VALUE_DATA, and valid during the callback.
typedef weft_status weft_result_sink(void *user, const weft_value *value);

// Calls a builtin, a type's constructor or a function on the calling thread, with no C compiler involved.
// Arrays cannot be passed. A `wp.ref` parameter changes the `data` of its argument, unless that is a scalar.
WEFT_CHECKED weft_status weft_call(const weft_value *callee, const weft_binding *arguments,
                                   int argument_count, weft_result_sink *sink, void *user);

#endif
