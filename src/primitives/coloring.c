// Graph colouring, on the host.
#include "primitives/operands.h"

#include <math.h>

typedef struct block {
    struct block *earlier;
    int64_t items[];
} block;

typedef struct graph {
    const char *call;
    int32_t node_count, *colors;
    int64_t *starts; // of each node's neighbours, which are distinct and do not include it
    int32_t *neighbours;
    block *latest;
} graph;

// Passes on the status of the work.
static weft_status graph_close(graph *g, weft_status status) {
    for (block *b; (b = g->latest); free(b)) g->latest = b->earlier;
    return status;
}

// Zeroed memory that lives as long as the graph.
static void *allocate(graph *g, size_t size_bytes) {
    block *b = calloc(1, sizeof *b + size_bytes);
    if (!b) return NULL;
    b->earlier = g->latest;
    g->latest = b;
    return b->items;
}

// With one item to spare.
#define ALLOCATE(g, pointer, count)                                                                          \
    do {                                                                                                     \
        if (!((pointer) = allocate(g, ((size_t)(count) + 1) * sizeof *(pointer)))) return OUT_OF_MEMORY();   \
    } while (0)

static weft_status read_ints(graph *g, const char *role, weft_array *array, int32_t **out) {
    WEFT_TRY(require_elements(g->call, role, array, weft_type_scalar(WEFT_INT32)));
    if (is_captured(array->info.device))
        return FAIL(WEFT_MISMATCH, "%s cannot be captured in a graph", g->call);
    ALLOCATE(g, *out, array->info.size);
    return weft_array_read(array, *out, (size_t)array->info.size * sizeof **out);
}

static weft_status read_colors(graph *g, weft_array *colors) {
    if (colors->info.ndim != 1 || colors->info.size > INT32_MAX)
        return FAIL(WEFT_MISMATCH, "%s: expected one colour for each node, but found an array of shape %s",
                    g->call, describe_shape(colors->info.ndim, colors->info.shape).chars);
    g->node_count = (int32_t)colors->info.size;
    return read_ints(g, "the colours", colors, &g->colors);
}

static weft_status write_colors(const graph *g, weft_array *colors) {
    return weft_array_write(colors, g->colors, (size_t)g->node_count * sizeof *g->colors);
}

static weft_status read_edges(graph *g, weft_array *edges) {
    if (edges->info.ndim != 2 || edges->info.shape[1] != 2)
        return FAIL(WEFT_MISMATCH, "%s: expected edges of shape (n, 2), but found %s", g->call,
                    describe_shape(edges->info.ndim, edges->info.shape).chars);
    int32_t *ends, *seen_by;
    int64_t end_count = edges->info.size;
    WEFT_TRY(read_ints(g, "the edges", edges, &ends));
    ALLOCATE(g, g->starts, g->node_count);
    ALLOCATE(g, g->neighbours, end_count);
    ALLOCATE(g, seen_by, g->node_count);
    for (int64_t i = 0; i < end_count; i++) {
        if (ends[i] < 0 || ends[i] >= g->node_count)
            return FAIL(WEFT_MISMATCH, "%s: edge %" PRId64 " has node %d, but there are %d nodes", g->call,
                        i / 2, ends[i], g->node_count);
        g->starts[ends[i]]++;
    }
    for (int32_t v = 0; v < g->node_count; v++) g->starts[v + 1] += g->starts[v];
    for (int64_t i = end_count - 1; i >= 0; i--) g->neighbours[--g->starts[ends[i]]] = ends[i ^ 1];

    int64_t kept = 0;
    for (int32_t v = 0; v < g->node_count; v++) {
        int64_t i = g->starts[v];
        g->starts[v] = kept;
        for (seen_by[v] = v + 1; i < g->starts[v + 1]; i++) {
            int32_t other = g->neighbours[i];
            if (seen_by[other] != v + 1) g->neighbours[kept++] = other;
            seen_by[other] = v + 1;
        }
    }
    g->starts[g->node_count] = kept;
    return WEFT_OK;
}

// ---- Assigning

// The nodes that have no colour yet, in a circular list for each rank. The head of that for rank k is the
// link node_count + k.
typedef struct waiting {
    struct link {
        uint32_t before, after;
    } *links;
    int32_t *ranks, node_count, highest;
} waiting;

static void enter(waiting *w, int32_t node) {
    uint32_t head = (uint32_t)w->node_count + (uint32_t)w->ranks[node], last = w->links[head].before;
    w->links[node] = (struct link){last, head};
    w->links[last].after = w->links[head].before = (uint32_t)node;
    if (w->ranks[node] > w->highest) w->highest = w->ranks[node];
}

static void leave(waiting *w, int32_t node) {
    struct link link = w->links[node];
    w->links[link.before].after = link.after;
    w->links[link.after].before = link.before;
}

// The one that has waited longest at the highest rank.
static int32_t take_next(waiting *w) {
    for (;; w->highest--) {
        uint32_t head = (uint32_t)w->node_count + (uint32_t)w->highest, first = w->links[head].after;
        if (first == head) continue;
        leave(w, (int32_t)first);
        return (int32_t)first;
    }
}

// MCS is the maximum cardinality search of Tarjan and Yannakakis, and GREEDY the order of Welsh and Powell.
static weft_status assign(graph *g, weft_array *edges, weft_array *colors, weft_coloring_order order,
                          int *out_color_count) {
    WEFT_TRY(read_colors(g, colors));
    WEFT_TRY(read_edges(g, edges));
    waiting w = {.node_count = g->node_count};
    int32_t *barred_for; // for each colour, one more than the last node that could not have it
    ALLOCATE(g, w.links, 2 * (int64_t)g->node_count);
    ALLOCATE(g, w.ranks, g->node_count);
    ALLOCATE(g, barred_for, g->node_count);
    for (uint32_t head = (uint32_t)g->node_count; head < 2 * (uint32_t)g->node_count; head++)
        w.links[head] = (struct link){head, head};
    for (int32_t v = 0; v < g->node_count; v++) {
        g->colors[v] = -1;
        if (order == WEFT_COLORING_GREEDY) w.ranks[v] = (int32_t)(g->starts[v + 1] - g->starts[v]);
        enter(&w, v);
    }
    for (int32_t done = 0; done < g->node_count; done++) {
        int32_t v = take_next(&w), color = 0;
        for (int64_t i = g->starts[v]; i < g->starts[v + 1]; i++) {
            int32_t other = g->neighbours[i];
            if (g->colors[other] >= 0) {
                barred_for[g->colors[other]] = v + 1;
            } else if (order == WEFT_COLORING_MCS) {
                leave(&w, other);
                w.ranks[other]++;
                enter(&w, other);
            }
        }
        while (barred_for[color] == v + 1) color++;
        g->colors[v] = color;
        if (color >= *out_color_count) *out_color_count = color + 1;
    }
    return write_colors(g, colors);
}

weft_status weft_coloring_assign(weft_array *edges, weft_array *colors, weft_coloring_order order,
                                 int *out_color_count) {
    REQUIRE(out_color_count);
    *out_color_count = 0;
    REQUIRE(edges);
    REQUIRE(colors);
    graph g = {"graph_coloring_assign"};
    if (order != WEFT_COLORING_MCS && order != WEFT_COLORING_GREEDY)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: there is no algorithm %d", g.call, (int)order);
    return graph_close(&g, assign(&g, edges, colors, order, out_color_count));
}

// ---- Balancing

static double size_ratio(const int32_t *sizes, int count) {
    int64_t least = INT32_MAX, most = 0;
    for (int c = 0; c < count; c++) {
        least = min_i64(least, sizes[c]);
        most = max_i64(most, sizes[c]);
    }
    return !most ? 1 : least ? (double)most / (double)least : INFINITY;
}

static weft_status balance(graph *g, weft_array *edges, weft_array *colors, int color_count,
                           double target_ratio, double *out_ratio) {
    WEFT_TRY(read_colors(g, colors));
    WEFT_TRY(read_edges(g, edges));
    int32_t *sizes;
    bool *is_barred;
    ALLOCATE(g, sizes, color_count);
    ALLOCATE(g, is_barred, color_count);
    for (int32_t v = 0; v < g->node_count; v++) {
        if (g->colors[v] < 0 || g->colors[v] >= color_count)
            return FAIL(WEFT_MISMATCH, "%s: node %d has colour %d, but there are %d colours", g->call, v,
                        g->colors[v], color_count);
        sizes[g->colors[v]]++;
    }

    // Each move lowers the sum of the squares of the sizes, so this ends. It stops after a round without one.
    *out_ratio = size_ratio(sizes, color_count);
    for (int32_t v = 0, unmoved = 0; unmoved < g->node_count && *out_ratio > target_ratio;
         v = (v + 1) % g->node_count) {
        memset(is_barred, 0, (size_t)color_count);
        for (int64_t i = g->starts[v]; i < g->starts[v + 1]; i++)
            is_barred[g->colors[g->neighbours[i]]] = true;
        int32_t own = g->colors[v], best = own;
        for (int c = 0; c < color_count; c++) {
            if (!is_barred[c] && sizes[c] < sizes[best]) best = c;
        }
        unmoved++;
        if (sizes[best] + 1 >= sizes[own]) continue;
        unmoved = 0;
        sizes[own]--;
        sizes[g->colors[v] = best]++;
        *out_ratio = size_ratio(sizes, color_count);
    }
    return write_colors(g, colors);
}

weft_status weft_coloring_balance(weft_array *edges, weft_array *colors, int color_count, double target_ratio,
                                  double *out_ratio) {
    REQUIRE(edges);
    REQUIRE(colors);
    REQUIRE(out_ratio);
    graph g = {"graph_coloring_balance"};
    if (color_count < 0 || isnan(target_ratio))
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: cannot balance %d colours to a ratio of %g", g.call,
                    color_count, target_ratio);
    return graph_close(&g, balance(&g, edges, colors, color_count, target_ratio, out_ratio));
}

// ---- Groups

static weft_status group(graph *g, weft_array *colors, int color_count, weft_device *device,
                         weft_array **out) {
    WEFT_TRY(read_colors(g, colors));
    int32_t *starts, *nodes;
    ALLOCATE(g, starts, color_count);
    ALLOCATE(g, nodes, g->node_count);
    for (int32_t v = 0; v < g->node_count; v++) {
        if (g->colors[v] >= 0 && g->colors[v] < color_count) starts[g->colors[v]]++;
    }
    for (int c = 0; c < color_count; c++) starts[c + 1] += starts[c];
    for (int32_t v = g->node_count - 1; v >= 0; v--) {
        if (g->colors[v] >= 0 && g->colors[v] < color_count) nodes[--starts[g->colors[v]]] = v;
    }

    weft_status status = WEFT_OK;
    for (int c = 0; c < color_count && status == WEFT_OK; c++) {
        int32_t size = starts[c + 1] - starts[c];
        status = weft_array_create(&(weft_array_desc){colors->info.type, device, 1, {size}}, &out[c]);
        if (status == WEFT_OK)
            status = weft_array_write(out[c], nodes + starts[c], (size_t)size * sizeof *nodes);
    }
    for (int c = 0; c < color_count && status != WEFT_OK; c++) {
        weft_array_release(out[c]);
        out[c] = NULL;
    }
    return status;
}

weft_status weft_coloring_groups(weft_array *colors, int color_count, weft_device *device, weft_array **out) {
    graph g = {"graph_coloring_get_groups"};
    if (color_count < 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: there cannot be %d colours", g.call, color_count);
    REQUIRE(out);
    for (int c = 0; c < color_count; c++) out[c] = NULL;
    REQUIRE(colors);
    return graph_close(&g, group(&g, colors, color_count, device, out));
}
