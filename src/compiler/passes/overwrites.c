// Loads of what the same launch may have written: where a derivative can get their values from.
//
// Indices that meet only by wrapping count as apart here. watch_wraps.c has the derivative check that they do
// not.
//
//     %1 = load a[i]        early: the array had it before the launch
//     store a[i], x
//
//     store a[i], x
//     %2 = load a[i]        late: the launch leaves it in the array
//
//     store a[i], x
//     %3 = load a[j]        lost: it may be in the array at neither time
//     store a[i], y
#include "compiler/ir/dependence.h"
#include "compiler/passes/derivative.h"

static bool may_meet(ir_dependence dependence) { return dependence >= DEPENDENCE_MAY_MEET; }

// A thread watches only its own indices, within one function, and the lanes of a block watch none.
static bool may_meet_unwatched(const ir_program *program, const ir_node *x, ir_dependence dependence) {
    bool is_watched = x->block->function == program->main && !program->block_dim;
    return is_watched ? may_meet(dependence) : dependence != DEPENDENCE_APART;
}

// Whether the same thread's `later` may run after `earlier` and touch the same scalar.
static bool may_follow(const access_summary *summary, const ir_node *earlier, const ir_node *later) {
    const ir_program *program = summary->program;
    access_time first = summary->times[ir_number(earlier)], second = summary->times[ir_number(later)];
    if (second.latest < first.earliest) return false;
    bool is_in_kernel = earlier->block->function == program->main && later->block->function == program->main;
    if (!is_in_kernel || program->block_dim > 1) // where it may be another lane that runs `later`
        return ir_depend_ever(program, earlier, later) != DEPENDENCE_APART;
    if (first.place < second.place &&
        may_meet_unwatched(program, later, ir_depend_now(program, earlier, later)))
        return true;
    for (const ir_node *loop = ir_enclosing_loop(earlier->block); loop;
         loop = ir_enclosing_loop(loop->block)) {
        if (ir_block_contains(loop->body, later->block) &&
            may_meet_unwatched(program, later, ir_depend_across(program, earlier, later, loop)))
            return true;
    }
    return false;
}

// An unknown address may be that of any array that the kernel writes, but for a load from an object.
static bool share_memory(const access_summary *summary, const ir_node *load, const ir_node *write) {
    if (!ir_is_write(write) || write == load) return false;
    if (write->memory == UNKNOWN_MEMORY) return true;
    if (load->memory != UNKNOWN_MEMORY) return write->memory == load->memory;
    return !ir_is_in_object(load) && summary->facts->memories[write->memory].read;
}

load_timing time_load(const access_summary *summary, const ir_node *load) {
    const ir_program *program = summary->program;
    bool is_known = load->memory != UNKNOWN_MEMORY;
    if (is_known && !summary->facts->memories[load->memory].first_write) return (load_timing){0};
    const ir_list *others =
        is_known && !summary->facts->writes_unknown ? &summary->by_memory[load->memory] : &summary->accesses;
    bool before = false, after = false, is_shared = false;
    FOR_EACH(item, *others) {
        const ir_node *write = *item;
        if (!share_memory(summary, load, write)) continue;
        before = before || (!(load->flags & FLAG_EARLY) && may_follow(summary, write, load));
        after = after || may_follow(summary, load, write);
        is_shared = is_shared || (!(write->flags & FLAG_TRUSTED) &&
                                  may_meet_unwatched(program, load, ir_depend_ever(program, load, write)));
        if (before && after) break;
    }
    return (load_timing){(before ? FLAG_LATE : 0) | (is_shared ? FLAG_SHARED : 0),
                         before && (after || !is_known)};
}

bool is_only_access(const access_summary *summary, const ir_node *atomic) {
    FOR_EACH(other, summary->accesses) {
        bool shares = (*other)->memory == UNKNOWN_MEMORY
                          ? ir_is_write(*other)
                          : (*other)->memory == atomic->memory &&
                                ir_depend_ever(summary->program, atomic, *other) != DEPENDENCE_APART;
        if (shares && (*other)->op != atomic->op) return false;
    }
    return atomic->memory != UNKNOWN_MEMORY;
}
