// The objects whose ids a launch passes.
#ifndef WEFT_RUNTIME_LAUNCHES_OBJECTS_H
#define WEFT_RUNTIME_LAUNCHES_OBJECTS_H

#include "runtime/launches/command.h"

// Sets the command's objects. With `with_stored_ids`, also all that an id from an array could name.
weft_status launch_find_objects(weft_command *c, const kernel_facts *facts, bool with_stored_ids);
// Checks the objects that the arguments hold by their anchors, however deep in structs.
weft_status launch_check_anchors(const weft_command *c);
struct object_list *object_list_retain(struct object_list *list);
void object_list_release(struct object_list *list);
weft_status object_list_refresh(const struct object_list *list);
// Visits the descriptors and arrays, as they were when the list was made. `list` may be NULL.
weft_status object_list_visit(const struct object_list *list, bool with_descriptors,
                              weft_status (*visit)(void *, weft_array *), void *context);
weft_status queue_use_objects(const queue *q, const struct object_list *list);

#endif
