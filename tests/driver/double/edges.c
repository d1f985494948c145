// The double's changes to the nodes and edges of a graph.
#include "double.h"

static cu_result give_nodes(const list *all, cu_handle *nodes, size_t *count) {
    if (!nodes || *count > all->count) *count = all->count;
    for (size_t i = 0; nodes && i < *count; i++) nodes[i] = all->items[i];
    return SUCCESS;
}

cu_result cuGraphGetNodes(cu_handle graph, cu_handle *nodes, size_t *count) {
    CALL();
    return give_nodes(&((struct graph *)live_object(graph, GRAPH))->nodes, nodes, count);
}

cu_result cuGraphNodeGetDependentNodes(cu_handle node, cu_handle *nodes, size_t *count) {
    CALL();
    return give_nodes(&((task *)live_object(node, OTHER))->dependents, nodes, count);
}

cu_result cuGraphNodeGetDependencies(cu_handle node, cu_handle *nodes, size_t *count) {
    CALL();
    return give_nodes(&((task *)live_object(node, OTHER))->after, nodes, count);
}

cu_result add_edges(cu_handle graph, const cu_handle *from, const cu_handle *to, const cu_edge *edges,
                    size_t count) {
    CALL();
    for (size_t i = 0; i < count; i++) {
        task *earlier = live_object(from[i], OTHER), *later = live_object(to[i], OTHER);
        if (earlier->graph != graph || later->graph != graph || list_has(&later->after, earlier))
            return INVALID_VALUE;
        bool overlaps = edges && edges[i].type;
        if (overlaps && !(is_launch(earlier) && is_launch(later))) return INVALID_VALUE;
        if (overlaps && !awaits_earlier_kernel(later)) misuse("a kernel starts early, and does not wait");
        list_add(&later->after, earlier);
        list_add(&earlier->dependents, later);
    }
    return SUCCESS;
}

cu_result cuGraphAddDependencies(cu_handle graph, const cu_handle *from, const cu_handle *to, size_t count) {
    return add_edges(graph, from, to, NULL, count);
}

cu_result cuGraphRemoveDependencies(cu_handle graph, const cu_handle *from, const cu_handle *to,
                                    size_t count) {
    CALL();
    for (size_t i = 0; i < count; i++) {
        task *earlier = live_object(from[i], OTHER), *later = live_object(to[i], OTHER);
        if (later->graph != graph || !list_has(&later->after, earlier)) return INVALID_VALUE;
        list_remove(&later->after, earlier);
        list_remove(&earlier->dependents, later);
    }
    return SUCCESS;
}

cu_result cuGraphAddKernelNode(cu_handle *node, cu_handle graph, const cu_handle *after, size_t count,
                               const cu_kernel_node *kernel) {
    CALL_IN_CONTEXT();
    task launch;
    TRY(make_launch(kernel, &launch));
    *node = add_node(live_object(graph, GRAPH), launch, after, count);
    return SUCCESS;
}

cu_result cuGraphKernelNodeSetParams(cu_handle node, const cu_kernel_node *kernel) {
    CALL_IN_CONTEXT();
    task *old = live_object(node, OTHER), launch;
    if (!is_launch(old)) return INVALID_VALUE;
    TRY(make_launch(kernel, &launch));
    free(old->arguments);
    old->subject = launch.subject;
    old->value = launch.value;
    old->arguments = launch.arguments;
    return SUCCESS;
}

cu_result cuGraphDestroyNode(cu_handle node) {
    CALL();
    task *t = live_object(node, OTHER);
    if (t->after.count || t->dependents.count) return NOT_SUPPORTED;
    list_remove(&t->graph->nodes, t);
    end_object(t, OTHER);
    return SUCCESS;
}
