// The three steps of a launch, and the ways through them.
#ifndef WEFT_RUNTIME_LAUNCHES_LAUNCH_H
#define WEFT_RUNTIME_LAUNCHES_LAUNCH_H

#include "runtime/launches/command.h"

// ---- bind.c

// Checks the arguments against the kernel's parameters, and fills in `c`. `storage` has command_storage_bytes
// of zeros. The command takes no references.
weft_status launch_bind(weft_command *c, const weft_launch_desc *desc, char *storage);
// These bind one part anew. `index` is that of a parameter.
weft_status launch_bind_argument(weft_command *c, int index, const weft_arg *arg);
weft_status launch_bind_adjoint(weft_command *c, int index, const weft_arg *adjoint);
weft_status launch_bind_dim(weft_command *c, int ndim, const int64_t *dim);
// That the command's device may use the array, which may be NULL.
weft_status check_reach(const weft_command *c, const char *name, const weft_array *array);

// ---- resolve.c

// Picks and loads the form of the kernel, and checks the launch against its facts.
weft_status launch_resolve(weft_command *c);
// The same, but a command that checks late only notes a mismatch.
weft_status launch_resolve_kept(weft_command *c);

// ---- submit.c

// Gives a resolved command to its device's queue. No tape sees that.
weft_status launch_submit(const weft_command *c);
// As a backward pass of its own, for `retain_grad`.
weft_status launch_submit_adjoint(const weft_command *c);

// ---- launch.c

// As weft_launch, for a kernel whose caller sees to the arrays that its structs hold.
weft_status launch_without_holding(const weft_launch_desc *desc);
// Launches the kernel of a library function, unseen by any tape.
weft_status library_run(library_kernel_id id, weft_launch_desc desc);

// ---- given_adjoints.c

// As array_check_grad, but the strides may be any.
weft_status check_given_adjoint(const weft_array *array, const weft_array *adjoint);
weft_status launch_submit_given_adjoints(const weft_command *command);

#endif
