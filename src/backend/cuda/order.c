// A step follows the earlier ones with which it conflicts: one of the two writes memory that the other uses.
// So every order that is left gives the results of running them one by one.
#include "backend/cuda/order.h"
#include "backend/uses.h"

// A *barrier* follows all steps before it, and all later ones follow it. One in this many is, which keeps the
// search linear.
enum { MOST_BETWEEN_BARRIERS = 63, MOST_USES = 256 };

typedef struct step_uses {
    memory_use items[MOST_USES];
    int count;
} step_uses;

static bool add_use(step_uses *uses, memory_use use) {
    if (uses->count == MOST_USES) return false;
    if (use.start < use.end) uses->items[uses->count++] = use;
    return true;
}

static bool add_launch_uses(step_uses *uses, const launch_job *job) {
    if (!launch_names_its_writes(job) || job->facts->prints) return false;
    if (!launch_names_its_reads(job) && !add_use(uses, (memory_use){0, UINTPTR_MAX})) return false;
    for (uint32_t m = 0; m < job->facts->memory_count; m++) {
        if (!add_use(uses, use_of_launch(job, m))) return false;
    }
    return true;
}

static bool add_uses(step_uses *uses, const device_command *c) {
    switch (c->kind) {
    case COMMAND_LAUNCH: return add_launch_uses(uses, c->launch);
    case COMMAND_FILL: return add_use(uses, use_of_view(c->fill.dest, true));
    case COMMAND_COPY:
        return add_use(uses, use_of_view(c->copy.dest, true)) &&
               add_use(uses, use_of_view(c->copy.source, false));
    default: return false;
    }
}

// False if they are not known.
static bool find_uses(const graph_step *step, step_uses *out) {
    out->count = 0;
    const listed_command *item = step->first;
    for (int i = 0; i < step->command_count; i++, item = item->next) {
        if (!add_uses(out, &item->command)) return false;
    }
    return true;
}

static bool conflicts(const step_uses *own, const graph_step *other) {
    step_uses others;
    find_uses(other, &others);
    for (int i = 0; i < own->count; i++) {
        for (int k = 0; k < others.count; k++) {
            if (uses_conflict(own->items[i], others.items[k])) return true;
        }
    }
    return false;
}

void find_order(graph_step *steps, int count) {
    enum { MOST_BRANCHING_STEPS = 1 << 14 }; // the driver takes seconds to plan the branches of more
    int barrier = -1;                        // the latest
    for (int i = 0; i < count; i++) {
        graph_step *step = &steps[i];
        step_uses uses;
        bool is_barrier =
            count > MOST_BRANCHING_STEPS || !find_uses(step, &uses) || i - barrier > MOST_BETWEEN_BARRIERS;
        for (int earlier = i - 1; earlier >= 0 && earlier >= barrier; earlier--) {
            int between = i - 1 - earlier;
            uint64_t bit = (uint64_t)1 << between;
            if (step->ancestors & bit) continue;
            if (!is_barrier && earlier != barrier && !conflicts(&uses, &steps[earlier])) continue;
            step->follows |= bit;
            step->ancestors |= (steps[earlier].ancestors << 1 | 1) << between; // it, and its own
            steps[earlier].is_followed = true;
        }
        if (is_barrier) barrier = i;
    }
}
