// Chains: consecutive commands of a graph that need no barrier between them.
//
// All commands of a chain have the same number of worlds. Whatever one of them writes, each that uses it does
// so only within the slice of its own world. So a thread can take a *batch* of worlds through the whole
// chain, while they are in its cache, and the result is that of running the commands one by one.
#ifndef WEFT_BACKEND_CPU_CHAINS_H
#define WEFT_BACKEND_CPU_CHAINS_H

#include "backend/commands.h"

typedef struct chain_link {
    const device_command *command;
    // It has nothing to do with the links before it, and has no worlds. It runs whole, ahead of the rest.
    bool runs_ahead;
} chain_link;

typedef struct command_chain {
    const listed_command *last;
    int64_t world_count;
    size_t world_bytes; // of all arrays that have slices
    size_t tile_bytes;  // the most that a launch needs, which is more than its rival does
    bool prints;
    _Atomic int64_t cycles; // that its latest run took, on all threads together; or 0
    int link_count;
    chain_link links[];
} command_chain;

// chain_plan.c. Gives the first command of each chain in the list its `chain`. It does without where memory
// is short.
void find_chains(command_list *list);
// chain_run.c
weft_status run_chain(weft_device *device, command_chain *chain, const listed_command **out_last);

#endif
