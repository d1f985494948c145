// The rows of an FSAI factor, on either device. After Janna and Ferronato, "Adaptive pattern research for
// block FSAI preconditioning", 2011.
//
// B is A scaled to a diagonal of ones, and S the support of row i, which starts with i. The row is z /
// sqrt(z[0]), scaled back, where B[S, S] z = (1, 0, ...). The gradient of Kaporin's condition number by an
// entry c that the row lacks is in proportion to B[c, S] z, so the row grows by the entries where that is
// largest.
//
// The includer defines FSAI_ROOM, the longest support.
#ifndef WEFT_SPARSE_PRECONDITIONERS_FSAI_DEVICE_H
#define WEFT_SPARSE_PRECONDITIONERS_FSAI_DEVICE_H

#include "primitives/atomics_device.h"
#include "sparse/bsr_device.h"
#include "sparse/preconditioners/preconditioner_arguments.h"

// ---- Reading A

INLINE double float_of_block(const bsr_view *m, long long block, int row, int column) {
    return bsr_load_any(m->scalar, m->values, (block * m->block_rows + row) * m->block_rows + column);
}

// `row` is the span of the blocks that hold row i of floats.
INLINE double float_at(const bsr_view *m, bsr_span row, int i, int j) {
    const int n = m->block_rows, block = bsr_search(m, row, j / n);
    return block < 0 ? 0 : float_of_block(m, block, i % n, j % n);
}

// An item is a row of blocks.
INLINE void compare_row(const fsai_arguments *a, long long row, bsr_lane lane) {
    (void)lane;
    const bsr_span blocks = bsr_room(&a->a, (int)row);
    int differs = blocks.begin != a->first_offsets[row] || blocks.end != a->first_offsets[row + 1] ||
                  blocks.end > a->first_capacity;
    for (int b = blocks.begin; !differs && b < blocks.end; b++)
        differs = a->a.columns[b] != a->first_columns[b];
    if (differs) shared_add(&a->counts->mismatched, 1);
}

// From here on, an item is a row of floats.
INLINE void find_scale(const fsai_arguments *a, long long item, bsr_lane lane) {
    (void)lane;
    const int i = (int)item;
    const double diagonal = float_at(&a->a, bsr_stored_row(&a->a, i / a->a.block_rows), i, i);
    const int is_good = diagonal > 0 && bsr_is_finite(diagonal);
    a->scales[i] = is_good ? 1 / sqrt(diagonal) : 0;
    if (!is_good) shared_add(&a->counts->bad_diagonals, 1);
}

// ---- The system of one row

// B[S, S] = L L^T grows by a row at a time.
typedef struct local_system {
    int size;
    int support[FSAI_ROOM];
    double lower[FSAI_ROOM * (FSAI_ROOM + 1) / 2]; // L by rows, with the inverses of its diagonal
    double forward[FSAI_ROOM];                     // L^-1 (1, 0, ...)
    double z[FSAI_ROOM];
} local_system;

INLINE double *lower_row(local_system *s, int k) { return s->lower + k * (k + 1) / 2; }

INLINE void start_system(local_system *s, int i) {
    s->size = 1;
    s->support[0] = i;
    s->lower[0] = s->forward[0] = s->z[0] = 1;
}

// Prepares the next row of L for a column, and returns its pivot.
INLINE double find_pivot(const fsai_arguments *a, local_system *s, int column) {
    const bsr_span blocks = bsr_stored_row(&a->a, column / a->a.block_rows);
    double *next = lower_row(s, s->size), pivot = 1;
    for (int k = 0; k < s->size; k++) {
        const double *row = lower_row(s, k);
        double sum =
            float_at(&a->a, blocks, column, s->support[k]) * a->scales[column] * a->scales[s->support[k]];
        for (int j = 0; j < k; j++) sum -= next[j] * row[j];
        next[k] = sum * row[k];
        pivot -= next[k] * next[k];
    }
    return pivot;
}

INLINE void add_column(local_system *s, int column, double pivot) {
    const int k = s->size++;
    double *row = lower_row(s, k), sum = 0;
    s->support[k] = column;
    row[k] = 1 / sqrt(pivot);
    for (int j = 0; j < k; j++) sum -= row[j] * s->forward[j];
    s->forward[k] = sum * row[k];
}

INLINE void solve_system(local_system *s) {
    for (int k = 0; k < s->size; k++) s->z[k] = s->forward[k];
    for (int k = s->size - 1; k >= 0; k--) {
        const double *row = lower_row(s, k), weight = s->z[k] *= row[k];
        for (int j = 0; j < k; j++) s->z[j] -= weight * row[j];
    }
}

// ---- Choosing a support

// The best so far, in order. Of equal ones, the leftmost comes first.
typedef struct candidates {
    int count, wanted;
    double threshold; // the gain that another has to pass
    int columns[FSAI_ROOM];
    double gains[FSAI_ROOM];
} candidates;

INLINE void offer(candidates *best, const local_system *s, int column, double gain) {
    if (!(gain > best->threshold)) return;
    for (int k = 0; k < s->size; k++) {
        if (s->support[k] == column) return;
    }
    int at = best->count < best->wanted ? best->count++ : best->count - 1;
    for (; at && gain > best->gains[at - 1]; at--) {
        best->columns[at] = best->columns[at - 1];
        best->gains[at] = best->gains[at - 1];
    }
    best->columns[at] = column;
    best->gains[at] = gain;
    if (best->count == best->wanted) best->threshold = best->gains[best->count - 1];
}

// A place in the row of A that belongs to a member of the support.
typedef struct cursor {
    bsr_span rest;
    unsigned head; // the column of the first block of `rest`, or ~0
    int inner_row;
    double weight;
} cursor;

INLINE unsigned read_head(const bsr_view *m, cursor *c) {
    return c->head = c->rest.begin < c->rest.end ? (unsigned)m->columns[c->rest.begin] : ~0u;
}

// Merges the rows of the support, up to the diagonal, so it needs no memory for all their columns.
INLINE void find_candidates(const fsai_arguments *a, const local_system *s, candidates *best) {
    const bsr_view *m = &a->a;
    const int n = m->block_rows, i = s->support[0];
    cursor cursors[FSAI_ROOM];
    unsigned least = ~0u;
    for (int k = 0; k < s->size; k++) {
        cursor *c = &cursors[k];
        c->rest = bsr_stored_row(m, s->support[k] / n);
        c->inner_row = s->support[k] % n;
        c->weight = s->z[k] * a->scales[s->support[k]];
        least = read_head(m, c) < least ? c->head : least;
    }
    while ((long long)least * n < i) {
        const unsigned current = least;
        for (int inner = 0, column = (int)current * n; inner < n && column < i; inner++, column++) {
            double sum = 0;
            for (int k = 0; k < s->size; k++) {
                const cursor *c = &cursors[k];
                if (c->head == current)
                    sum += c->weight * float_of_block(m, c->rest.begin, c->inner_row, inner);
            }
            offer(best, s, column, fabs(sum) * a->scales[column]);
        }
        least = ~0u;
        for (int k = 0; k < s->size; k++) {
            cursor *c = &cursors[k];
            c->rest.begin += c->head == current;
            least = read_head(m, c) < least ? c->head : least;
        }
    }
}

// Returns whether a pivot has stopped it.
INLINE int grow_system(const fsai_arguments *a, local_system *s) {
    while (s->size < a->width) {
        const double before = s->z[0];
        candidates best;
        best.count = 0;
        best.wanted = bsr_clamp(a->step_size, 1, a->width - s->size);
        best.threshold = 0;
        find_candidates(a, s, &best);
        int added = 0;
        for (; added < best.count; added++) {
            const double pivot = find_pivot(a, s, best.columns[added]);
            if (!(pivot > a->pivot_floor)) break;
            add_column(s, best.columns[added], pivot);
        }
        solve_system(s);
        if (added < best.count) return 1;
        if (!added || (a->kap_tolerance > 0 && 1 - before / s->z[0] <= a->kap_tolerance)) break;
    }
    return 0;
}

INLINE void choose_support(const fsai_arguments *a, local_system *s) {
    const long long i = s->support[0];
    if (a->scales[i] > 0 && grow_system(a, s)) shared_add(&a->counts->truncated, 1);
    a->lengths[i] = s->size;
    for (int k = 0; k < s->size; k++) a->supports[i * a->width + k] = s->support[k];
}

// ---- Values

// It takes the pivots in the order of their choice, so a matrix that has not changed gives the same bits.
// Returns whether it could.
INLINE int follow_support(const fsai_arguments *a, local_system *s) {
    const long long i = s->support[0];
    int is_raised = 0;
    while (s->size < a->lengths[i]) {
        const int column = a->supports[i * a->width + s->size];
        const double pivot = find_pivot(a, s, column);
        if (!bsr_is_finite(pivot) || (pivot <= a->pivot_floor && !a->regularizes)) return 0;
        is_raised |= pivot <= a->pivot_floor;
        add_column(s, column, pivot > a->pivot_floor ? pivot : a->pivot_floor);
    }
    solve_system(s);
    if (is_raised) shared_add(&a->counts->regularized, 1);
    return 1;
}

// Returns whether the factor's type holds it: it has to be finite, and on the diagonal positive.
INLINE int stage_value(const fsai_arguments *a, long long i, int k, double value) {
    const double stored = bsr_store_rounded(a->factor.scalar, a->values, i * a->width + k, value);
    return bsr_is_finite(stored) && (k || stored > 0);
}

// A row that fails has only its diagonal.
INLINE void fit_factor_row(const fsai_arguments *a, long long i, bsr_lane lane) {
    (void)lane;
    local_system s;
    start_system(&s, (int)i);
    int fits = 1;
    if (*a->pattern_ready)
        fits = follow_support(a, &s);
    else
        choose_support(a, &s);
    const double norm = 1 / sqrt(s.z[0]);
    for (int k = 0; fits && k < s.size; k++)
        fits = stage_value(a, i, k, s.z[k] * norm * a->scales[s.support[k]]);
    if (fits) return;
    shared_add(&a->counts->failed, 1);
    if (!stage_value(a, i, 0, a->scales[i])) stage_value(a, i, 0, 1);
    for (int k = 1; k < a->lengths[i]; k++) stage_value(a, i, k, 0);
}

// ---- Publishing

INLINE int is_accepted(const fsai_counts *counts, int regularizes) {
    return !counts->mismatched && (regularizes || (!counts->bad_diagonals && !counts->failed));
}

// Sorts a row into the factor.
INLINE void publish_row(const fsai_arguments *a, long long i, bsr_lane lane) {
    (void)lane;
    const bsr_view *g = &a->factor;
    const bsr_span room = bsr_room(g, (int)i);
    const int length = a->lengths[i], *support = a->supports + i * a->width;
    if (!is_accepted(a->counts, a->regularizes) || room.end - room.begin < length) return;
    if (g->counts) g->counts[i] = length;
    for (int k = 0; k < length; k++) {
        int at = room.begin;
        for (int j = 0; j < length; j++) at += support[j] < support[k];
        g->columns[at] = support[k];
        bsr_store_any(g->scalar, g->values, at, bsr_load_any(g->scalar, a->values, i * a->width + k));
    }
}

// It has one item.
INLINE void publish_status(const fsai_arguments *a, long long item, bsr_lane lane) {
    (void)item;
    (void)lane;
    const fsai_counts *c = a->counts;
    const int of_update[] = {c->mismatched, c->bad_diagonals, c->failed, c->regularized};
    for (int k = 0; k < 4; k++) a->update_status[k] = of_update[k];
    if (*a->pattern_ready) return;
    a->pattern_status[1] = c->truncated;
    a->pattern_status[2] = c->failed;
    *a->pattern_ready = is_accepted(c, a->regularizes);
}

INLINE void write_identity_row(const fsai_arguments *a, long long i, bsr_lane lane) {
    (void)lane;
    const bsr_view *g = &a->factor;
    g->counts[i] = 1;
    g->columns[i * a->width] = (int)i;
    bsr_store_any(g->scalar, g->values, i * a->width, 1);
}

#endif
