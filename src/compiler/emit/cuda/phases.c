// What a kernel with phases has beside its own work: updates that go to the launch's cells, and the phases
// that prepare and finish those. A memory that the launch has given no cells is updated as in any kernel.
#include "compiler/emit/cuda/cuda.h"

const char *is_phase(const emitter *e, launch_phase phase) {
    return arena_format(e->arena, "ARG(u32, %zu) == %d", offsetof(launch_grid, phase), (int)phase);
}

static const char *cells_of(const emitter *e, int memory) {
    size_t first_cell = ir_slot_of(e->program, memory)->offset_bytes + offsetof(array_slot, first_cell) +
                        sizeof(uint32_t) * (size_t)role_of_memory(memory);
    return arena_format(e->arena, "CELLS(%zu)", first_cell);
}

static const char *counter_of(const emitter *e, int memory) {
    return arena_format(e->arena, "counter_cells(%s, ARG(u64, %zu))", cells_of(e, memory),
                        offsetof(launch_grid, total));
}

// ---- Updates

bool goes_to_cells(const emitter *e, const ir_node *n) {
    return n->op == IR_ATOMIC_ADD && n->memory != UNKNOWN_MEMORY && has_cells(&e->facts->memories[n->memory]);
}

void emit_update_of_cells(emitter *e, const ir_node *n) {
    const char *type = type_name(n->type), *cells = cells_of(e, n->memory), *address = scalar_address(e, n),
               *x = scalar_operand(e, ir_written_value(n));
    if (e->facts->memories[n->memory].is_counter) {
        emit_line(e, "%s v%d = %s ? take_slots(%s, %s, (%s)%s) : %s;", type, n->id, cells,
                  counter_of(e, n->memory), address, type, x, atomic_call(e, n, x));
        return;
    }
    emit_line(e, "%s v%d = 0;", type, n->id);
    emit_line(e, "if (%s) add_to_bins(%s, %s - (%s *)MEMORY(%zu), %s%s(%s)); else %s;", cells, cells, address,
              type, ir_address_offset(e->program, n->memory), scalar_is_half(n->type) ? "from_" : "", type, x,
              atomic_call(e, n, x));
}

// ---- The other phases

// The functions of the counting part have the names of the kernel's, so they get a namespace.
static void emit_counting(const emitter *kernel) {
    cuda_emitter cuda = *cuda_of(kernel);
    emitter *e = &cuda.common;
    const ir_program *program = e->program = pass_counting(e->arena, kernel->program, kernel->facts);
    e->all_variations = NULL;
    e->is_hoisted = NULL;
    emit_open(e, "namespace counting");
    FOR_EACH(function, program->functions) {
        if (*function != program->main) emit_scalar_function(e, *function);
    }
    emit_parts(e, program->main, emit_scalar_nodes);
    emit_open(e, "INLINE void run(ARGUMENTS)");
    emit_prologue(e);
    emit_line(e, "index_t item = (index_t)blockIdx.x * blockDim.x + threadIdx.x;");
    emit_line(e, "if (item >= ARG(index_t, %zu)) return;", offsetof(launch_grid, total));
    emit_thread_index(e, "item");
    emit_scalar_block(e, program->main->body);
    emit_close(e);
    emit_close(e);
    cuda_of(kernel)->shares_divisors |= cuda.shares_divisors;
}

static void emit_fold(emitter *e, int memory) {
    const ir_slot *slot = ir_slot_of(e->program, memory);
    weft_scalar type = e->facts->memories[memory].sum_type;
    emit_line(e, "if (%s) %sFOLD_BINS(%s, %s, MEMORY(%zu), span_of_view(&ARG(i64, %zu), %d, %zu));",
              is_phase(e, PHASE_FOLD), scalar_is_half(type) ? "HALF_" : "", type_name(type),
              cells_of(e, memory), ir_address_offset(e->program, memory),
              slot->offset_bytes + array_slot_bytes(0), slot->type->ndim, slot->type->element->size_bytes);
}

static void emit_scans(emitter *e, int memory) {
    emit_line(e, "if (%s) scan_threads(%s);", is_phase(e, PHASE_SCAN_THREADS), counter_of(e, memory));
    emit_line(e, "if (%s) scan_chunks<%s>(%s);", is_phase(e, PHASE_SCAN_CHUNKS),
              type_name(e->facts->memories[memory].sum_type), counter_of(e, memory));
}

void emit_other_phases(emitter *e) {
    if (has_counters(e->facts)) emit_counting(e);
    emit_open(e, "INLINE bool runs_other_phase(ARGUMENTS)");
    emit_line(e, "if (ARG(u32, %zu) < %d) return false;", offsetof(launch_grid, phase), PHASE_COUNT);
    if (has_counters(e->facts)) emit_line(e, "if (%s) counting::run(arguments);", is_phase(e, PHASE_COUNT));
    for (int m = 0; m < (int)e->facts->memory_count; m++) {
        if (e->facts->memories[m].is_binned) emit_fold(e, m);
        if (e->facts->memories[m].is_counter) emit_scans(e, m);
    }
    emit_line(e, "return true;");
    emit_close(e);
}

void emit_cell_preludes(emitter *e) {
    emit_line(e, "#define CELLS(offset) (ARG(u32, offset) ? ARG(u64 *, %zu) + ARG(u32, offset) : nullptr)",
              offsetof(launch_grid, cells));
    emit_line(e, "enum { BINS_PER_FLOAT = %d, BINS_PER_DOUBLE = %d, COUNTER_CHUNK = %d };", BINS_PER_FLOAT,
              BINS_PER_DOUBLE, COUNTER_CHUNK);
    text_put(e->out, embedded_text("prelude_bins.cuh"));
    if (has_counters(e->facts)) text_put(e->out, embedded_text("prelude_counters.cuh"));
}
