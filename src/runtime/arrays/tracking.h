// The record of live allocations that weft/tracking.h reports.
#ifndef WEFT_RUNTIME_ARRAYS_TRACKING_H
#define WEFT_RUNTIME_ARRAYS_TRACKING_H

#include "backend/backend.h"

typedef struct tracked tracked;

// NULL while tracking is off.
tracked *tracking_add(const weft_device *device, size_t size_bytes);
void tracking_remove(tracked *t);

#endif
