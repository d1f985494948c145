// The nodes that commands get in the driver's graph. A launch whose code is still to be built gets a kernel
// that does nothing, until the capture has ended.
#include "backend/cuda/capture.h"
#include "backend/cuda/spans.h"

static weft_status run_placeholder(weft_device *device, void *stream) {
    spans_arguments none = {0};
    program_launch launch = spans_launch(&none);
    return cuda_launch_program(device, stream, &launch);
}

weft_status cuda_capture_command(weft_device *device, void *stream, const device_command *c,
                                 command_node *out) {
    size_t nodes_before = driver_nodes_made;
    out->device = device;
    out->is_placeholder = c->kind == COMMAND_LAUNCH && !*c->launch->entry;
    WEFT_TRY(out->is_placeholder ? run_placeholder(device, stream) : command_run(device, stream, true, c));
    if (driver_nodes_made != nodes_before + 1) return WEFT_OK;
    position at;
    BORROW(gpu_of(device));
    WEFT_TRY(capture_locate(stream, true, &at));
    out->graph = at.graph;
    out->node = at.count == 1 ? at.after[0] : NULL;
    return WEFT_OK;
}

static weft_status replace_placeholder(const listed_command *item) {
    driver_launch launch = {0};
    BORROW(gpu_of(item->in_graph.device));
    WEFT_TRY(cuda_describe_launch(item->in_graph.device, item->command.launch, &launch));
    CU_TRY(cuGraphKernelNodeSetParams, item->in_graph.node, &launch.kernel);
    return WEFT_OK;
}

weft_status replace_placeholders(const command_list *list) {
    for (const listed_command *item = list->first; item; item = item->next) {
        if (item->in_graph.is_placeholder) WEFT_TRY(replace_placeholder(item));
        if (item->command.kind != COMMAND_CONDITIONAL) continue;
        WEFT_TRY(replace_placeholders(item->command.conditional.body));
        WEFT_TRY(replace_placeholders(item->command.conditional.otherwise));
    }
    return WEFT_OK;
}
