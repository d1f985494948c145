// Finds the chains of a list, by what its commands read and write.
#include "backend/cpu/chains.h"
#include "backend/uses.h"
#include "base/pool.h"

// These limits keep the search linear in the length of the list.
enum { MOST_REGIONS = 1024, MOST_LINKS = 1024 };

// Memory that a command uses.
typedef struct region {
    memory_use use;
    int64_t slice_bytes; // world `w` keeps to that many from `start + w * slice_bytes`; or 0 if it does not
} region;

typedef struct planner {
    int64_t world_count;
    // Those of the chain so far, and behind them those of the command at hand.
    region regions[MOST_REGIONS];
    int region_count, own_count;
    chain_link links[MOST_LINKS];
    int link_count;
} planner;

// ---- What one command uses

static bool add_region(planner *p, region r) {
    if (p->region_count + p->own_count == MOST_REGIONS) return false;
    p->regions[p->region_count + p->own_count++] = r;
    return true;
}

// Its facts have to name all the memory that it uses, and it must not end early.
static bool is_transparent(const launch_job *job) {
    return !job->general && launch_names_its_writes(job) && launch_names_its_reads(job) &&
           !job->facts->has_snippets && !job->facts->waits;
}

static bool add_launch_regions(planner *p, const launch_job *job) {
    if (!is_transparent(job) || !job_has_worlds(job) ||
        ((const launch_grid *)job->arguments)->extent[0] != p->world_count)
        return false;
    for (uint32_t m = 0; m < job->facts->memory_count; m++) {
        const launch_memory *memory = &job->memories[m];
        region r = {use_of_launch(job, m)};
        if (r.use.start == r.use.end) continue;
        const array_slot *slot = (const array_slot *)(job->arguments + memory->slot_offset_bytes);
        if (memory->is_dense && job->facts->memories[m].is_by_world)
            r.slice_bytes = (int64_t)memory->size_bytes / slot->dims[0].extent;
        if (!add_region(p, r)) return false;
    }
    return true;
}

// `has_slices` is for all views of the command alike.
static bool add_view(planner *p, const view *v, bool is_written, bool has_slices) {
    memory_use use = use_of_view(v, is_written);
    return add_region(p, (region){use, has_slices ? (int64_t)(use.end - use.start) / p->world_count : 0});
}

static bool can_be_sliced(const planner *p, const view *v) {
    return view_is_dense(v) && view_size(v) > 0 && view_size(v) % p->world_count == 0;
}

// Returns false if the command cannot be in a chain at all.
static bool add_regions(planner *p, const device_command *c, bool may_slice) {
    p->own_count = 0;
    if (c->kind == COMMAND_LAUNCH) return may_slice && add_launch_regions(p, c->launch);
    if (c->kind == COMMAND_FILL)
        return add_view(p, c->fill.dest, true, may_slice && can_be_sliced(p, c->fill.dest));
    if (c->kind != COMMAND_COPY || views_overlap(c->copy.dest, c->copy.source)) return false;
    bool has_slices = may_slice && can_be_sliced(p, c->copy.dest) && can_be_sliced(p, c->copy.source);
    return add_view(p, c->copy.dest, true, has_slices) && add_view(p, c->copy.source, false, has_slices);
}

// ---- Joining

static bool are_alike(const region *x, const region *y) {
    return x->use.start == y->use.start && x->slice_bytes == y->slice_bytes;
}

// Whether a world of the command at hand could meet another world, of that command or of an earlier one.
static bool worlds_meet(const planner *p) {
    const region *own = p->regions + p->region_count;
    for (const region *x = own; x < own + p->own_count; x++) {
        for (const region *y = p->regions; y < own; y++) {
            if (uses_conflict(x->use, y->use) && !(x->slice_bytes && are_alike(x, y))) return true;
        }
    }
    return false;
}

static bool writes_only_slices(const planner *p) {
    const region *own = p->regions + p->region_count;
    for (const region *x = own; x < own + p->own_count; x++) {
        if (x->use.is_written && !x->slice_bytes) return false;
    }
    return true;
}

static void keep_regions(planner *p) {
    for (int i = p->region_count, end = i + p->own_count; i < end; i++) {
        region added = p->regions[i], *known = p->regions;
        while (known < p->regions + p->region_count &&
               !(are_alike(known, &added) && known->use.end == added.use.end))
            known++;
        if (known == p->regions + p->region_count)
            p->regions[p->region_count++] = added;
        else
            known->use.is_written |= added.use.is_written;
    }
}

static bool add_link(planner *p, const device_command *c) {
    if (p->link_count == MOST_LINKS) return false;
    bool runs_ahead = !add_regions(p, c, true) || !writes_only_slices(p) || worlds_meet(p);
    if (runs_ahead && (!add_regions(p, c, false) || worlds_meet(p))) return false;
    if (!runs_ahead) keep_regions(p);
    p->links[p->link_count++] = (chain_link){c, runs_ahead};
    return true;
}

static command_chain *make_chain(const planner *p, const listed_command *last) {
    command_chain *chain = malloc(sizeof *chain + (size_t)p->link_count * sizeof(chain_link));
    if (!chain) return NULL;
    *chain = (command_chain){.last = last, .world_count = p->world_count, .link_count = p->link_count};
    memcpy(chain->links, p->links, (size_t)p->link_count * sizeof(chain_link));
    for (int i = 0; i < p->region_count; i++) chain->world_bytes += (size_t)p->regions[i].slice_bytes;
    for (const chain_link *link = p->links; link < p->links + p->link_count; link++) {
        if (link->command->kind != COMMAND_LAUNCH) continue;
        const kernel_facts *facts = link->command->launch->facts;
        chain->tile_bytes = (size_t)max_i64((int64_t)chain->tile_bytes, facts->tile_bytes);
        chain->prints |= facts->prints;
    }
    return chain;
}

// The number of worlds is that of the first launch; or 0 if there is none close by.
static int64_t count_worlds(const listed_command *item) {
    enum { MOST_SKIPPED = 8 };
    for (int skipped = 0; item && skipped <= MOST_SKIPPED; item = item->next, skipped++) {
        if (item->command.kind == COMMAND_LAUNCH)
            return ((const launch_grid *)item->command.launch->arguments)->extent[0];
    }
    return 0;
}

// Returns the command after the chain, or after `first` if none starts there. With few worlds, threads would
// get uneven shares.
static listed_command *find_chain(planner *p, listed_command *first) {
    enum { WORLDS_PER_THREAD = 4 };
    p->world_count = count_worlds(first);
    if (p->world_count < WORLDS_PER_THREAD * (int64_t)pool_size()) return first->next;
    p->region_count = p->link_count = 0;
    listed_command *last = first;
    for (listed_command *item = first; item && add_link(p, &item->command); item = item->next) last = item;
    if (p->link_count > 1) first->chain = make_chain(p, last);
    return last->next;
}

static void find_chains_with(planner *p, command_list *list) {
    for (listed_command *item = list->first; item; item = find_chain(p, item)) {
        if (item->command.kind != COMMAND_CONDITIONAL) continue;
        find_chains_with(p, item->command.conditional.body);
        find_chains_with(p, item->command.conditional.otherwise);
    }
}

void find_chains(command_list *list) {
    planner *p = malloc(sizeof *p);
    if (p) find_chains_with(p, list);
    free(p);
}
