// The index of regions, against a comparison of the bytes that random views reach.
#include "runtime/arrays/regions.h"

#include "harness.h"

enum { SPACE_BYTES = 4096, ITEM_COUNT = 200, ROUND_COUNT = 4000 };

typedef struct item {
    region_node node;
    bool is_listed, is_found;
    uint64_t reaches[SPACE_BYTES / 64]; // a bit for each byte
} item;

static int64_t draw(int64_t count) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int64_t)(state >> 33) % count;
}

// Most strides come from a short list, so that many views share a period.
static region draw_view(item *out) {
    static const int64_t strides[] = {0, 4, 8, 24, 48, 96, 128};
    view v = {(char *)(uintptr_t)(1600 + draw(800)), 1 + draw(4), 3};
    for (int d = 0; d < v.ndim; d++) {
        v.shape[d] = draw(3) ? 1 + draw(5) : 1;
        v.strides_bytes[d] = (draw(8) ? strides[draw(COUNT_OF(strides))] : draw(100)) * (draw(4) ? 1 : -1);
    }
    memset(out->reaches, 0, sizeof out->reaches);
    for (int64_t i = 0; i < view_size(&v); i++) {
        int64_t address = (int64_t)(uintptr_t)v.data, rest = i;
        for (int d = 0; d < v.ndim; rest /= v.shape[d++]) address += rest % v.shape[d] * v.strides_bytes[d];
        for (int64_t at = address; at < address + v.element_bytes; at++)
            out->reaches[at / 64] |= (uint64_t)1 << at % 64;
    }
    return region_of_view(&v);
}

static bool share_a_byte(const item *a, const item *b) {
    for (size_t i = 0; i < COUNT_OF(a->reaches); i++) {
        if (a->reaches[i] & b->reaches[i]) return true;
    }
    return false;
}

static bool is_alike_found(const region_index *index, const region_node *wanted) {
    const region_node *n = NULL;
    while ((n = regions_next_alike(index, &wanted->own, n)) && n != wanted) continue;
    return n;
}

int main(void) {
    static item items[ITEM_COUNT];
    region_index index = {0};
    int meeting_count = 0, listed_count = 0;
    for (int round = 0; round < ROUND_COUNT; round++) {
        item *changed = &items[draw(ITEM_COUNT)], query;
        if (changed->is_listed)
            regions_remove(&index, &changed->node);
        else
            regions_add(&index, &changed->node, draw_view(changed));
        changed->is_listed = !changed->is_listed;
        listed_count += changed->is_listed ? 1 : -1;
        CHECK(is_alike_found(&index, &changed->node) == changed->is_listed);

        region r = draw_view(&query);
        for (region_node *n = NULL; (n = regions_next_meeting(&index, r, n));) {
            item *found = OWNER_OF(n, item, node);
            CHECK(found->is_listed && !found->is_found);
            found->is_found = true;
        }
        for (item *other = items; other < items + ITEM_COUNT; other++) {
            bool meets = other->is_listed && share_a_byte(other, &query);
            CHECK(other->is_found || !meets);
            meeting_count += meets;
            other->is_found = false;
        }
    }
    for (region_node *n = NULL; (n = regions_next(&index, n));) listed_count--;
    CHECK(listed_count == 0 && meeting_count > ROUND_COUNT);
    return 0;
}
