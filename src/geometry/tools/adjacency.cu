// Pairs half-edges on a GPU: the steps before and after their sort.
#include "geometry/tools/adjacency_device.h"

extern "C" __global__ void adjacency_make_keys(const __grid_constant__ sorted_pairing s) {
    int triangle = own_item(s.pairs.triangles.count);
    if (triangle < 0) return;
    edge_ends ends[3];
    bool counts = edges_of(&s.pairs, triangle, ends);
    for (int j = 0; j < 3; j++)
        s.keys[3 * triangle + j] =
            counts ? (unsigned long long)ends[j].low << s.vertex_bits | ends[j].high : 0;
}

extern "C" __global__ void adjacency_match(const __grid_constant__ sorted_pairing s) {
    int count = 3 * s.pairs.triangles.count, i = own_item(count);
    if (i < 0) return;
    int twin = NO_TWIN, others = 0;
    for (int k = i < 2 ? 0 : i - 2; k < count && k - 2 <= i; k++) {
        if (k == i || s.keys[k] != s.keys[i]) continue;
        twin = s.order[k];
        others++;
    }
    s.pairs.twins[s.order[i]] = s.keys[i] && others == 1 ? twin : NO_TWIN;
    if (s.pairs.names_triangles) name_triangle(&s.pairs, s.order[i]);
}
