// Trials: the choice, by timing, between code that has a world in each lane and its rival.
//
// Lanes gain severalfold while their worlds are alike, and can lose as much where one world has far more
// contacts or iterations than the rest. That changes as a simulation goes on. So each round of launches opens
// with two of either kind, and the faster kind runs the rest. Both give the same results.
#ifndef WEFT_BACKEND_CPU_TRIALS_H
#define WEFT_BACKEND_CPU_TRIALS_H

#include "backend/kernels.h"

// These take a job that has a rival.

// The job as its next launch is to run, with no rival.
launch_job trial_choose(const launch_job *job);
// Each part of that launch adds its time, and then the launch ends.
void trial_add_time(const launch_job *job, int64_t nanoseconds);
void trial_end_launch(const launch_job *job);

#endif
