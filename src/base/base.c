// Per-thread error text, and access to the clock, the environment and embedded files.
#include "base/base.h"

#include "weft/config.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static _Thread_local char error_text[ERROR_TEXT_BYTES];
static _Thread_local bool error_is_out_of_memory;

const char *weft_last_error(void) { return error_text; }

weft_status status_of_missing_type(void) {
    return error_is_out_of_memory ? WEFT_OUT_OF_MEMORY : WEFT_TYPE_ERROR;
}

weft_status weft_fail(weft_status status, const char *format, ...) {
    char text[ERROR_TEXT_BYTES]; // an argument may be the old text
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    memcpy(error_text, text, strlen(text) + 1);
    error_is_out_of_memory = status == WEFT_OUT_OF_MEMORY;
    return status;
}

void error_annotate(const char *format, ...) {
    size_t used = strlen(error_text);
    if (used + 2 >= sizeof error_text) return;
    error_text[used++] = '\n';
    va_list args;
    va_start(args, format);
    vsnprintf(error_text + used, sizeof error_text - used, format, args);
    va_end(args);
}

int64_t clock_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (int64_t)1000000000 + now.tv_nsec;
}

long environment_number(const char *name, long fallback) {
    const char *text = getenv(name);
    if (!text || !*text) return fallback;
    char *end;
    long number = strtol(text, &end, 10);
    return *end ? fallback : number;
}

const char *embedded_text(const char *name) {
    const embedded_file *file = embedded_files;
    while (file->name && !same_text(file->name, name)) file++;
    return file->text;
}

const char *weft_version(void) { return WEFT_VERSION_STRING; }
