// The steps of routines that a saved graph can have. runtime/routines/saved_steps.h says how they may change.
#include "geometry/cells.h"
#include "geometry/tree.h"
#include "linear/saved_steps.h"
#include "primitives/saved_steps.h"
#include "runtime/routines/offsets.h"
#include "saved/format.h"
#include "sparse/saved_steps.h"

static const cpu_step_kind *const cpu_tables[] = {
    offsets_cpu_steps,    primitive_cpu_steps,  runs_cpu_steps,        cast_cpu_steps,
    cells_cpu_steps,      tree_cpu_steps,       bsr_structure_steps,   bsr_bucket_steps,
    bsr_compress_steps,   bsr_transpose_steps,  bsr_product_row_steps, bsr_float32_steps,
    bsr_float64_steps,    bsr_any_scalar_steps, jacobi_steps,          fsai_steps,
    factor_product_steps, linear_cpu_steps,
};

static const gpu_step_kind *const gpu_tables[] = {
    offsets_gpu_steps, primitive_gpu_steps, runs_gpu_steps,   cells_gpu_steps,
    tree_gpu_steps,    bsr_gpu_steps,       linear_gpu_steps,
};

static bool is_step(const cpu_step_kind *kind, const device_command *c) {
    return kind->function == c->call.function &&
           (!kind->task || memcmp(c->call.arguments, &kind->task, sizeof kind->task) == 0);
}

const cpu_step_kind *cpu_step_of(const device_command *call) {
    for (size_t i = 0; i < COUNT_OF(cpu_tables); i++) {
        for (const cpu_step_kind *kind = cpu_tables[i]; kind->name; kind++) {
            if (is_step(kind, call)) return kind;
        }
    }
    return NULL;
}

const cpu_step_kind *cpu_step_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(cpu_tables); i++) {
        for (const cpu_step_kind *kind = cpu_tables[i]; kind->name; kind++) {
            if (same_text(kind->name, name)) return kind;
        }
    }
    return NULL;
}

const gpu_step_kind *gpu_step_of(const program_launch *program) {
    for (size_t i = 0; i < COUNT_OF(gpu_tables); i++) {
        for (const gpu_step_kind *kind = gpu_tables[i]; kind->file; kind++) {
            if (same_text(kind->file, program->file) &&
                (!kind->entry || same_text(kind->entry, program->entry)))
                return kind;
        }
    }
    return NULL;
}
