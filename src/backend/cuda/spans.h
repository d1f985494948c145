// Small dense copies and fills, of which one launch of spans.cu does many.
#ifndef WEFT_BACKEND_CUDA_SPANS_H
#define WEFT_BACKEND_CUDA_SPANS_H

#include "backend/cuda/cuda.h"
#include "backend/cuda/spans_arguments.h"

// False if the command is of another kind, or there is no room, or it has to come after one of the others.
bool spans_add(spans_arguments *spans, const device_command *c);
program_launch spans_launch(const spans_arguments *spans);
// Whether the device can run it. It loads the program.
bool spans_are_available(weft_device *device);
// Whether that code begins with the call of base/await.cuh.
bool spans_await(const weft_device *device);

#endif
