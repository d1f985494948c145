// How steps read a BSR matrix, on both devices. Offsets and columns are the caller's, and may be anything.
#ifndef WEFT_SPARSE_BSR_DEVICE_H
#define WEFT_SPARSE_BSR_DEVICE_H

#ifndef INLINE
// Forcing these pays only where the compiler then folds the types and shapes away.
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__) && !(defined(BSR_BITS) && !BSR_BITS)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define INLINE static inline
#define UNROLLED
#endif
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define BSR_CHUNK 16 // of the scalars of a block, that a thread sums at once
#endif

#include "compiler/emit/prelude_half.h"
#include "sparse/bsr_arguments.h"

// A thread's share of an item: every `blocks`-th block from `block`, and likewise of their scalars.
typedef struct bsr_lane {
    int block, blocks, scalar, scalars;
} bsr_lane;

INLINE int bsr_clamp(long long value, int low, int high) {
    return value < low ? low : value > high ? high : (int)value;
}

INLINE int bsr_is_below(int index, int limit) { return LIKELY((unsigned)index < (unsigned)limit); }
INLINE int bsr_block_size(const bsr_view *m) { return m->block_rows * m->block_columns; }

// The places that a row of a matrix with offsets has room in.
INLINE bsr_span bsr_room(const bsr_view *m, int row) {
    bsr_span s = {m->offsets[row], m->offsets[row + 1]};
    if (LIKELY((unsigned)s.end <= (unsigned)m->capacity && (unsigned)s.begin <= (unsigned)s.end)) return s;
    s.end = s.begin = bsr_clamp(s.begin, 0, m->capacity);
    if (m->offsets[row + 1] > s.begin) s.end = bsr_clamp(m->offsets[row + 1], 0, m->capacity);
    return s;
}

INLINE bsr_span bsr_stored_row(const bsr_view *m, int row) {
    bsr_span s = bsr_room(m, row);
    if (m->counts) s.end = s.begin + bsr_clamp(m->counts[row], 0, s.end - s.begin);
    return s;
}

// A zeroed view has empty rows.
INLINE bsr_span bsr_row(const bsr_view *m, int row) {
    bsr_span s = {row, row + (row < m->capacity)};
    return m->offsets ? bsr_stored_row(m, row) : s;
}

INLINE int bsr_column(const bsr_view *m, int block) {
    return m->offsets ? m->columns[block] : m->is_diagonal ? block : 0;
}

// The first block of the span that is not left of the column, or its end.
INLINE int bsr_lower_bound(const int *columns, bsr_span s, int column) {
    int count = s.end - s.begin;
    for (int half; (half = count >> 1); count -= half)
        s.begin += columns[s.begin + half - 1] < column ? half : 0;
    return s.begin + (count && columns[s.begin] < column);
}

// These two give -1 for a block that is absent.
INLINE int bsr_search(const bsr_view *m, bsr_span s, int column) {
    int block = m->offsets ? bsr_lower_bound(m->columns, s, column) : s.begin;
    return block < s.end && bsr_column(m, block) == column ? block : -1;
}

INLINE int bsr_find(const bsr_view *m, int row, int column) {
    return bsr_is_below(row, m->row_count) ? bsr_search(m, bsr_row(m, row), column) : -1;
}

INLINE int bsr_key_column(bsr_key key) { return (int)(key >> 32); }
INLINE int bsr_key_index(bsr_key key) { return (int)(key & 0xffffffffu); }
INLINE bsr_key bsr_make_key(int column, int index) { return (bsr_key)column << 32 | (unsigned)index; }

// ---- Scalars

INLINE double bsr_load_any(int scalar, const void *data, long long i) {
    if (scalar == BSR_FLOAT32) return ((const float *)data)[i];
    switch (scalar) {
    case BSR_INT8: return ((const signed char *)data)[i];
    case BSR_UINT8: return ((const unsigned char *)data)[i];
    case BSR_INT16: return ((const short *)data)[i];
    case BSR_UINT16: return ((const unsigned short *)data)[i];
    case BSR_INT32: return ((const int *)data)[i];
    case BSR_UINT32: return ((const unsigned *)data)[i];
    case BSR_FLOAT16: return from_f16(((const f16 *)data)[i]);
    case BSR_BFLOAT16: return from_bf16(((const bf16 *)data)[i]);
    default: return ((const double *)data)[i];
    }
}

// An integer is cut toward zero, and wraps.
INLINE void bsr_store_any(int scalar, void *data, long long i, double value) {
    long long whole = value > -0x1p63 && value < 0x1p63 ? (long long)value : 0;
    switch (scalar) {
    case BSR_INT8:
    case BSR_UINT8: ((unsigned char *)data)[i] = (unsigned char)whole; break;
    case BSR_INT16:
    case BSR_UINT16: ((unsigned short *)data)[i] = (unsigned short)whole; break;
    case BSR_INT32:
    case BSR_UINT32: ((unsigned *)data)[i] = (unsigned)whole; break;
    case BSR_FLOAT16: ((f16 *)data)[i] = to_f16((float)value); break;
    case BSR_BFLOAT16: ((bf16 *)data)[i] = to_bf16((float)value); break;
    case BSR_FLOAT32: ((float *)data)[i] = (float)value; break;
    default: ((double *)data)[i] = value;
    }
}

// Returns the value as it was stored.
INLINE double bsr_store_rounded(int scalar, void *data, long long i, double value) {
    bsr_store_any(scalar, data, i, value);
    return bsr_load_any(scalar, data, i);
}

INLINE int bsr_is_finite(double x) { return x - x == 0; }

// Steps that compute are built three times: with BSR_BITS 32 and 64 for arrays that all have that float, and
// with 0 for any others, in float64.
#ifdef BSR_BITS
#if BSR_BITS == 32
typedef float real;
#else
typedef double real;
#endif

INLINE real bsr_load(int scalar, const void *data, long long i) {
    return BSR_BITS ? ((const real *)data)[i] : (real)bsr_load_any(scalar, data, i);
}

INLINE void bsr_store(int scalar, void *data, long long i, real value) {
    if (BSR_BITS)
        ((real *)data)[i] = value;
    else
        bsr_store_any(scalar, data, i, value);
}

// z[i] = value + beta * y[i]
INLINE void bsr_blend(int scalar, void *z, const void *y, long long i, real value, real beta) {
    bsr_store(scalar, z, i, beta == 0 ? value : value + beta * bsr_load(scalar, y, i));
}
#endif

// ---- Triplets

// The row of a triplet, or -1 if it is dropped.
INLINE int bsr_triplet_row(const bsr_triplet_arguments *a, int t) {
    int row = a->rows[t], size = bsr_block_size(&a->dest);
    if (!bsr_is_below(row, a->dest.row_count) || !bsr_is_below(a->columns[t], a->dest.column_count))
        return -1;
    if (a->count && t >= *a->count) return -1;
    if (!a->prunes_zeros) return row;
    for (int s = 0; s < size; s++) {
        if (bsr_load_any(a->dest.scalar, a->values, (long long)t * size + s) != 0) return row;
    }
    return -1;
}

#endif
