// The inverse of one diagonal block, on either device, by Gauss-Jordan elimination in place.
//
// The rows and columns are scaled first, so that a pivot's size says how close the block is to singular.
// Without exchanges of rows, the pivots are those of L D L^T, which are all positive just if the block is
// definite.
#ifndef WEFT_SPARSE_PRECONDITIONERS_BLOCK_JACOBI_DEVICE_H
#define WEFT_SPARSE_PRECONDITIONERS_BLOCK_JACOBI_DEVICE_H

#include "sparse/bsr_device.h"
#include "sparse/preconditioners/preconditioner_arguments.h"

typedef struct jacobi_work {
    long long n;
    double *block; // by rows
    double *row_scales, *column_scales;
    double *exchanges; // the row that each step took its pivot from
} jacobi_work;

#define AT(i, j) w->block[(i) * w->n + (j)]

INLINE void load_block(const jacobi_arguments *a, const jacobi_work *w, long long first) {
    for (int i = 0; i < w->n; i++) {
        for (int j = 0; j < w->n; j++)
            AT(i, j) = bsr_load_any(a->a.scalar, a->a.values, first + i * w->n + j);
    }
}

// To a diagonal of ones. Returns whether the block is symmetric, but for rounding.
INLINE int scale_symmetric(const jacobi_work *w, double pivot_floor) {
    int is_symmetric = 1;
    for (int i = 0; i < w->n; i++) w->row_scales[i] = w->column_scales[i] = 1 / sqrt(AT(i, i));
    for (int i = 0; i < w->n; i++) {
        for (int j = 0; j <= i; j++) {
            double gap = (AT(i, j) - AT(j, i)) * w->row_scales[i] * w->row_scales[j];
            is_symmetric &= gap * gap <= pivot_floor;
            AT(i, j) = AT(j, i) = AT(i, j) * w->row_scales[i] * w->row_scales[j];
        }
    }
    return is_symmetric;
}

// The inverse of the largest magnitude among n floats, by which it also scales them.
INLINE double scale_line(double *line, long long n, long long stride) {
    double largest = 0;
    for (int k = 0; k < n; k++) largest = fabs(line[k * stride]) > largest ? fabs(line[k * stride]) : largest;
    const double scale = 1 / largest;
    for (int k = 0; k < n; k++) line[k * stride] *= scale;
    return scale;
}

INLINE void scale_general(const jacobi_work *w) {
    for (int i = 0; i < w->n; i++) w->row_scales[i] = scale_line(&AT(i, 0), w->n, 1);
    for (int j = 0; j < w->n; j++) w->column_scales[j] = scale_line(&AT(0, j), w->n, w->n);
}

INLINE void exchange_lines(double *a, double *b, long long n, long long stride) {
    for (int k = 0; a != b && k < n; k++) {
        double kept = a[k * stride];
        a[k * stride] = b[k * stride];
        b[k * stride] = kept;
    }
}

INLINE void bring_up_pivot(const jacobi_work *w, int k) {
    int best = k;
    for (int i = k + 1; i < w->n; i++) best = fabs(AT(i, k)) > fabs(AT(best, k)) ? i : best;
    w->exchanges[k] = best;
    exchange_lines(&AT(k, 0), &AT(best, 0), w->n, 1);
}

INLINE void eliminate(const jacobi_work *w, int k) {
    const double inverse = 1 / AT(k, k);
    AT(k, k) = 1;
    for (int j = 0; j < w->n; j++) AT(k, j) *= inverse;
    for (int i = 0; i < w->n; i++) {
        if (i == k) continue;
        const double factor = AT(i, k);
        AT(i, k) = 0;
        for (int j = 0; j < w->n; j++) AT(i, j) -= factor * AT(k, j);
    }
}

// Returns whether it could. A NaN passes no comparison.
INLINE int invert_scaled(const jacobi_work *w, double pivot_floor, int must_be_definite) {
    if (must_be_definite && !scale_symmetric(w, pivot_floor)) return 0;
    if (!must_be_definite) scale_general(w);
    for (int k = 0; k < w->n; k++) {
        if (!must_be_definite) bring_up_pivot(w, k);
        if (!((must_be_definite ? AT(k, k) : fabs(AT(k, k))) > pivot_floor)) return 0;
        eliminate(w, k);
    }
    for (long long k = w->n - 1; !must_be_definite && k >= 0; k--)
        exchange_lines(&AT(0, k), &AT(0, (int)w->exchanges[k]), w->n, w->n);
    return 1;
}

// Returns whether the type holds all of it. That of a definite block is exactly symmetric.
INLINE int store_inverse(const jacobi_arguments *a, const jacobi_work *w, long long first) {
    int is_finite = 1;
    for (int i = 0; i < w->n; i++) {
        for (int j = 0; j < w->n; j++) {
            const int mirrors = a->must_be_definite && j > i, row = mirrors ? j : i, column = mirrors ? i : j;
            is_finite &= bsr_is_finite(
                bsr_store_rounded(a->a.scalar, a->inverses, first + i * w->n + j,
                                  w->column_scales[row] * AT(row, column) * w->row_scales[column]));
        }
    }
    return is_finite;
}

#undef AT

INLINE void invert_block(const jacobi_arguments *a, long long row, bsr_lane lane) {
    (void)lane;
    const long long n = a->a.block_rows, size = n * n, block = bsr_find(&a->a, (int)row, (int)row);
    double local[JACOBI_WORK_SIZE(JACOBI_LOCAL_SIZE)];
    double *room = n > JACOBI_LOCAL_SIZE ? a->work + row * JACOBI_WORK_SIZE(n) : local;
    const jacobi_work w = {n, room, room + size, room + size + n, room + size + 2 * n};
    if (block >= 0) {
        load_block(a, &w, block * size);
        if (invert_scaled(&w, a->pivot_floor, a->must_be_definite) && store_inverse(a, &w, row * size))
            return;
    }
    for (long long s = 0; s < size; s++)
        bsr_store_any(a->a.scalar, a->inverses, row * size + s, s % (n + 1) == 0);
}

#endif
