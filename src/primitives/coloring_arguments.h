// The argument of the phases of graph colouring, shared by the host and the device.
//
// A phase is a loop over items that may run in parallel. After it, one thread picks the next phase from what
// it found. So a chain of phases is one step of a routine, however long the data makes it.
#ifndef WEFT_PRIMITIVES_COLORING_ARGUMENTS_H
#define WEFT_PRIMITIVES_COLORING_ARGUMENTS_H

enum { COLORING_BLOCK = 256, COLORING_PIECES = 4096 };

// Each paragraph is a chain.
typedef enum coloring_phase {
    PHASE_NONE,

    PHASE_LIST_ENDS,

    PHASE_FIND_ROWS,

    PHASE_LIST_COLORS,

    PHASE_FIND_GROUPS,

    PHASE_SEARCH, // then PHASE_WRITE

    PHASE_COUNT_DEGREES,
    PHASE_COUNT_WAITS,
    PHASE_COLOR_READY, // again and again, then PHASE_WRITE

    PHASE_START_BALANCE,
    PHASE_COUNT_COLORS,
    PHASE_WISH, // these three again and again, then PHASE_WRITE
    PHASE_COUNT_MOVERS,
    PHASE_MOVE,

    PHASE_WRITE,
} coloring_phase;

typedef enum coloring_fault { FAULT_NONE, FAULT_EDGE, FAULT_COLOR, FAULT_COLOR_COUNT } coloring_fault;

// What phases leave for later ones. It starts as zeros.
typedef struct coloring_state {
    int fault, fault_index, fault_value; // with a fault, the caller's colours are not written
    int first_bad;                       // counted back from the end of the items, so that 0 is none
    int color_count;
    double ratio;

    int queue_head, queue_end, queue_tail; // a round takes head..end, and appends at the tail

    int source, idle_sources; // the colour that nodes leave, and how many in a row had none to leave
    int least_wished;         // the size of the smallest group that one of them can join
    int quota, mover_limit;   // at most `quota` move, and those are below `mover_limit`
    int is_cut_short;         // by `max_moves`
    long long moves;          // so far
} coloring_state;

// How the blocks of coloring.cu share out a chain. It starts as zeros.
typedef struct coloring_tickets {
    unsigned long long taken, finished;
    unsigned long long apart[14];  // keeps the counters out of the cache line that blocks poll
    unsigned long long first, end; // those of the current phase
    int phase, items;
} coloring_tickets;

typedef struct coloring_row {
    int begin, end;
} coloring_row;

typedef struct coloring_arguments {
    // The caller's arrays
    const char *edges;
    char *given_colors;
    long long edge_stride_bytes, end_stride_bytes, color_stride_bytes;
    int end_count, node_count; // an edge has two ends
    int color_count;           // with `given_count`, the most that it may say
    const int *given_count;
    double target_ratio;
    long long max_moves;
    int *offsets; // of groups
    int *out_count;
    float *out_ratio32;
    double *out_ratio64;

    // Scratch
    int first_phase;
    coloring_state *state;
    coloring_tickets *tickets;
    int *keys;          // what is sorted: the node at each end, or the colour of each node
    int *neighbours;    // the node at the other end; these may repeat
    coloring_row *rows; // of `neighbours`, for each node
    int *colors;
    int *work; // each order, and balancing, lays it out in its own way
} coloring_arguments;

#endif
