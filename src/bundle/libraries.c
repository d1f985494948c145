// The kernels and programs that each part of the library launches, for `weft build --library`.
#include "bundle/contents.h"

#include "linear/floats.h"
#include "optim/step.h"
#include "primitives/primitives.h"
#include "sparse/sparse.h"
#include "volume/nanovdb.h"
#include "weft/preconditioner.h"

#define SCALAR weft_type_scalar
#define ARRAY weft_type_array

// `types` are needed only for a generic kernel.
static void want_typed(bundle_contents *c, library_kernel_id id, const weft_type *const *types) {
    weft_kernel *kernel;
    arena_check(c->arena, library_kernel(id, &kernel));
    if (types)
        arena_check(c->arena,
                    weft_kernel_specialize(kernel, types, weft_kernel_parameter_count(kernel), &kernel));
    want_kernel(c, kernel);
}
#define WANT(c, id, ...) want_typed(c, id, (const weft_type *[]){__VA_ARGS__})

// Whether an array of the file has numbers of that type.
static bool has_scalar(const bundle_contents *c, weft_scalar scalar) {
    FOR_EACH(type, c->element_types) {
        for (int i = 0; i < type_leaf_count(*type); i++) {
            if (type_leaves(*type)[i].stored == scalar) return true;
        }
    }
    return false;
}

#define FOR_EACH_SCALAR(name, c)                                                                             \
    for (weft_scalar name = 0; (name) < WEFT_SCALAR_COUNT; (name)++)                                         \
        if (has_scalar(c, name))

static void want_sums_of_gradients(bundle_contents *c) {
    FOR_EACH(type, c->element_types) {
        const weft_type *array = ARRAY(*type, WEFT_MAX_DIMS);
        if (type_has_floats(*type)) WANT(c, KERNEL_ACCUMULATE, array, array, array, SCALAR(WEFT_BOOL));
    }
}

static void want_tape(bundle_contents *c) {
    want_sums_of_gradients(c);
    want_typed(c, KERNEL_CHECK_LOG, NULL);
    want_typed(c, KERNEL_COUNT_TRIP, NULL);
    want_typed(c, KERNEL_PLAN_ROUND, NULL);
    want_typed(c, KERNEL_JUDGE_REPLAY, NULL);
    FOR_EACH_SCALAR(scalar, c) {
        const weft_type *array = ARRAY(SCALAR(scalar), 1);
        WANT(c, scalar_is_float(scalar) ? KERNEL_MEASURE_FLOATS : KERNEL_MEASURE_INTEGERS, array, array,
             SCALAR(WEFT_INT32), ARRAY(SCALAR(WEFT_FLOAT64), 1));
    }
}

// Dense arrays of any type are one run of scalars.
static void want_optimizers(bundle_contents *c) {
    const update_rule *rules[] = {&adam_rule, &sgd_rule};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        weft_kernel *kernel;
        FOR_EACH_SCALAR(scalar, c) {
            if (!scalar_is_float(scalar)) continue;
            arena_check(c->arena, optimizer_kernel(rules[i], scalar, 1, 1, &kernel));
            want_kernel(c, kernel);
        }
        FOR_EACH(type, c->element_types) {
            if (!type_is_numeric(*type) || !scalar_is_float((*type)->scalar)) continue;
            arena_check(c->arena, optimizer_kernel(rules[i], (*type)->scalar, type_leaf_count(*type),
                                                   WEFT_MAX_DIMS, &kernel));
            want_kernel(c, kernel);
        }
    }
}

static void want_indexed(bundle_contents *c) {
    const weft_type *indices = ARRAY(SCALAR(WEFT_INT32), 1);
    WANT(c, KERNEL_FIND_STRAY, indices, SCALAR(WEFT_INT64), indices);
    WANT(c, KERNEL_DROP_REPEATS, indices, indices, indices, SCALAR(WEFT_INT32));
    FOR_EACH(type, c->element_types) {
        for (int ndim = 1; type_is_numeric(*type) && ndim <= WEFT_MAX_DIMS; ndim += WEFT_MAX_DIMS - 1) {
            library_kernel_id copy = ndim == 1 ? KERNEL_COPY_1D : KERNEL_COPY_4D;
            const weft_type *plain = ARRAY(*type, ndim),
                            *indexed = weft_type_array_in(WEFT_LAYOUT_INDEXED, *type, ndim);
            WANT(c, copy, plain, indexed);
            WANT(c, copy, indexed, plain);
            WANT(c, copy, indexed, indexed);
            if (ndim > 1) continue;
            for (weft_layout layout = WEFT_LAYOUT_FABRIC; layout <= WEFT_LAYOUT_INDEXED_FABRIC; layout++) {
                WANT(c, copy, plain, weft_type_array_in(layout, *type, 1));
                WANT(c, copy, weft_type_array_in(layout, *type, 1), plain);
            }
        }
    }
}

// The other libraries scan and sort integers too.
static void want_scans_and_sorts(bundle_contents *c) {
    want_program(c, "scan.cu", scan_defines(WEFT_INT32));
    want_program(c, "scan.cu", scan_defines(WEFT_INT64));
    want_program(c, "offsets.cu", NULL);
    for (int key_bytes = 4; key_bytes <= 8; key_bytes += 4) {
        for (int value_bytes = 4; value_bytes <= 8; value_bytes += 4)
            want_program(c, "sort.cu", sort_defines(key_bytes, value_bytes, false).chars);
    }
}

static void want_reductions(bundle_contents *c) {
    want_sums_of_gradients(c);
    for (weft_scalar scalar = WEFT_FLOAT32; scalar <= WEFT_FLOAT64; scalar++) {
        if (has_scalar(c, scalar)) want_program(c, "reduce.cu", reduce_defines((int)scalar_bytes(scalar)));
    }
}

static void want_primitives(bundle_contents *c) {
    want_scans_and_sorts(c);
    want_reductions(c);
    want_program(c, "coloring.cu", NULL);
    for (int bytes = 4; bytes <= 8; bytes += 4) {
        weft_scalar scalar = bytes == 4 ? WEFT_FLOAT32 : WEFT_FLOAT64;
        want_program(c, "runs.cu", runs_defines(bytes));
        if (!has_scalar(c, scalar)) continue;
        want_program(c, "scan.cu", scan_defines(scalar));
        want_program(c, "sort.cu", sort_defines(bytes, 4, true).chars);
        want_program(c, "sort.cu", sort_defines(bytes, 8, true).chars);
    }
    FOR_EACH_SCALAR(to, c) {
        FOR_EACH_SCALAR(from, c) {
            if (to == from) continue;
            WANT(c, KERNEL_CAST, ARRAY(SCALAR(to), 1), ARRAY(SCALAR(from), 1));
            WANT(c, KERNEL_CAST, ARRAY(SCALAR(to), WEFT_MAX_DIMS), ARRAY(SCALAR(from), WEFT_MAX_DIMS));
        }
    }
}

static void want_geometry(bundle_contents *c) {
    static const char *const files[] = {"cells.cu",    "levels.cu",    "tree_curve.cu",
                                        "tree_fit.cu", "tree_link.cu", "tree_split.cu"};
    want_scans_and_sorts(c);
    for (size_t i = 0; i < COUNT_OF(files); i++) want_program(c, files[i], NULL);
    const weft_type *words = ARRAY(SCALAR(WEFT_UINT32), 1), *integers = ARRAY(SCALAR(WEFT_INT32), 1),
                    *vec3 = weft_type_vector(WEFT_FLOAT32, 3);
    WANT(c, KERNEL_FIT_DIPOLES, words, words, integers, words, integers);
    want_program(c, "adjacency.cu", NULL);
    want_program(c, "flips.cu", NULL);
    for (library_kernel_id id = KERNEL_BOX_MOMENTS; id <= KERNEL_BOX_FINISH; id++) want_typed(c, id, NULL);
    WANT(c, KERNEL_LEVEL_POINTS, ARRAY(SCALAR(WEFT_FLOAT32), 3), SCALAR(WEFT_FLOAT32), vec3, vec3,
         ARRAY(weft_type_vector(WEFT_INT32, 4), 1), ARRAY(vec3, 1));
    WANT(c, KERNEL_NET_POINTS, ARRAY(SCALAR(WEFT_FLOAT32), 3), SCALAR(WEFT_FLOAT32), vec3, vec3,
         ARRAY(weft_type_vector(WEFT_INT32, 4), 1), ARRAY(vec3, 1));
    const weft_type *vec3d = weft_type_vector(WEFT_FLOAT64, 3);
    WANT(c, KERNEL_CELL_POINTS, ARRAY(SCALAR(WEFT_FLOAT32), 1), SCALAR(WEFT_FLOAT32), vec3d, vec3d,
         ARRAY(weft_type_vector(WEFT_INT32, 6), 1), ARRAY(vec3, 1));
    WANT(c, KERNEL_SWEPT_FIELD, vec3d, vec3d, ARRAY(SCALAR(WEFT_UINT64), 1),
         ARRAY(weft_type_named("transformf"), 2), SCALAR(WEFT_INT32), ARRAY(SCALAR(WEFT_FLOAT32), 3));
}

static void want_volumes(bundle_contents *c) {
    want_scans_and_sorts(c);
    want_program(c, "volume_stages.cu", NULL);
    FOR_EACH(type, c->element_types) {
        if (!vdb_type_code(*type)) continue;
        const weft_type *types[] = {SCALAR(WEFT_UINT64), weft_type_vector(WEFT_INT32, 3), ARRAY(*type, 3)};
        want_typed(c, KERNEL_VOLUME_READ, types);
        want_typed(c, KERNEL_VOLUME_WRITE, types);
    }
}

// A block is a matrix of the file, or has a row and a column for each scalar of one of its vectors.
static void want_sparse(bundle_contents *c) {
    want_scans_and_sorts(c);
    want_reductions(c);
    want_program(c, "bsr_structure.cu", NULL);
    want_program(c, "bsr_values.cu", bsr_values_defines(WEFT_FLOAT32, WEFT_FLOAT64)); // between any two types
    FOR_EACH(type, c->element_types) {
        if (!type_is_numeric(*type) || !scalar_is_float((*type)->scalar)) continue;
        weft_scalar scalar = (*type)->scalar;
        const weft_type *block = (*type)->kind == WEFT_TYPE_VECTOR
                                     ? weft_type_matrix(scalar, (*type)->rows, (*type)->rows)
                                     : *type;
        want_program(c, "bsr_values.cu", bsr_values_defines(scalar, scalar));
        want_program(c, "bsr_mv.cu", bsr_mv_defines(SCALAR(scalar)).chars);
        if (block && block->kind == WEFT_TYPE_MATRIX)
            want_program(c, "bsr_mv.cu", bsr_mv_defines(block).chars);
    }
}

static void want_linear(bundle_contents *c) {
    want_sparse(c);
    want_program(c, "block_jacobi.cu", NULL);
    want_program(c, "factor_product.cu", NULL);
    for (int width = 8; width <= WEFT_FSAI_MAX_ROW_SIZE; width *= 2)
        want_program(c, "fsai.cu", fsai_defines(width));
    want_program(c, "sides.cu", float_defines(FLOAT_64));
    FOR_EACH_SCALAR(scalar, c) {
        if (!scalar_is_float(scalar)) continue;
        const char *defines = float_defines((int)(scalar - WEFT_FLOAT16));
        want_program(c, "gemm.cu", defines);
        want_program(c, "krylov.cu", defines);
        want_program(c, "operator.cu", defines);
    }
}

static void want_fem(bundle_contents *c) {
    want_sparse(c);
    const weft_type *integers = ARRAY(SCALAR(WEFT_INT32), 1);
    WANT(c, KERNEL_FIND_STRAY, integers, SCALAR(WEFT_INT64), integers);
    for (library_kernel_id id = KERNEL_FEM_ENTITY_KEYS; id < KERNEL_FEM_SUM_GROUPS; id++)
        want_typed(c, id, NULL);
    FOR_EACH(type, c->element_types) {
        if (!type_is_numeric(*type) || !scalar_is_float((*type)->scalar)) continue;
        WANT(c, KERNEL_FEM_SUM_GROUPS, ARRAY(*type, 1), integers, integers, SCALAR(WEFT_BOOL),
             ARRAY(*type, 1));
    }
}

void want_library(bundle_contents *c, const char *name) {
    static const struct {
        const char *name;
        void (*want)(bundle_contents *c);
    } libraries[] = {{"tape", want_tape},
                     {"optimizers", want_optimizers},
                     {"indexed", want_indexed},
                     {"primitives", want_primitives},
                     {"geometry", want_geometry},
                     {"volumes", want_volumes},
                     {"sparse", want_sparse},
                     {"linear", want_linear},
                     {"fem", want_fem}};
    text names = {c->arena};
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        text_printf(&names, "%s, ", libraries[i].name);
        if (!same_text(name, "all") && !same_text(name, libraries[i].name)) continue;
        libraries[i].want(c);
        is_known = true;
    }
    if (!is_known)
        arena_throw(c->arena, FAIL(WEFT_INVALID_ARGUMENT, "expected %sor all as a library, but found '%s'",
                                   names.chars, name));
}
