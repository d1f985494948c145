// Tracking of the memory that arrays are given, on all devices. It costs nothing while it is off.
#ifndef WEFT_TRACKING_H
#define WEFT_TRACKING_H

#include "weft/status.h"

// Tracking is on while this is set, or any thread has a scope open. Turning it on starts the figures anew.
WEFT_API void weft_tracking_set_always(bool always);
WEFT_API bool weft_tracking_is_on(void);
// The calling thread's allocations count toward its innermost scope, whose path is "outer/inner".
WEFT_CHECKED weft_status weft_tracking_begin(const char *name);
WEFT_CHECKED weft_status weft_tracking_end(void);
// Forgets all allocations so far.
WEFT_API void weft_tracking_clear(void);

// Writes where the calling thread is in the program, as terminated text, to label an allocation.
typedef void weft_site_hook(char *out, size_t capacity);
WEFT_API void weft_tracking_set_site_hook(weft_site_hook *hook);

// Totals by device and by scope, and up to `most_listed` live allocations: the largest, or else the oldest.
// Pass `*out` to free().
WEFT_CHECKED weft_status weft_tracking_report(bool by_size, size_t most_listed, char **out);

#endif
