// The two orders in which nodes take the lowest colour that no neighbour has, for both devices.
#ifndef WEFT_PRIMITIVES_COLORING_ORDERS_DEVICE_H
#define WEFT_PRIMITIVES_COLORING_ORDERS_DEVICE_H

#include "primitives/coloring_graph_device.h"

// ---- MCS: the maximum cardinality search of Tarjan and Yannakakis. Each choice depends on the last, so it
// is one item.

enum { SEARCH_WORK_PER_NODE = 7 };

typedef struct search_link {
    unsigned before, after;
} search_link;

// The nodes that have no colour yet, in a circular list for each rank, which is the number of their coloured
// neighbours. The head of the list for rank k is the link node_count + k.
typedef struct search_lists {
    search_link *links;
    int *ranks, highest;
    unsigned node_count;
} search_lists;

COLORING_FUNCTION void enter_list(search_lists *l, int node) {
    unsigned head = l->node_count + (unsigned)l->ranks[node], last = l->links[head].before;
    l->links[node].before = last;
    l->links[node].after = head;
    l->links[last].after = l->links[head].before = (unsigned)node;
    if (l->ranks[node] > l->highest) l->highest = l->ranks[node];
}

COLORING_FUNCTION void leave_list(search_lists *l, int node) {
    search_link link = l->links[node];
    l->links[link.before].after = link.after;
    l->links[link.after].before = link.before;
}

// The node that has waited longest at the highest rank.
COLORING_FUNCTION int take_next(search_lists *l) {
    for (;; l->highest--) {
        unsigned head = l->node_count + (unsigned)l->highest, first = l->links[head].after;
        if (first == head) continue;
        leave_list(l, (int)first);
        return (int)first;
    }
}

// It uses only the rows, neighbours, colours and work.
COLORING_FUNCTION void search_all(const coloring_arguments *a) {
    const long long n = a->node_count;
    search_lists l = {(search_link *)a->work, a->work + 4 * n, 0, (unsigned)n};
    int *raised_by = a->work + 5 * n;  // for each node, the last neighbour that raised its rank
    int *barred_for = a->work + 6 * n; // for each colour, the last node that could not have it
    for (long long head = n; head < 2 * n; head++)
        l.links[head].before = l.links[head].after = (unsigned)head;
    for (int node = 0; node < n; node++) {
        a->colors[node] = raised_by[node] = barred_for[node] = -1;
        l.ranks[node] = 0;
        enter_list(&l, node);
    }
    for (int done = 0; done < n; done++) {
        int node = take_next(&l), color = 0;
        for (int i = a->rows[node].begin, end = a->rows[node].end; i < end; i++) {
            int other = a->neighbours[i];
            if (a->colors[other] >= 0) {
                barred_for[a->colors[other]] = node;
            } else if (raised_by[other] != node) {
                raised_by[other] = node;
                leave_list(&l, other);
                l.ranks[other]++;
                enter_list(&l, other);
            }
        }
        while (barred_for[color] == node) color++;
        a->colors[node] = color;
    }
}

// ---- GREEDY: the order of Welsh and Powell, in the parallel form of Jones and Plassmann. A node is ready
// once all neighbours that come before it have their colours, and a round colours all that are ready. The
// result is that of one thread going through the order.

enum { GREEDY_WORK_PER_NODE = 3 };

COLORING_FUNCTION int *degrees(const coloring_arguments *a) { return a->work; }
// For each node, the entries of its row that come before it and have no colour yet.
COLORING_FUNCTION int *waits(const coloring_arguments *a) { return a->work + a->node_count; }
COLORING_FUNCTION int *ready_queue(const coloring_arguments *a) { return a->work + 2ll * a->node_count; }

// Higher comes first. Ties are broken by a one-to-one hash, because by index a path would take a round for
// each node.
COLORING_FUNCTION unsigned long long priority(const coloring_arguments *a, int node) {
    unsigned hash = (unsigned)node * 0x9e3779b1u;
    hash = (hash ^ hash >> 15) * 0x85ebca6bu;
    return (unsigned long long)degrees(a)[node] << 32 | (hash ^ hash >> 13);
}

// Rows are sorted, so repeats are adjacent.
COLORING_FUNCTION void count_degree(const coloring_arguments *a, int node) {
    int degree = 0;
    for (int begin = a->rows[node].begin, i = begin, end = a->rows[node].end; i < end; i++)
        degree += i == begin || a->neighbours[i] != a->neighbours[i - 1];
    degrees(a)[node] = degree;
    a->colors[node] = -1;
}

typedef struct ready_batch {
    int count, nodes[COLORING_BATCH];
} ready_batch;

COLORING_FUNCTION void flush_ready(const coloring_arguments *a, ready_batch *batch) {
    if (!batch->count) return;
    int *places = ready_queue(a) + shared_add(&a->state->queue_tail, batch->count);
    for (int i = 0; i < batch->count; i++) places[i] = batch->nodes[i];
    batch->count = 0;
}

COLORING_FUNCTION void add_ready(const coloring_arguments *a, ready_batch *batch, int node) {
    batch->nodes[batch->count++] = node;
    if (batch->count == COLORING_BATCH) flush_ready(a, batch);
}

COLORING_FUNCTION void count_waits(const coloring_arguments *a, int begin, int end) {
    ready_batch batch = {0};
    for (int node = begin; node < end; node++) {
        unsigned long long own = priority(a, node);
        int count = 0;
        for (int i = a->rows[node].begin; i < a->rows[node].end; i++)
            count += priority(a, a->neighbours[i]) > own;
        waits(a)[node] = count;
        if (!count) add_ready(a, &batch, node);
    }
    flush_ready(a, &batch);
}

// No two nodes of a round are neighbours, so a neighbour without a colour comes later.
COLORING_FUNCTION void color_ready(const coloring_arguments *a, int begin, int end) {
    ready_batch batch = {0};
    for (int item = begin; item < end; item++) {
        int node = ready_queue(a)[a->state->queue_head + item], first = 0;
        unsigned long long choices;
        while (!(choices = free_colors(a, node, first))) first += 64;
        a->colors[node] = first + lowest_set_bit(choices);
        for (int i = a->rows[node].begin; i < a->rows[node].end; i++) {
            int other = a->neighbours[i];
            if (a->colors[other] < 0 && shared_add(&waits(a)[other], -1) == 1) add_ready(a, &batch, other);
        }
    }
    flush_ready(a, &batch);
}

COLORING_FUNCTION coloring_phase start_greedy_round(coloring_state *s) {
    s->queue_head = s->queue_end;
    s->queue_end = s->queue_tail;
    return s->queue_head < s->queue_end ? PHASE_COLOR_READY : PHASE_WRITE;
}

#endif
