// Launches that can fail. Such a launch has a *record* in the device's memory, which the first thread to fail
// fills in. The host reads it after the launch, or after each launch of the graph that has captured it.
#ifndef WEFT_RUNTIME_LAUNCHES_FAILURES_H
#define WEFT_RUNTIME_LAUNCHES_FAILURES_H

#include "runtime/arrays/array.h"
#include "runtime/kernels/forms.h"

// Waits for `record`, a launch_failure, and reports the failure in it.
weft_status report_failure(const loaded_form *form, weft_array *record);
// Has the graph of `scope` do that.
weft_status graph_add_check(const capture_scope *scope, const loaded_form *form, weft_array *record);
// The same for a kernel that has no form. `context` has to live as long as the graph.
typedef weft_status failure_reporter(const void *context, const launch_failure *failure);
weft_status graph_add_reporter(const capture_scope *scope, failure_reporter *report, const void *context,
                               weft_array *record);
// Has each launch of that graph zero `record` first, and call `read` with it afterwards.
typedef weft_status record_reader(weft_array *record);
weft_status graph_add_reader(const capture_scope *scope, record_reader *read, weft_array *record);

// What each of the three leaves in the keeper. This gives its reader, or NULL.
extern const kept_kind kept_check;
record_reader *reader_of_check(const void *kept, weft_array **out_record);

// These are for the keeper of a graph, and leave out its children.
bool has_checks(keeper *k);
weft_status checks_reset(keeper *k);
weft_status checks_report(keeper *k);

#endif
