// An allocator of the program's own for the CPU.
#include "scenarios.h"

typedef struct ledger {
    int64_t live_bytes, block_count;
    bool is_full, is_released;
} ledger;

// Its blocks are neither aligned nor zeroed.
static weft_status allocate(void *user, size_t size_bytes, void **out) {
    ledger *l = user;
    if (l->is_full) return WEFT_OK;
    char *block = malloc(size_bytes + 3);
    CHECK(block);
    *out = memset(block + 3, 0xff, size_bytes);
    l->live_bytes += (int64_t)size_bytes;
    l->block_count++;
    return WEFT_OK;
}

static void free_block(void *user, void *data, size_t size_bytes) {
    ((ledger *)user)->live_bytes -= (int64_t)size_bytes;
    free((char *)data - 3);
}

static void release(void *user) { ((ledger *)user)->is_released = true; }

int main(void) {
    ledger l = {0};
    OK(weft_device_set_allocator(the_cpu(), &(weft_allocator){allocate, free_block, &l, release}));
    for (const scenario *s = SCENARIOS; s->name; s++) {
        int64_t before = l.block_count;
        if (strcmp(s->name, "gpu") == 0) continue;
        OK(run_scenario(s));
        CHECK(l.live_bytes == 0 && (l.block_count > before || strcmp(s->name, "compile") == 0));
    }

    weft_array *kept = make_array(the_cpu(), "float64", 5, NULL), *refused;
    const weft_array_info *info = weft_array_describe(kept);
    CHECK((uintptr_t)info->data % 64 == 0 && ((double *)info->data)[4] == 0 &&
          info->memory == WEFT_MEMORY_HOST);
    l.is_full = true;
    FAILS(weft_array_create(&(weft_array_desc){.type = info->type, .device = the_cpu(), .shape = {1}},
                            &refused),
          WEFT_OUT_OF_MEMORY, "the allocator of cpu");

    OK(weft_device_set_allocator(the_cpu(), NULL));
    CHECK(!l.is_released);
    weft_array_release(kept);
    CHECK(l.is_released && l.live_bytes == 0);
}
