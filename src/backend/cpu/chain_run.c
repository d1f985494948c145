// Takes batches of worlds through a chain, on the pool.
#include "backend/cpu/chains.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/printing.h"
#include "backend/cpu/schedule.h"
#include "backend/cpu/trials.h"
#include "base/pool.h"

#include <stdio.h>

enum { VECTOR_WORLDS = 16 }; // fill the lanes of any vector

typedef struct chain_run {
    command_chain *chain;
    int64_t batch_worlds;
    worker_memory *tiles;
    printout *printouts; // for each worker; NULL if no launch prints
} chain_run;

static view slices_of(const view *whole, int64_t world_count, int64_t begin, int64_t end) {
    int64_t slice = view_size(whole) / world_count;
    return (view){whole->data + begin * slice * whole->element_bytes,
                  whole->element_bytes,
                  1,
                  {(end - begin) * slice},
                  {whole->element_bytes}};
}

// A launch is prepared for one thread, which is right for all that have worlds of their own.
static void run_worlds(const chain_run *r, const launch_job *job, int worker, int64_t begin, int64_t end) {
    if (job->rival.trial) {
        launch_job chosen = trial_choose(job);
        int64_t start = clock_nanoseconds();
        run_worlds(r, &chosen, worker, begin, end);
        trial_add_time(job, clock_nanoseconds() - start);
        return;
    }
    schedule plan = schedule_by_worlds(job);
    plan.tiles = r->tiles;
    run_units(job, &plan, worker, job->arguments, begin, end);
}

// Fills and copies cannot fail.
static void run_link(const chain_run *r, const device_command *c, int worker, int64_t begin, int64_t end) {
    int64_t world_count = r->chain->world_count;
    if (c->kind == COMMAND_LAUNCH) {
        run_worlds(r, c->launch, worker, begin, end);
    } else if (c->kind == COMMAND_FILL) {
        view dest = slices_of(c->fill.dest, world_count, begin, end);
        cpu_fill(NULL, NULL, &dest, c->fill.value);
    } else {
        view dest = slices_of(c->copy.dest, world_count, begin, end),
             source = slices_of(c->copy.source, world_count, begin, end);
        cpu_copy(NULL, NULL, &dest, &source);
    }
}

static void run_batches(void *context, int worker, int64_t begin, int64_t end) {
    enum { ITEM_BITS = 32 }; // of a launch in a chain
    const chain_run *r = context;
    command_chain *chain = r->chain;
    int64_t start = clock_nanoseconds();
    if (r->printouts) hold_prints(&r->printouts[worker]);
    for (; begin < end; begin += r->batch_worlds) {
        for (int i = 0; i < chain->link_count; i++) {
            if (r->printouts) r->printouts[worker].first_item = (int64_t)i << ITEM_BITS;
            if (!chain->links[i].runs_ahead)
                run_link(r, chain->links[i].command, worker, begin, min_i64(begin + r->batch_worlds, end));
        }
    }
    hold_prints(NULL);
    chain->cycles += (clock_nanoseconds() - start) * CYCLES_PER_NANOSECOND;
}

static double estimate_work(const command_chain *chain) {
    enum { BYTES_PER_CYCLE = 16 };
    double world_cost = (double)chain->world_bytes / BYTES_PER_CYCLE;
    for (const chain_link *link = chain->links; link < chain->links + chain->link_count; link++) {
        if (link->command->kind != COMMAND_LAUNCH) continue;
        schedule plan = schedule_by_worlds(link->command->launch);
        world_cost += estimate_unit_cost(link->command->launch, &plan);
    }
    return world_cost * (double)chain->world_count;
}

// A piece that another thread takes over has to change caches, so it has to be worth that.
static void run_on_pool(chain_run *r) {
    enum { BATCH_BYTES = 256 << 10, PIECE_WORK = 100000 };
    command_chain *chain = r->chain;
    int64_t measured = atomic_exchange(&chain->cycles, 0);
    double work = measured ? (double)measured : estimate_work(chain);
    int threads = worker_memory_limit(r->tiles, choose_thread_count(work));
    int64_t share = (chain->world_count - 1) / threads + 1,
            piece = (int64_t)(PIECE_WORK * (double)chain->world_count / (work + 1)) + 1;
    bool has_world_lanes = false;
    for (const chain_link *link = chain->links; link < chain->links + chain->link_count; link++)
        has_world_lanes |= link->command->kind == COMMAND_LAUNCH &&
                           schedule_by_worlds(link->command->launch).vector_units > 1;
    size_t together = has_world_lanes ? VECTOR_WORLDS : 1;
    r->batch_worlds = (int64_t)round_up(BATCH_BYTES / (chain->world_bytes + 1) + 1, together);
    pool_run_apart(run_batches, r, chain->world_count,
                   min_i64((int64_t)round_up((size_t)piece, together), share), threads);
}

weft_status run_chain(weft_device *device, command_chain *chain, const listed_command **out_last) {
    *out_last = chain->last;
    for (const chain_link *link = chain->links; link < chain->links + chain->link_count; link++) {
        if (link->runs_ahead) WEFT_TRY(command_run(device, NULL, false, link->command));
    }
    chain_run r = {chain};
    WEFT_TRY(worker_memory_take(chain->tile_bytes, &r.tiles));
    if (chain->prints) {
        printout printouts[WEFT_MAX_THREADS] = {0};
        r.printouts = printouts;
        run_on_pool(&r);
        write_prints(printouts, pool_largest_size());
        fflush(stdout);
    } else {
        run_on_pool(&r);
    }
    worker_memory_give_back(r.tiles);
    for (const chain_link *link = chain->links; link < chain->links + chain->link_count; link++) {
        if (link->command->kind == COMMAND_LAUNCH && link->command->launch->rival.trial)
            trial_end_launch(link->command->launch);
    }
    return WEFT_OK;
}
