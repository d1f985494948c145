// Runs the stages of stages_device.h as steps of a routine.
#ifndef WEFT_VOLUME_STAGES_H
#define WEFT_VOLUME_STAGES_H

#include "runtime/routines/routine.h"
#include "volume/stages_device.h"

#define STAGE_CONSTANT(name, items) STAGE_##name,
typedef enum volume_stage { VOLUME_STAGES(STAGE_CONSTANT, ) } volume_stage;

// The capacities in the arguments must bound the nodes that there are.
weft_status stage_run(routine *r, volume_stage stage, const stage_arguments *arguments);

#endif
