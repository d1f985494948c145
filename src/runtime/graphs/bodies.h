// Bodies of conditionals that are captured apart from their graph, as a tape needs them.
//
// What such a body reads and writes is known before its conditional is queued, and it can be queued any
// number of times, in any capture or in none.
#ifndef WEFT_RUNTIME_GRAPHS_BODIES_H
#define WEFT_RUNTIME_GRAPHS_BODIES_H

#include "runtime/arrays/footprint.h"

// NULL is a body that does nothing.
typedef struct captured_body captured_body;

// Calls `work`, while `q` is capturing. A failure makes that capture fail at its end.
weft_status body_capture(const queue *q, weft_body *work, void *user, captured_body **out);
void body_free(captured_body *body);
// No tape sees this, and it counts no writes.
weft_status body_queue(const captured_body *body);
// Queues a conditional that has these bodies.
weft_status bodies_queue_conditional(weft_array *condition, bool loops, captured_body *const bodies[2]);
// An array may come up several times.
weft_status body_visit(const captured_body *body, access_visitor *visit, void *context);

// Whether a conditional on the queue has to go through body_add_conditional.
bool body_is_in_pieces(const queue *q);
weft_status body_add_conditional(const weft_condition_desc *desc, bool loops);

#endif
