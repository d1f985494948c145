// Lets the application end a long loop.
#ifndef WEFT_BASE_INTERRUPT_H
#define WEFT_BASE_INTERRUPT_H

#include "weft/status.h"

// Cheap enough for each trip. Hold no lock, since the hook may call Weft.
weft_status poll_interrupt(void);

#endif
