#include "backend/cpu/trials.h"

enum { TIMED_LAUNCHES = 4, ROUND_LAUNCHES = 128 };
enum { WITH_WORLD_LANES, WITHOUT };

// In the order with, without, without, with, so that a drift in the work reaches both.
static int kind_of_next(const lane_trial *trial) {
    unsigned position = trial->launch_count % ROUND_LAUNCHES;
    if (position < TIMED_LAUNCHES) return position == 1 || position == 2 ? WITHOUT : WITH_WORLD_LANES;
    return trial->least_nanoseconds[WITHOUT] < trial->least_nanoseconds[WITH_WORLD_LANES] ? WITHOUT
                                                                                          : WITH_WORLD_LANES;
}

launch_job trial_choose(const launch_job *job) {
    launch_job chosen = *job;
    memset(&chosen.rival, 0, sizeof chosen.rival);
    if (kind_of_next(job->rival.trial) == WITH_WORLD_LANES) return chosen;
    chosen.entry = job->rival.entry;
    chosen.facts = job->rival.facts;
    return chosen;
}

void trial_add_time(const launch_job *job, int64_t nanoseconds) {
    lane_trial *trial = job->rival.trial;
    if (trial->launch_count % ROUND_LAUNCHES < TIMED_LAUNCHES) trial->spent_nanoseconds += nanoseconds;
}

void trial_end_launch(const launch_job *job) {
    lane_trial *trial = job->rival.trial;
    unsigned position = trial->launch_count % ROUND_LAUNCHES;
    if (position < TIMED_LAUNCHES) {
        _Atomic int64_t *least = &trial->least_nanoseconds[kind_of_next(trial)];
        int64_t spent = atomic_exchange(&trial->spent_nanoseconds, 0);
        *least = position < TIMED_LAUNCHES / 2 ? spent : min_i64(*least, spent);
    }
    trial->launch_count++;
}
