// Makes nodes of the gaps between sorted items, on the CPU.
#include "geometry/tree/cpu.h"

enum { MOST_PIECES = 1024 };

typedef struct linking {
    const tree_job *job;
    int piece_size;
    int nodes_before[MOST_PIECES + 1];
} linking;

typedef int8_t bytes __attribute__((vector_size(16)));

static bytes load_levels(const unsigned char *levels) {
    bytes loaded;
    memcpy(&loaded, levels, sizeof loaded);
    return loaded;
}

// All ones for those of the 16 gaps whose ranges hold more than one group or more items than a leaf does.
static bytes find_kept(const unsigned char *levels, int leaf_size) {
    bytes own = load_levels(levels), sizes = (bytes){0} + 2, left = ~(bytes){0}, right = left;
    for (int step = 1; step < leaf_size; step++) {
        left &= load_levels(levels - step) >= own;
        right &= load_levels(levels + step) >= own;
        sizes -= left + right;
    }
    return (sizes > (int8_t)leaf_size) | (own <= LAST_GROUP_LEVEL);
}

// Counts the nodes of each piece, or writes them once they are counted.
static inline void visit_pieces(linking *l, int64_t begin, int64_t end, bool writes) {
    const tree_job j = *l->job;
    for (int64_t piece = begin; piece < end; piece++) {
        int first = (int)piece * l->piece_size, last = (int)min_i64(first + l->piece_size, j.item_count - 1);
        int node = writes ? l->nodes_before[piece] : 0;
        for (int i = first; i < last; i += sizeof(bytes)) {
            bytes kept = find_kept(j.levels + i, j.leaf_size) & 1;
            int gaps[sizeof(bytes)] = {0}, count = 0;
            for (int lane = 0; lane < min_i64(sizeof(bytes), last - i); lane++) {
                gaps[count] = i + lane;
                count += kept[lane];
            }
            for (int k = 0; writes && k < count; k++)
                set_node(&j, node + 1 + k, gaps[k] + 1, j.levels[gaps[k]]);
            node += count;
        }
        if (!writes) l->nodes_before[piece + 1] = node;
    }
}

static void count_nodes(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    visit_pieces(context, begin, end, false);
}

static void write_nodes(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    visit_pieces(context, begin, end, true);
}

static void link_leaves(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const tree_job j = *(const tree_job *)context;
    int node_count = summary_of(&j)->node_count;
    for (int64_t leaf = begin; leaf < end; leaf++) link_from_leaf(&j, node_count, (int)leaf);
}

weft_status tree_link(const void *job) {
    const tree_job *j = job;
    linking l = {j, (int)max_i64(4 * (int64_t)ITEM_GRAIN, j->item_count / MOST_PIECES + 1)};
    int pieces = (j->item_count + l.piece_size - 1) / l.piece_size;
    pool_run(count_nodes, &l, pieces, 1, pool_size());
    for (int i = 0; i < pieces; i++) l.nodes_before[i + 1] += l.nodes_before[i];
    pool_run(write_nodes, &l, pieces, 1, pool_size());
    set_node_count(j, l.nodes_before[pieces]);
    pool_run(link_leaves, (void *)j, l.nodes_before[pieces] + 1, ITEM_GRAIN, pool_size());
    return WEFT_OK;
}
