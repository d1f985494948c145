// For each phase of colouring: its number of items, its work, and what follows it.
#ifndef WEFT_PRIMITIVES_COLORING_PHASES_DEVICE_H
#define WEFT_PRIMITIVES_COLORING_PHASES_DEVICE_H

#include "primitives/coloring_balance_device.h"
#include "primitives/coloring_orders_device.h"

COLORING_FUNCTION int phase_items(const coloring_arguments *a, coloring_phase phase) {
    const coloring_state *s = a->state;
    switch (phase) {
    case PHASE_NONE:
    case PHASE_START_BALANCE: return 0;
    case PHASE_LIST_ENDS:
    case PHASE_FIND_ROWS: return a->end_count;
    case PHASE_FIND_GROUPS: return a->color_count + 1;
    case PHASE_SEARCH: return 1;
    case PHASE_COLOR_READY: return s->queue_end - s->queue_head;
    case PHASE_COUNT_MOVERS: return piece_count(a);
    case PHASE_MOVE: return s->mover_limit;
    case PHASE_WRITE: return s->fault ? 0 : a->node_count;
    default: return a->node_count;
    }
}

#define EACH_ITEM(work)                                                                                      \
    for (int item = begin; item < end; item++) work(a, item)

COLORING_FUNCTION void phase_work(const coloring_arguments *a, coloring_phase phase, int begin, int end) {
    switch (phase) {
    case PHASE_NONE:
    case PHASE_START_BALANCE: break;
    case PHASE_LIST_ENDS: EACH_ITEM(list_end); break;
    case PHASE_FIND_ROWS: EACH_ITEM(find_row); break;
    case PHASE_LIST_COLORS: EACH_ITEM(list_color); break;
    case PHASE_FIND_GROUPS: EACH_ITEM(find_group); break;
    case PHASE_SEARCH: search_all(a); break;
    case PHASE_COUNT_DEGREES: EACH_ITEM(count_degree); break;
    case PHASE_COUNT_WAITS: count_waits(a, begin, end); break;
    case PHASE_COLOR_READY: color_ready(a, begin, end); break;
    case PHASE_COUNT_COLORS: count_colors(a, begin, end); break;
    case PHASE_WISH: make_wishes(a, begin, end); break;
    case PHASE_COUNT_MOVERS: EACH_ITEM(count_movers); break;
    case PHASE_MOVE: move_nodes(a, begin, end); break;
    case PHASE_WRITE: EACH_ITEM(write_color); break;
    }
}

// One thread calls it, once all items are done.
COLORING_FUNCTION coloring_phase phase_after(const coloring_arguments *a, coloring_phase phase) {
    switch (phase) {
    case PHASE_LIST_ENDS: report_bad_end(a); return PHASE_NONE;
    case PHASE_SEARCH: return PHASE_WRITE;
    case PHASE_COUNT_DEGREES: return PHASE_COUNT_WAITS;
    case PHASE_COUNT_WAITS:
    case PHASE_COLOR_READY: return start_greedy_round(a->state);
    case PHASE_START_BALANCE: return start_balance(a);
    case PHASE_COUNT_COLORS: return after_count_colors(a);
    case PHASE_WISH: return after_wishes(a);
    case PHASE_COUNT_MOVERS: find_mover_limit(a); return PHASE_MOVE;
    case PHASE_MOVE: return after_moves(a);
    case PHASE_WRITE: write_result(a); return PHASE_NONE;
    default: return PHASE_NONE;
    }
}

#endif
