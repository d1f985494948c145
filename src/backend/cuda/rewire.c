// Optimizes the driver's graph after a capture, by what Weft knows of its commands.
//
// A *stretch* is consecutive commands of which each has one node that only the next follows. Forks, joins,
// conditionals and other libraries' work lie between stretches, and keep their order with all of a stretch.
// Within one, neighbouring copies and fills become one kernel, nodes follow only those that they have to, and
// a kernel starts while the one before it ends:
//
//     zero a -> zero b -> f(a) -> g(b) -> h(a, b)        zero a and b -> f(a) -> h(a, b)
//                                                                     \> g(b) /
#include "backend/cuda/capture.h"
#include "backend/cuda/order.h"
#include "backend/cuda/spans.h"

enum { MOST_NEIGHBOURS = 16 };

typedef struct neighbours {
    cu_handle nodes[MOST_NEIGHBOURS];
    size_t count;
} neighbours;

typedef struct stretch {
    weft_device *device;
    cu_handle graph;
    neighbours before, after; // the nodes outside it
    bool may_fuse;            // until the program has turned out to be missing
    graph_step *steps;
    int step_count;
} stretch;

// ---- Finding stretches

// False if there are too many, or another library has made an edge of a special kind.
static bool find_neighbours(cu_result (*query)(cu_handle, cu_handle *, size_t *), cu_handle node,
                            neighbours *out) {
    if (query(node, NULL, &out->count) || out->count > MOST_NEIGHBOURS) return false;
    return !out->count || !query(node, out->nodes, &out->count);
}

static bool has_node(const listed_command *item, const weft_device *device) {
    return item && item->in_graph.node && item->in_graph.device == device;
}

static bool is_only_edge(const listed_command *from, const listed_command *to) {
    neighbours later, earlier;
    return find_neighbours(driver.cuGraphNodeGetDependentNodes, from->in_graph.node, &later) &&
           later.count == 1 && later.nodes[0] == to->in_graph.node &&
           find_neighbours(driver.cuGraphNodeGetDependencies, to->in_graph.node, &earlier) &&
           earlier.count == 1;
}

// ---- Nodes

static weft_status remove_edges(const stretch *s, const listed_command *first, const listed_command *last) {
    for (size_t i = 0; i < s->before.count; i++)
        CU_TRY(cuGraphRemoveDependencies, s->graph, &s->before.nodes[i], &first->in_graph.node, 1);
    for (const listed_command *item = first; item != last; item = item->next)
        CU_TRY(cuGraphRemoveDependencies, s->graph, &item->in_graph.node, &item->next->in_graph.node, 1);
    for (size_t i = 0; i < s->after.count; i++)
        CU_TRY(cuGraphRemoveDependencies, s->graph, &last->in_graph.node, &s->after.nodes[i], 1);
    return WEFT_OK;
}

static weft_status fuse(const stretch *s, const spans_arguments *spans, graph_step *step) {
    program_launch program = spans_launch(spans);
    driver_launch launch = {0};
    WEFT_TRY(cuda_describe_program(s->device, &program, &launch));
    CU_TRY(cuGraphAddKernelNode, &step->node, s->graph, NULL, 0, &launch.kernel);
    step->command_count = (int)spans->count;
    step->is_kernel = true;
    step->awaits = spans_await(s->device);
    const listed_command *item = step->first;
    for (int i = 0; i < step->command_count; i++, item = item->next)
        CU_TRY(cuGraphDestroyNode, item->in_graph.node);
    return WEFT_OK;
}

static weft_status make_steps(stretch *s, const listed_command *item, const listed_command *end) {
    while (item != end) {
        const device_command *c = &item->command;
        graph_step *step = &s->steps[s->step_count++];
        *step = (graph_step){item, 1, item->in_graph.node,
                             .is_kernel = c->kind == COMMAND_LAUNCH || c->kind == COMMAND_PROGRAM,
                             .awaits = c->kind == COMMAND_LAUNCH && c->launch->facts->awaits_earlier_kernel};
        spans_arguments spans = {0};
        const listed_command *unfused = item;
        while (unfused != end && spans_add(&spans, &unfused->command)) unfused = unfused->next;
        if (spans.count && s->may_fuse) s->may_fuse = spans_are_available(s->device);
        bool fuses = spans.count && s->may_fuse;
        if (fuses) WEFT_TRY(fuse(s, &spans, step));
        item = fuses ? unfused : item->next;
    }
    return WEFT_OK;
}

// ---- Edges

static weft_status add_edge(const stretch *s, cu_handle from, cu_handle to) {
    CU_TRY(cuGraphAddDependencies, s->graph, &from, &to, 1);
    return WEFT_OK;
}

static weft_status follow(const stretch *s, const graph_step *earlier, const graph_step *step) {
    enum { PROGRAMMATIC = 1 };
    bool is_only = __builtin_popcountll(step->follows) == 1;
    if (!is_only || !earlier->is_kernel || !step->awaits || !driver.cuGraphAddSpecialDependencies)
        return add_edge(s, earlier->node, step->node);
    cu_edge edge = {.from_port = PROGRAMMATIC, .type = PROGRAMMATIC};
    CU_TRY(cuGraphAddSpecialDependencies, s->graph, &earlier->node, &step->node, &edge, 1);
    return WEFT_OK;
}

static weft_status add_edges(const stretch *s, const graph_step *step) {
    for (uint64_t left = step->follows; left; left &= left - 1)
        WEFT_TRY(follow(s, step - 1 - __builtin_ctzll(left), step));
    for (size_t i = 0; !step->follows && i < s->before.count; i++)
        WEFT_TRY(add_edge(s, s->before.nodes[i], step->node));
    for (size_t i = 0; !step->is_followed && i < s->after.count; i++)
        WEFT_TRY(add_edge(s, step->node, s->after.nodes[i]));
    return WEFT_OK;
}

// ---- The graph

static weft_status rewire_stretch(weft_device *device, const listed_command *first,
                                  const listed_command *last, int count) {
    stretch s = {device, first->in_graph.graph, .may_fuse = true};
    if (!find_neighbours(driver.cuGraphNodeGetDependencies, first->in_graph.node, &s.before) ||
        !find_neighbours(driver.cuGraphNodeGetDependentNodes, last->in_graph.node, &s.after))
        return WEFT_OK;
    if (!(s.steps = calloc((size_t)count, sizeof *s.steps))) return OUT_OF_MEMORY();
    weft_status status = remove_edges(&s, first, last);
    if (status == WEFT_OK) status = make_steps(&s, first, last->next);
    if (status == WEFT_OK) find_order(s.steps, s.step_count);
    for (int i = 0; i < s.step_count && status == WEFT_OK; i++) status = add_edges(&s, &s.steps[i]);
    free(s.steps);
    return status;
}

weft_status rewire_graph(weft_device *device, const command_list *list) {
    for (const listed_command *first = list->first, *last; first; first = last->next) {
        last = first;
        if (first->command.kind == COMMAND_CONDITIONAL) {
            WEFT_TRY(rewire_graph(device, first->command.conditional.body));
            WEFT_TRY(rewire_graph(device, first->command.conditional.otherwise));
        }
        if (!has_node(first, device)) continue;
        int count = 1;
        for (; has_node(last->next, device) && is_only_edge(last, last->next); last = last->next) count++;
        if (count > 1) WEFT_TRY(rewire_stretch(device, first, last, count));
    }
    return WEFT_OK;
}
