// What a resolved launch reads and writes, for those who have to know.
#ifndef WEFT_RUNTIME_LAUNCHES_ACCESSES_H
#define WEFT_RUNTIME_LAUNCHES_ACCESSES_H

#include "runtime/launches/command.h"

weft_status footprint_add_launch(const capture_scope *scope, const weft_command *launch);
// For a kernel that may move elements between struct arrays.
weft_status held_note_launch(const weft_command *launch, bool runs_now);
void launch_count_writes(const weft_command *launch);

#endif
