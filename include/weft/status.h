// Results of fallible calls, and the text that explains a failure.
#ifndef WEFT_STATUS_H
#define WEFT_STATUS_H

#include "weft/version.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define WEFT_API extern "C" __attribute__((visibility("default")))
#else
#define WEFT_API __attribute__((visibility("default")))
#endif
#define WEFT_CHECKED WEFT_API __attribute__((warn_unused_result))

typedef enum weft_status {
    WEFT_OK = 0,
    WEFT_INVALID_ARGUMENT, // a value that the call cannot accept
    WEFT_OUT_OF_RANGE,     // an index past the end
    WEFT_MISMATCH,         // arguments that do not fit each other, the kernel or the state of an object
    WEFT_OUT_OF_MEMORY,
    WEFT_UNAVAILABLE,   // a compiler, driver or library is not installed
    WEFT_UNIMPLEMENTED, // Weft does not have the feature
    WEFT_IO_ERROR,
    WEFT_DEVICE_ERROR,     // the driver refused a call
    WEFT_HOST_ERROR,       // a host callback failed
    WEFT_ASSERTION_FAILED, // an `assert` in debug mode
    WEFT_DIVISION_BY_ZERO, // of integers, in debug mode
    WEFT_INTERNAL,         // a bug in Weft

    // Errors in kernel source. Their text gives the file, the line and a caret under the place.
    WEFT_SYNTAX_ERROR,
    WEFT_NAME_ERROR,
    WEFT_ATTRIBUTE_ERROR,
    WEFT_TYPE_ERROR,
    WEFT_INDEX_ERROR,
    WEFT_VALUE_ERROR,
    WEFT_COMPILE_ERROR,  // any other construct that cannot be built
    WEFT_GRADIENT_ERROR, // the kernel runs, but its gradient cannot be made right
} weft_status;

// The text of the calling thread's latest failure. It is valid until that thread's next failure.
WEFT_API const char *weft_last_error(void);

// Sets the calling thread's error text and returns `status`. Host callbacks report failures with it.
WEFT_API weft_status weft_fail(weft_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// Returns from the calling function if `call` fails.
#define WEFT_TRY(call)                                                                                       \
    do {                                                                                                     \
        weft_status weft_try_status = (call);                                                                \
        if (weft_try_status != WEFT_OK) return weft_try_status;                                              \
    } while (0)

#endif
