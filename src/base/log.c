// The log, and the echo of errors.
#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>

static atomic_int lowest_level = WEFT_LOG_WARNING;
static _Atomic(weft_log_hook *) log_hook;
static atomic_bool echoes_errors = true;

void weft_set_log_level(int level) { lowest_level = level; }
void weft_set_log_hook(weft_log_hook *hook) { log_hook = hook; }
bool is_logged(weft_log_level level) { return (int)level >= lowest_level; }

void log_message(weft_log_level level, const char *format, ...) {
    if (!is_logged(level)) return;
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0) return;
    weft_log_hook *hook = log_hook;
    if (hook)
        hook(level, text);
    else
        fprintf(stderr, "%s%s\n", level == WEFT_LOG_WARNING ? "weft: warning: " : "", text);
    free(text);
}

void weft_set_error_echo(bool enabled) { echoes_errors = enabled; }
bool weft_error_echo_is_enabled(void) { return echoes_errors; }

// It bypasses the hook, because the caller may hold a lock.
void error_echo(void) {
    if (echoes_errors) fprintf(stderr, "weft: error: %s\n", weft_last_error());
}
