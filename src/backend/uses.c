#include "backend/uses.h"

memory_use use_of_view(const view *v, bool is_written) {
    size_t size_bytes;
    uintptr_t start = (uintptr_t)view_extent(v, &size_bytes);
    return (memory_use){start, start + size_bytes, is_written};
}

memory_use use_of_launch(const launch_job *job, uint32_t memory) {
    const memory_facts *facts = &job->facts->memories[memory];
    const launch_memory *given = &job->memories[memory];
    bool is_written = facts->stored || facts->updated;
    if (!given->data || !given->size_bytes || !(facts->read || is_written)) return (memory_use){0};
    uintptr_t first = (uintptr_t)given->data;
    // Strides may be negative.
    return (memory_use){given->is_dense ? first : first - given->size_bytes, first + given->size_bytes,
                        is_written};
}

// The facts leave out a log, and the record of a failure.
bool launch_names_its_writes(const launch_job *job) {
    const kernel_facts *facts = job->facts;
    return !facts->writes_unknown && (!facts->has_snippets || facts->has_only_plain_snippets) &&
           !facts->log_rows && !facts->log_has_loops && !facts->can_fail && !facts->can_refuse &&
           !facts->records_sums;
}

bool launch_names_its_reads(const launch_job *job) {
    return !job->facts->reads_unknown && !job->facts->object_use_count && !job->arguments_on_device;
}
