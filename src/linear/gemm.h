// The parts of dense products.
#ifndef WEFT_LINEAR_GEMM_H
#define WEFT_LINEAR_GEMM_H

#include "linear/floats.h"
#include "linear/gemm_arguments.h"

static inline matrices transposed(matrices m) {
    return (matrices){m.data, m.type,         m.count,         m.columns,
                      m.rows, m.batch_stride, m.column_stride, m.row_stride};
}

static inline char *matrix_at(const matrices *m, int64_t batch, int64_t row, int64_t column) {
    int64_t offset = batch * m->batch_stride + row * m->row_stride + column * m->column_stride;
    return (char *)((uintptr_t)m->data +
                    (uintptr_t)(offset * float_bytes(m->type))); // an empty one is at NULL
}

// These two are for the matrices of gemm_arguments.
static inline bool has_dense_rows(const matrices *m) {
    return m->column_stride == 1 && m->row_stride >= m->columns;
}
static inline int64_t leading_stride(const matrices *m) {
    return has_dense_rows(m) ? m->row_stride : m->column_stride;
}

// ---- gemm.c

// d = alpha a b + beta c, in any layouts. `c` may be `d`. `overlaps` says that `d` shares memory with an
// operand in any other way.
typedef struct product {
    matrices a, b, c, d;
    double alpha, beta;
    bool allows_tf32x3, overlaps;
} product;

// Of an array that has two or three dimensions.
matrices matrices_of(const weft_array *array);
// False only if no two elements share an address.
bool matrices_may_repeat(const matrices *m);
weft_status gemm_multiply(routine *r, product p);
// Whether the extents and strides are as gemm_arguments requires.
bool gemm_is_sound(const gemm_arguments *g);
// By BLAS or by Weft's own product, whichever suits this machine. Only a GPU takes half floats.
weft_status gemm_run(routine *r, const gemm_arguments *g, bool allows_tf32x3);
// Whether the command is a product whose code depends on the machine: that of BLAS, or the CPU's own.
bool gemm_of_command(const device_command *c, gemm_arguments *out);
weft_status gemm_scale(routine *r, scale_arguments s);

// ---- gemm_cpu.c

host_function scale_on_cpu;
// Its arguments start with a gemm_arguments.
host_function run_tiles;
// Weft's own product, of float32 or float64.
weft_status multiply_on_cpu(routine *r, const gemm_arguments *g);

#endif
