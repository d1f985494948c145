// Balancing the groups of a colouring, for both devices.
//
// A round takes nodes out of one group, the source. Those share no edge, so they can all move at once. Each
// wishes for the smallest group that it can join, and the lowest-numbered get their wish, up to a quota. A
// node moves only to a group that is smaller than the source by more than the quota. So each round lowers the
// sum of the squares of the sizes, and neither the largest group grows nor the smallest shrinks.
#ifndef WEFT_PRIMITIVES_COLORING_BALANCE_DEVICE_H
#define WEFT_PRIMITIVES_COLORING_BALANCE_DEVICE_H

#include "primitives/coloring_graph_device.h"

// The work is these four. The first two start as zeros.
COLORING_FUNCTION int *group_sizes(const coloring_arguments *a) { return a->work; }
COLORING_FUNCTION int *arrivals(const coloring_arguments *a) { return a->work + a->color_count; }
COLORING_FUNCTION int *piece_movers(const coloring_arguments *a) { return arrivals(a) + a->color_count; }
COLORING_FUNCTION int *wishes(const coloring_arguments *a) { return piece_movers(a) + COLORING_PIECES; }

// ---- Arrivals. They are added to the sizes between phases, so all threads see the same sizes.

typedef struct arrival_batch {
    int counts[COLORING_BATCH]; // for the first colours
} arrival_batch;

COLORING_FUNCTION void arrive(const coloring_arguments *a, arrival_batch *batch, int node, int color) {
    a->colors[node] = color;
    if (color < COLORING_BATCH)
        batch->counts[color]++;
    else
        shared_add(&arrivals(a)[color], 1);
}

COLORING_FUNCTION void flush_arrivals(const coloring_arguments *a, const arrival_batch *batch) {
    for (int color = 0; color < COLORING_BATCH; color++) {
        if (batch->counts[color]) shared_add(&arrivals(a)[color], batch->counts[color]);
    }
}

// Returns how many there were.
COLORING_FUNCTION int settle_arrivals(const coloring_arguments *a) {
    int total = 0;
    for (int color = 0; color < a->state->color_count; color++) {
        total += arrivals(a)[color];
        group_sizes(a)[color] += arrivals(a)[color];
        arrivals(a)[color] = 0;
    }
    return total;
}

// ---- Rounds

// Ends the balancing at the target, or once every group in turn has had no node to give.
COLORING_FUNCTION coloring_phase start_balance_round(const coloring_arguments *a) {
    coloring_state *s = a->state;
    const int *sizes = group_sizes(a);
    int least = a->node_count, most = 0;
    for (int color = 0; color < s->color_count; color++) {
        if (sizes[color] < least) least = sizes[color];
        if (sizes[color] > most) most = sizes[color];
    }
    s->ratio = most ? (double)most / least : 1;
    if (s->ratio <= a->target_ratio) return PHASE_WRITE;
    for (; s->idle_sources < s->color_count; s->idle_sources++, s->source++) {
        s->source %= s->color_count;
        s->least_wished = sizes[s->source];
        if (sizes[s->source] - least > 1) return PHASE_WISH;
    }
    return PHASE_WRITE;
}

COLORING_FUNCTION coloring_phase start_balance(const coloring_arguments *a) {
    coloring_state *s = a->state;
    s->color_count = a->given_count ? *a->given_count : a->color_count;
    if (!s->fault && (s->color_count < 0 || s->color_count > a->color_count)) {
        s->fault = FAULT_COLOR_COUNT;
        s->fault_value = s->color_count;
    }
    return s->fault ? PHASE_WRITE : PHASE_COUNT_COLORS;
}

COLORING_FUNCTION void count_colors(const coloring_arguments *a, int begin, int end) {
    arrival_batch batch = {{0}};
    for (int node = begin; node < end; node++) {
        int color = *given_color(a, node);
        if (is_below(color, a->state->color_count))
            arrive(a, &batch, node, color);
        else
            raise_to(&a->state->first_bad, a->node_count - node);
    }
    flush_arrivals(a, &batch);
}

COLORING_FUNCTION coloring_phase after_count_colors(const coloring_arguments *a) {
    coloring_state *s = a->state;
    if (s->first_bad) {
        s->fault = FAULT_COLOR;
        s->fault_index = a->node_count - s->first_bad;
        s->fault_value = *given_color(a, s->fault_index);
        return PHASE_WRITE;
    }
    settle_arrivals(a);
    return start_balance_round(a);
}

// A node that can join no smaller group wishes for its own.
COLORING_FUNCTION void make_wishes(const coloring_arguments *a, int begin, int end) {
    coloring_state *s = a->state;
    const int *sizes = group_sizes(a), source = s->source, color_count = s->color_count;
    int least = sizes[source];
    for (int node = begin; node < end; node++) {
        if (a->colors[node] != source) continue;
        int best = source;
        for (long long first = 0; first < color_count; first += 64) {
            unsigned long long choices = free_colors(a, node, (int)first);
            if (color_count - first < 64) choices &= (1ull << (color_count - first)) - 1;
            for (; choices; choices &= choices - 1) {
                int color = (int)first + lowest_set_bit(choices);
                if (sizes[color] < sizes[best]) best = color;
            }
        }
        wishes(a)[node] = best;
        if (sizes[best] < least) least = sizes[best];
    }
    if (least < shared_read_int(&s->least_wished)) shared_min(&s->least_wished, least);
}

// The quota brings the source or the smallest wished group to the mean, or else makes the two equal.
COLORING_FUNCTION coloring_phase after_wishes(const coloring_arguments *a) {
    coloring_state *s = a->state;
    int size = group_sizes(a)[s->source], mean = a->node_count / s->color_count;
    int excess = size - mean, lack = mean - s->least_wished;
    s->quota = excess < lack ? excess : lack;
    if (s->quota <= 0) s->quota = (size - s->least_wished) / 2;
    s->is_cut_short = s->quota && s->moves == a->max_moves;
    if (s->is_cut_short) return PHASE_WRITE;
    if (s->quota > a->max_moves - s->moves) s->quota = (int)(a->max_moves - s->moves);
    if (s->quota) return PHASE_COUNT_MOVERS;
    s->idle_sources++;
    s->source++;
    return start_balance_round(a);
}

COLORING_FUNCTION bool may_move(const coloring_arguments *a, int node) {
    const coloring_state *s = a->state;
    const int *sizes = group_sizes(a);
    return a->colors[node] == s->source && sizes[s->source] - sizes[wishes(a)[node]] > s->quota;
}

// Movers are counted in pieces of consecutive nodes, so that one thread can quickly find where the quota
// ends.
COLORING_FUNCTION int piece_nodes(const coloring_arguments *a) {
    return a->node_count / COLORING_PIECES + 32;
}
COLORING_FUNCTION int piece_count(const coloring_arguments *a) {
    return (a->node_count - 1) / piece_nodes(a) + 1;
}

COLORING_FUNCTION void count_movers(const coloring_arguments *a, int piece) {
    int first = piece * piece_nodes(a), count = 0;
    int end = a->node_count - first < piece_nodes(a) ? a->node_count : first + piece_nodes(a);
    for (int node = first; node < end; node++) count += may_move(a, node);
    piece_movers(a)[piece] = count;
}

COLORING_FUNCTION void find_mover_limit(const coloring_arguments *a) {
    int left = a->state->quota, piece = 0;
    for (int last = piece_count(a) - 1; piece < last && piece_movers(a)[piece] < left; piece++)
        left -= piece_movers(a)[piece];
    int node = piece * piece_nodes(a);
    for (; left && node < a->node_count; node++) left -= may_move(a, node);
    a->state->mover_limit = node;
}

COLORING_FUNCTION void move_nodes(const coloring_arguments *a, int begin, int end) {
    arrival_batch batch = {{0}};
    for (int node = begin; node < end; node++) {
        if (may_move(a, node)) arrive(a, &batch, node, wishes(a)[node]);
    }
    flush_arrivals(a, &batch);
}

// A group stays the source while it is above the mean.
COLORING_FUNCTION coloring_phase after_moves(const coloring_arguments *a) {
    coloring_state *s = a->state;
    int moved = settle_arrivals(a), size = group_sizes(a)[s->source] -= moved;
    s->moves += moved;
    s->idle_sources = 0;
    if (size - 1 <= a->node_count / s->color_count) s->source++;
    return start_balance_round(a);
}

#endif
