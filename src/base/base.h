// What every file of the library uses: errors, reference counts and small helpers.
#ifndef WEFT_BASE_BASE_H
#define WEFT_BASE_BASE_H

#include "base/float_mode.h"
#include "weft/log.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define OWNER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

enum { ERROR_TEXT_BYTES = 4096 };

// As weft_fail, in a form that lets static analysis see which status comes back.
#define FAIL(status, ...) (weft_fail(status, __VA_ARGS__), (status))
#define OUT_OF_MEMORY() FAIL(WEFT_OUT_OF_MEMORY, "out of host memory")
#define REQUIRE(pointer)                                                                                     \
    do {                                                                                                     \
        if (!(pointer)) return FAIL(WEFT_INVALID_ARGUMENT, "%s: `%s` is NULL", __func__, #pointer);          \
    } while (0)

// Adds a line to the calling thread's error text.
void error_annotate(const char *format, ...) PRINTF_LIKE(1);
// Why a function that makes a type has just returned NULL.
weft_status status_of_missing_type(void);

// Writes the calling thread's error text to stderr, if the echo is on.
void error_echo(void);

// Hold no lock while logging, since the hook may call Weft.
void log_message(weft_log_level level, const char *format, ...) PRINTF_LIKE(2);
#define warn(...) log_message(WEFT_LOG_WARNING, __VA_ARGS__)
bool is_logged(weft_log_level level);

typedef atomic_int refcount;
static inline void refcount_retain(refcount *count) {
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}
// For an object that was found in a list: false if its last reference has just gone.
static inline bool refcount_retain_if_live(refcount *count) {
    int seen = *count;
    while (seen && !atomic_compare_exchange_weak(count, &seen, seen + 1)) continue;
    return seen;
}

// True when the last reference has gone.
static inline bool refcount_release(refcount *count) {
    return atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

static inline bool same_text(const char *a, const char *b) { return strcmp(a, b) == 0; }
static inline int64_t min_i64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_i64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

int64_t clock_nanoseconds(void);
static inline double clock_milliseconds(void) { return (double)clock_nanoseconds() * 1e-6; }

// The value of an environment variable that holds a whole number, else `fallback`.
long environment_number(const char *name, long fallback);

// A file that the build has embedded in the library.
typedef struct embedded_file {
    const char *name, *text;
} embedded_file;

// Ends with a NULL name.
extern const embedded_file embedded_files[];
const char *embedded_text(const char *name);

// A hash of the library's sources, made by the build.
extern const char build_identity[];

#endif
