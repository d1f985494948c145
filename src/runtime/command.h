// What binding, resolving and running a launch share.
#ifndef WEFT_RUNTIME_COMMAND_H
#define WEFT_RUNTIME_COMMAND_H

#include "compiler/inspect.h"
#include "runtime/runtime.h"

static inline int memory_count(const weft_kernel *kernel) { return 2 * kernel->signature->slots.count; }
static inline const ir_slot *slot_of(const weft_command *c, int memory) {
    return &c->kernel->signature->slots.items[memory / 2];
}

weft_status fail_argument(const weft_command *c, weft_status status, const char *name, const char *format,
                          ...) PRINTF_LIKE(4);

// As command_resolve, but a command that checks late is only marked as unfit.
weft_status resolve_kept(weft_command *c);
// Tries out whether the threads of a derivative's launch keep apart where they have to.
weft_status command_inspect(const weft_command *c, thread_meeting *out);
// The same, unless it is proven.
weft_status command_find_meeting(const weft_command *c, thread_meeting *out);
// That the command's device may use the array, which may be NULL.
weft_status check_reach(const weft_command *c, const char *name, const weft_array *array);
// That the command's form takes no extent of its arrays as an int32 which is too large for one.
weft_status check_extents(const weft_command *c);

#endif
