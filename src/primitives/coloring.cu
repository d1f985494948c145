// Runs a chain of the phases of colouring in one launch.
//
// Blocks draw numbered tickets, each good for COLORING_BLOCK items, and wait until the phase that has their
// ticket is open. The block that finishes the last ticket of a phase opens the next. A block waits only for
// lower tickets, which running blocks hold, so it does not matter how many blocks the GPU runs at once.
#include "primitives/coloring_phases_device.h"
#include "primitives/warp_device.h"

typedef unsigned long long ticket;

// It passes over phases that have no items. PHASE_NONE gets all remaining tickets.
static __device__ void open_phase(const coloring_arguments *a, coloring_phase phase, ticket first) {
    coloring_tickets *t = a->tickets;
    while (phase != PHASE_NONE && !phase_items(a, phase)) phase = phase_after(a, phase);
    int items = phase_items(a, phase);
    t->phase = phase;
    t->items = items;
    t->first = first;
    __threadfence();
    post(&t->end, phase == PHASE_NONE ? ~0ull : first + (items - 1) / COLORING_BLOCK + 1);
}

// A block's items: up to COLORING_BLOCK of the `count` from `first`.
struct share {
    coloring_phase phase;
    int first, count;
    ticket phase_end;
};

// Hands in the last share, if there is one, and waits for the next. One thread of the block calls it between
// two barriers, so its fences order the whole block's reads and writes against those of other phases.
static __device__ void next_share(const coloring_arguments *a, share *s) {
    coloring_tickets *t = a->tickets;
    __threadfence();
    if (s->phase != PHASE_NONE && atomicAdd(&t->finished, 1ull) + 1 == s->phase_end) {
        __threadfence();
        open_phase(a, phase_after(a, s->phase), s->phase_end);
    }
    ticket own = atomicAdd(&t->taken, 1ull);
    if (own == 0) open_phase(a, (coloring_phase)a->first_phase, 0);
    while ((s->phase_end = peek(&t->end)) <= own) __nanosleep(200);
    __threadfence();
    s->phase = (coloring_phase)peek(&t->phase);
    s->first = (int)(own - peek(&t->first)) * COLORING_BLOCK;
    s->count = peek(&t->items) - s->first;
}

extern "C" __global__ void __launch_bounds__(COLORING_BLOCK)
    run_phases(const __grid_constant__ coloring_arguments a) {
    __shared__ share s;
    int place = threadIdx.x;
    if (place == 0) s.phase = PHASE_NONE;
    for (;;) {
        if (place == 0) next_share(&a, &s);
        __syncthreads();
        if (s.phase == PHASE_NONE) return;
        if (place < s.count) phase_work(&a, s.phase, s.first + place, s.first + place + 1);
        __syncthreads();
    }
}
