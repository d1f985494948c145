// What Weft says of itself when it starts.
#ifndef WEFT_BACKEND_GREETING_H
#define WEFT_BACKEND_GREETING_H

#include <stdbool.h>

// Describes the system, and warns of what its GPUs lack.
void greet(void);
// Whether the greeting and the progress of builds are wanted.
bool may_chat(void);

#endif
