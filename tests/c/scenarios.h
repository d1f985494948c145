// Short uses of the library on the CPU, which hand on any failure and check any result.
#ifndef WEFT_TESTS_SCENARIOS_H
#define WEFT_TESTS_SCENARIOS_H

#include "harness.h"

typedef struct belongings belongings;

typedef struct scenario {
    const char *name;
    weft_status (*run)(belongings *b);
} scenario;

// Ends with a NULL name.
extern const scenario SCENARIOS[];

// Releases all that the scenario has made, however far it got.
weft_status run_scenario(const scenario *s);

#endif
