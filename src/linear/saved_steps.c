#include "linear/saved_steps.h"

#include "linear/gemm.h"
#include "linear/krylov.h"
#include "linear/sides_arguments.h"

// A file also has the number of each pass, and the state of each system.
_Static_assert(PASS_gmres_step == 20, "saved graphs hold a krylov_pass: see saved_steps.h");
SAVED_AS_BYTES(krylov_system, 104);

SAVED_AS_BYTES(krylov_arguments, 272);
#define PASS                                                                                                 \
    STEP_ARGUMENTS(sizeof(krylov_arguments), offsetof(krylov_arguments, offsets),                            \
                   offsetof(krylov_arguments, partial_sums), offsetof(krylov_arguments, systems),            \
                   offsetof(krylov_arguments, counts), offsetof(krylov_arguments, b),                        \
                   offsetof(krylov_arguments, x), offsetof(krylov_arguments, r),                             \
                   offsetof(krylov_arguments, p), offsetof(krylov_arguments, q),                             \
                   offsetof(krylov_arguments, z), offsetof(krylov_arguments, u),                             \
                   offsetof(krylov_arguments, v), offsetof(krylov_arguments, diagonal),                      \
                   offsetof(krylov_arguments, basis), offsetof(krylov_arguments, tables),                    \
                   offsetof(krylov_arguments, out_iterations), offsetof(krylov_arguments, out_states),       \
                   offsetof(krylov_arguments, out_residuals), offsetof(krylov_arguments, out_tolerances),    \
                   offsetof(krylov_arguments, out_miss), offsetof(krylov_arguments, solve_miss))

SAVED_AS_BYTES(operator_arguments, 128);
#define OPERATOR                                                                                             \
    STEP_ARGUMENTS(sizeof(operator_arguments), offsetof(operator_arguments, values),                         \
                   offsetof(operator_arguments, x), offsetof(operator_arguments, y),                         \
                   offsetof(operator_arguments, z))

SAVED_AS_BYTES(sides_arguments, 128);
#define SIDES                                                                                                \
    STEP_ARGUMENTS(                                                                                          \
        sizeof(sides_arguments), offsetof(sides_arguments, offsets),                                         \
        offsetof(sides_arguments, most_iterations), offsetof(sides_arguments, squared_residuals.data),       \
        offsetof(sides_arguments, squared_tolerances.data), offsetof(sides_arguments, squared_norms.data),   \
        offsetof(sides_arguments, iterations), offsetof(sides_arguments, converged),                         \
        offsetof(sides_arguments, totals), offsetof(sides_arguments, absolute_residuals),                    \
        offsetof(sides_arguments, relative_residuals), offsetof(sides_arguments, tolerances),                \
        offsetof(sides_arguments, largest_residuals))

SAVED_AS_BYTES(gemm_arguments, 216);
#define PRODUCT                                                                                              \
    STEP_ARGUMENTS(sizeof(gemm_arguments), offsetof(gemm_arguments, a.data),                                 \
                   offsetof(gemm_arguments, b.data), offsetof(gemm_arguments, d.data))

SAVED_AS_BYTES(scale_arguments, 144);
#define SCALE                                                                                                \
    STEP_ARGUMENTS(sizeof(scale_arguments), offsetof(scale_arguments, dest.data),                            \
                   offsetof(scale_arguments, source.data))

SAVED_AS_BYTES(split_arguments, 152);
#define SPLIT                                                                                                \
    STEP_ARGUMENTS(sizeof(split_arguments), offsetof(split_arguments, dest.data),                            \
                   offsetof(split_arguments, source.data))

const cpu_step_kind linear_cpu_steps[] = {
    {"krylov_pass 1", krylov_pass_on_cpu, PASS},
    {"operator_multiply 1", operator_multiply_on_cpu, OPERATOR},
    {"operator_add_outer 1", operator_add_outer_on_cpu, OPERATOR},
    {"operator_invert 1", operator_invert_on_cpu, OPERATOR},
    {"sides_write_offsets 1", sides_write_offsets_on_cpu, SIDES},
    {"sides_note 1", sides_note_on_cpu, SIDES},
    {"gemm_scale 1", scale_on_cpu, SCALE},
    {0},
};

const gpu_step_kind linear_gpu_steps[] = {
    {"krylov.cu", NULL, PASS},
    {"operator.cu", NULL, OPERATOR},
    {"sides.cu", NULL, SIDES},
    {"gemm.cu", "multiply", PRODUCT},
    {"gemm.cu", "scale", SCALE},
    {"gemm.cu", "split", SPLIT},
    {0},
};
