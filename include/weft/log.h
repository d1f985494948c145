// What Weft says besides its results: the log, the greeting, and the echo of driver errors.
#ifndef WEFT_LOG_H
#define WEFT_LOG_H

#include "weft/status.h"

typedef enum weft_log_level {
    WEFT_LOG_DEBUG = 10, // each kernel that is loaded
    WEFT_LOG_INFO = 20,  // the greeting, and launches if they are asked for
    WEFT_LOG_WARNING = 30,
    WEFT_LOG_ERROR = 40,
} weft_log_level;

// Messages below `level` are dropped. It is WEFT_LOG_WARNING at first.
WEFT_API void weft_set_log_level(int level);

// Receives messages, without a final newline, on the thread that causes them. It may call Weft. NULL restores
// the default, which prints to stderr.
typedef void weft_log_hook(weft_log_level level, const char *message);
WEFT_API void weft_set_log_hook(weft_log_hook *hook);

// Whether each launch is logged.
WEFT_API void weft_set_log_launches(bool enabled);

// Versions, devices, peer access and the cache's folder, in several lines. Pass `*out` to free().
WEFT_CHECKED weft_status weft_describe_system(char **out);
// That text is logged once, when Weft first looks for GPUs, unless it is quiet or $WEFT_QUIET is 1.
WEFT_API void weft_set_quiet(bool quiet);

// Whether errors of the CUDA driver are also written to stderr, as they are at first. It has no effect on
// weft_last_error().
WEFT_API void weft_set_error_echo(bool enabled);
WEFT_API bool weft_error_echo_is_enabled(void);

#endif
