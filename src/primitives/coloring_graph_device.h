// The phases of colouring that read and write the caller's arrays, for both devices.
#ifndef WEFT_PRIMITIVES_COLORING_GRAPH_DEVICE_H
#define WEFT_PRIMITIVES_COLORING_GRAPH_DEVICE_H

#include "primitives/atomics_device.h"
#include "primitives/coloring_arguments.h"

// A thread saves up COLORING_BATCH updates of shared counters. On a GPU it has only one item at a time.
#ifdef __CUDACC_RTC__
#define COLORING_FUNCTION static __device__ inline
#define COLORING_BATCH 1
#define lowest_set_bit(word) (__ffsll(word) - 1)
#else
#define COLORING_FUNCTION static inline
#define COLORING_BATCH 64
#define lowest_set_bit __builtin_ctzll
#endif

COLORING_FUNCTION bool is_below(int index, int limit) { return (unsigned)index < (unsigned)limit; }

COLORING_FUNCTION int node_at_end(const coloring_arguments *a, int end) {
    return *(const int *)(a->edges + end / 2 * a->edge_stride_bytes + end % 2 * a->end_stride_bytes);
}

COLORING_FUNCTION int *given_color(const coloring_arguments *a, int node) {
    return (int *)(a->given_colors + node * a->color_stride_bytes);
}

COLORING_FUNCTION void raise_to(int *at, int value) {
    if (value > shared_read_int(at)) shared_max(at, value);
}

// ---- Neighbours

// Loops and bad edges get a key past the last node.
COLORING_FUNCTION void list_end(const coloring_arguments *a, int end) {
    int node = node_at_end(a, end), other = node_at_end(a, end ^ 1);
    if (!is_below(node, a->node_count)) raise_to(&a->state->first_bad, a->end_count - end);
    bool counts = is_below(node, a->node_count) && is_below(other, a->node_count) && node != other;
    a->keys[end] = counts ? node : a->node_count;
    a->neighbours[end] = counts ? other : a->node_count;
}

COLORING_FUNCTION void report_bad_end(const coloring_arguments *a) {
    coloring_state *s = a->state;
    if (!s->first_bad) return;
    s->fault = FAULT_EDGE;
    s->fault_index = (a->end_count - s->first_bad) / 2;
    s->fault_value = node_at_end(a, a->end_count - s->first_bad);
}

// The keys are sorted, and the rows are zeros.
COLORING_FUNCTION void find_row(const coloring_arguments *a, int end) {
    int node = a->keys[end];
    if (node == a->node_count) return;
    if (end == 0 || a->keys[end - 1] != node) a->rows[node].begin = end;
    if (end + 1 == a->end_count || a->keys[end + 1] != node) a->rows[node].end = end + 1;
}

// A bit for each of the 64 colours from `first` that no neighbour has. A colour of -1 is none.
COLORING_FUNCTION unsigned long long free_colors(const coloring_arguments *a, int node, int first) {
    unsigned long long taken = 0;
    for (int i = a->rows[node].begin, end = a->rows[node].end; i < end; i++) {
        int place = a->colors[a->neighbours[i]] - first;
        if (is_below(place, 64)) taken |= 1ull << place;
    }
    return ~taken;
}

// ---- Results

COLORING_FUNCTION void write_color(const coloring_arguments *a, int node) {
    *given_color(a, node) = a->colors[node];
    raise_to(&a->state->color_count, a->colors[node] + 1);
}

COLORING_FUNCTION void write_result(const coloring_arguments *a) {
    const coloring_state *s = a->state;
    double zero = 0, ratio = s->fault ? zero / zero : s->ratio;
    if (a->out_count) *a->out_count = s->fault ? -1 : s->color_count;
    if (a->out_ratio32) *a->out_ratio32 = (float)ratio;
    if (a->out_ratio64) *a->out_ratio64 = ratio;
}

// ---- Groups

COLORING_FUNCTION void list_color(const coloring_arguments *a, int node) {
    int color = *given_color(a, node);
    a->keys[node] = is_below(color, a->color_count) ? color : a->color_count;
}

// The keys are sorted.
COLORING_FUNCTION void find_group(const coloring_arguments *a, int color) {
    int low = 0, high = a->node_count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (a->keys[middle] < color)
            low = middle + 1;
        else
            high = middle;
    }
    a->offsets[color] = low;
}

#endif
