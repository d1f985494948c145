// The steps that find which blocks a matrix has, on both devices.
#ifndef WEFT_SPARSE_BSR_STRUCTURE_DEVICE_H
#define WEFT_SPARSE_BSR_STRUCTURE_DEVICE_H

#include "sparse/bsr_device.h"

// ---- The columns of a row. Each function counts them, and writes those that fit into `out`.

INLINE int put_column(const bsr_row_arguments *a, bsr_span out, int count, int column) {
    if (count < out.end - out.begin) a->dest.columns[out.begin + count] = column;
    return count + 1;
}

INLINE int put_inside(const bsr_row_arguments *a, bsr_span out, int count, int column) {
    return bsr_is_below(column, a->dest.column_count) ? put_column(a, out, count, column) : count;
}

// Only an `x` that is alone may lack offsets.
INLINE int unite_rows(const bsr_row_arguments *a, int row, bsr_span out) {
    const int *left = a->x.columns, *right = a->z.columns;
    bsr_span x = bsr_row(&a->x, row), z = bsr_row(&a->z, row);
    int count = 0;
    // Rows are often the same, and then no step has to wait for the comparison before it.
    for (; x.begin < x.end && z.begin < z.end && left[x.begin] == right[z.begin]; x.begin++, z.begin++)
        count = put_inside(a, out, count, left[x.begin]);
    while (x.begin < x.end && z.begin < z.end) {
        int one = left[x.begin], other = right[z.begin];
        x.begin += one <= other;
        z.begin += other <= one;
        count = put_inside(a, out, count, one < other ? one : other);
    }
    for (; x.begin < x.end; x.begin++) count = put_inside(a, out, count, bsr_column(&a->x, x.begin));
    for (; z.begin < z.end; z.begin++) count = put_inside(a, out, count, right[z.begin]);
    return count;
}

INLINE int dense_blocks(const bsr_row_arguments *a, int row, bsr_span out) {
    const bsr_view *d = &a->dest;
    int count = 0;
    for (int column = 0; column < d->column_count; column++) {
        int is_kept = !a->prunes_zeros;
        for (int s = 0; !is_kept && s < bsr_block_size(d); s++) {
            long long i = (long long)row * d->block_rows + s / d->block_columns;
            long long j = (long long)column * d->block_columns + s % d->block_columns;
            is_kept = bsr_load_any(a->x.scalar, a->x.values, i * a->x.block_columns + j) != 0;
        }
        if (is_kept) count = put_column(a, out, count, column);
    }
    return count;
}

INLINE void walk_row(const bsr_row_arguments *a, long long item, bsr_lane lane) {
    (void)lane;
    int row = (int)item;
    bsr_span out = {0, 0};
    if (!a->lengths) out = bsr_stored_row(&a->dest, row);
    int count = a->from == BSR_FROM_UNION ? unite_rows(a, row, out) : dense_blocks(a, row, out);
    if (a->lengths) a->lengths[row] = count;
}

INLINE int first_key_from(const bsr_key *keys, int begin, int end, bsr_key key) {
    while (begin < end) {
        int middle = begin + (end - begin) / 2;
        if (keys[middle] < key)
            begin = middle + 1;
        else
            end = middle;
    }
    return begin;
}

// The triplets of the blocks that a row already has.
INLINE void find_runs(const bsr_row_arguments *a, long long row, bsr_lane lane) {
    bsr_span blocks = bsr_stored_row(&a->dest, (int)row);
    int end = a->starts[row + 1];
    for (long long b = (long long)blocks.begin + lane.block; b < blocks.end; b += lane.blocks) {
        bsr_key key = bsr_make_key(a->dest.columns[b], 0);
        bsr_span run = {first_key_from(a->keys, a->starts[row], end, key), 0};
        run.end = first_key_from(a->keys, run.begin, end, key | 0xffffffffu);
        a->runs[b] = run;
    }
}

// ---- Offsets and counts

INLINE void note_overflow(const bsr_layout_arguments *a) {
    if (a->overflow) *(volatile int *)a->overflow = 1;
}

// A sum past 2^31 has wrapped, and the first that did is negative.
INLINE void pack_row(const bsr_layout_arguments *a, long long i, bsr_lane lane) {
    (void)lane;
    int fits = (unsigned)a->sums[i] <= (unsigned)a->dest.capacity;
    a->dest.offsets[i] = fits ? a->sums[i] : a->dest.capacity;
    if (!fits) note_overflow(a);
}

INLINE void fit_row(const bsr_layout_arguments *a, long long row, bsr_lane lane) {
    (void)lane;
    bsr_span room = bsr_room(&a->dest, (int)row);
    int fits = a->lengths[row] <= room.end - room.begin;
    a->dest.counts[row] = fits ? a->lengths[row] : 0;
    if (!fits) note_overflow(a);
}

// Offsets from old ones in `sums`, or from `per_row`; or else the room of each row, from `lengths`.
INLINE void pad_row(const bsr_layout_arguments *a, long long i, bsr_lane lane) {
    (void)lane;
    if (a->lengths) {
        a->dest.offsets[i] = a->lengths[i] < 0 ? 0 : a->lengths[i];
        if (a->lengths[i] < 0) note_overflow(a);
    } else if (!a->sums) {
        a->dest.offsets[i] = (int)i * a->per_row;
    } else if (i > a->old_row_count || a->sums != a->dest.offsets) {
        a->dest.offsets[i] = a->sums[i < a->old_row_count ? i : a->old_row_count];
    }
}

// ---- Blocks as triplets. Places that get none keep their -1.

INLINE void list_row(const bsr_list_arguments *a, long long row, bsr_lane lane) {
    const bsr_view *x = &a->x;
    bsr_span blocks = bsr_stored_row(x, (int)row);
    int each = a->down * a->across,
        is_alike = x->block_rows == a->block_rows && x->block_columns == a->block_columns;
    for (long long b = (long long)blocks.begin + lane.block; b < blocks.end && b * each < a->size;
         b += lane.blocks) {
        long long column = x->columns[b];
        if (!bsr_is_below((int)column, x->column_count)) continue;
        for (int k = 0; k < each; k++) {
            long long i = row, j = column;
            if (!is_alike) {
                i = row * x->block_rows / a->block_rows + k / a->across;
                j = column * x->block_columns / a->block_columns + k % a->across;
                if (i * a->block_rows >= (row + 1) * x->block_rows) continue;
                if (j * a->block_columns >= (column + 1) * x->block_columns) continue;
            }
            a->rows[b * each + k] = (int)i;
            if (a->columns) a->columns[b * each + k] = (int)j;
        }
    }
}

// Gives a row of `dest` the blocks of that of `x`. Both are compact.
INLINE void copy_row(const bsr_row_arguments *a, long long row, bsr_lane lane) {
    const bsr_span blocks = bsr_room(&a->x, (int)row);
    const int end = bsr_clamp(blocks.end, 0, a->dest.capacity);
    if (!lane.block && !row) a->dest.offsets[0] = 0;
    if (!lane.block) a->dest.offsets[row + 1] = end;
    for (long long b = (long long)blocks.begin + lane.block; b < end; b += lane.blocks)
        a->dest.columns[b] = a->x.columns[b];
}

// An item is a place in both arrays of the map.
INLINE void record_run(const bsr_map_arguments *a, long long i, bsr_lane lane) {
    (void)lane;
    const int block_count = a->dest.offsets[a->dest.row_count], key_count = a->starts[a->dest.row_count];
    a->ends[i] = i < block_count ? a->runs[i].end : key_count;
    a->indices[i] = i < key_count ? bsr_key_index(a->keys[i]) : -1;
}

#endif
