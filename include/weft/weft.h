// Weft: a differentiable kernel compiler and runtime for CPUs and CUDA GPUs.
//
// Throughout the API: a zeroed field of a `desc` selects the default; results come last, are called `out`
// and are NULL after a failure; an object that is handed out through `out` is the caller's to release unless
// the declaration says otherwise; releasing NULL does nothing; any thread may make any call, but an object
// that a call modifies must not be in use on another thread.
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include "weft/arg.h"
#include "weft/array.h"
#include "weft/bundle.h"
#include "weft/bvh.h"
#include "weft/coloring.h"
#include "weft/config.h"
#include "weft/device.h"
#include "weft/dlpack.h"
#include "weft/function.h"
#include "weft/gl.h"
#include "weft/gradcheck.h"
#include "weft/graph.h"
#include "weft/hash_grid.h"
#include "weft/header.h"
#include "weft/host.h"
#include "weft/indirect.h"
#include "weft/interop.h"
#include "weft/ipc.h"
#include "weft/jet.h"
#include "weft/kernel.h"
#include "weft/launch.h"
#include "weft/level_sets.h"
#include "weft/log.h"
#include "weft/map.h"
#include "weft/matmul.h"
#include "weft/memory.h"
#include "weft/mesh.h"
#include "weft/mesh_tools.h"
#include "weft/module.h"
#include "weft/optimizer.h"
#include "weft/preconditioner.h"
#include "weft/primitives.h"
#include "weft/quadrature.h"
#include "weft/saved_graph.h"
#include "weft/scalar.h"
#include "weft/solver.h"
#include "weft/sparse.h"
#include "weft/status.h"
#include "weft/stream.h"
#include "weft/surface.h"
#include "weft/tape.h"
#include "weft/texture.h"
#include "weft/threads.h"
#include "weft/timing.h"
#include "weft/tracking.h"
#include "weft/type.h"
#include "weft/volume.h"
#include "weft/xla.h"

#endif
