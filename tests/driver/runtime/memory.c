// Allocators, pools and access between GPUs.
#include "suite.h"

static weft_array *of_kind(weft_device *device, weft_memory_kind kind, int32_t value) {
    weft_array *array = create((weft_array_desc){.device = device, .shape = {1}, .memory = kind});
    OK(weft_array_write(array, &value, sizeof value));
    return array;
}

static weft_memory_kind kind_of_new(weft_device *device) {
    return weft_array_describe(zeros(device, 1))->memory;
}

static weft_pool_info pool_of(weft_device *device) {
    weft_pool_info info;
    OK(weft_pool_describe(device, &info));
    return info;
}

static bool has_access(weft_access kind, weft_device *target, weft_device *peer) {
    bool is_enabled;
    OK(weft_access_is_enabled(kind, target, peer, &is_enabled));
    return is_enabled;
}

static weft_status allocate_plain(void *count, size_t size_bytes, void **out) {
    ++*(int *)count;
    CU(cuMemAlloc, out, size_bytes);
    return WEFT_OK;
}

static void free_plain(void *count, void *data, size_t size_bytes) {
    CHECK(size_bytes);
    --*(int *)count;
    CU(cuMemFree, data);
}

TEST(an_array_is_freed_by_the_allocator_that_made_it, GPU) {
    int count = 0;
    bool is_freed;
    uint64_t used_bytes = pool_of(device).used_bytes;
    CHECK(kind_of_new(the_cpu()) == WEFT_MEMORY_HOST && kind_of_new(device) == WEFT_MEMORY_POOLED);
    OK(weft_pool_set_enabled(device, false));
    weft_array *plain = INTS(device, 3);
    CHECK(weft_array_describe(plain)->memory == WEFT_MEMORY_DEVICE);
    OK(weft_device_set_allocator(device, &(weft_allocator){allocate_plain, free_plain, &count}));
    HOLDS(zeros(device, 1), 0);
    OK(weft_device_set_allocator(device, NULL));
    OK(weft_pool_set_enabled(device, true));
    HOLDS(of_kind(the_cpu(), WEFT_MEMORY_PINNED, 4), 4);
    drop(watched(plain, &is_freed));
    HOLDS(plain, 3);
    CHECK(is_freed && count == 1);
    drop_all();
    wait_for_all();
    CHECK(count == 0 && pool_of(device).used_bytes == used_bytes);
}

TEST(a_failed_allocation_names_the_size_and_the_device, GPU) {
    for (weft_memory_kind kind = WEFT_MEMORY_HOST; kind <= WEFT_MEMORY_POOLED; kind++) {
        bool is_host = kind <= WEFT_MEMORY_PINNED;
        weft_array *array;
        weft_array_desc desc = {weft_type_named("uint8"), is_host ? the_cpu() : device, .shape = {1ll << 50},
                                .memory = kind};
        CHECK(weft_array_create(&desc, &array) != WEFT_OK && !array);
        CHECK(strstr(weft_last_error(),
                     is_host ? "1125899906842624 bytes on cpu" : "1125899906842624 bytes on cuda:0"));
    }
    HOLDS(INTS(device, 1), 1);
}

TEST(pools_start_as_configured_and_switch_for_each_device, GPU | NEW_PROCESS) {
    weft_set_pools_by_default(false);
    CHECK(kind_of_new(gpu(0)) == WEFT_MEMORY_DEVICE);
    OK(weft_pool_set_enabled(gpu(0), true));
    CHECK(weft_pool_is_enabled(gpu(0)) && kind_of_new(gpu(0)) == WEFT_MEMORY_POOLED);
    CHECK(weft_cuda_device_count() < 2 || !weft_pool_is_enabled(gpu(1)));
    FAILS(weft_pool_set_enabled(the_cpu(), true), WEFT_MISMATCH, "no memory pool");
    OK(weft_pool_set_enabled(the_cpu(), false));
}

TEST(a_gpu_without_a_pool_uses_plain_memory, DOUBLE | NEW_PROCESS) {
    fake->lacks_pool[1] = true;
    device = gpu(1);
    FAILS(weft_pool_set_enabled(device, true), WEFT_MISMATCH, "no memory pool");
    FAILS(weft_pool_set_release_threshold(device, 1), WEFT_MISMATCH, "no memory pool");
    FAILS(weft_access_set_enabled(WEFT_ACCESS_POOL, device, gpu(0), true), WEFT_MISMATCH, "memory pool");
    CHECK(kind_of_new(device) == WEFT_MEMORY_DEVICE &&
          weft_access_is_supported(WEFT_ACCESS_POOL, gpu(0), device));
    OK(weft_pool_set_enabled(device, false));
}

TEST(the_release_threshold_reads_back_in_64_bits, GPU) {
    OK(weft_pool_set_release_threshold(device, (5ull << 32) + 1));
    CHECK(pool_of(device).release_threshold_bytes == (5ull << 32) + 1);
    OK(weft_pool_set_release_threshold(device, 0));
    FAILS(weft_pool_set_release_threshold(the_cpu(), 1), WEFT_MISMATCH, "no memory pool");
}

TEST(a_pooled_free_does_not_block_and_follows_every_stream, GPU) {
    for (int turn = 0; turn < 4; turn++) {
        weft_stream *stream = new_stream(device, turn % 2);
        weft_array *a = INTS(device, 1), *b = INTS(device, 2);
        MIX(stream, a, b);
        long waits = fake ? fake->wait_count : 0;
        if (turn >= 2) drop(stream);
        drop(b);
        CHECK(!fake || fake->wait_count == waits);
        INTS(device, 100);
        wait_for_all();
        HOLDS(a, 5);
    }
}

TEST(memory_of_every_kind_outlives_the_work_on_it, GPU) {
    int count = 0;
    weft_stream *stream = new_stream(device, true);
    weft_array *sources[5] = {of_kind(device, WEFT_MEMORY_DEVICE, 7), of_kind(device, WEFT_MEMORY_MANAGED, 7),
                              of_kind(the_cpu(), WEFT_MEMORY_PINNED, 7),
                              of_kind(device, WEFT_MEMORY_POOLED, 7)};
    OK(weft_device_set_allocator(device, &(weft_allocator){allocate_plain, free_plain, &count}));
    sources[4] = INTS(device, 7);
    OK(weft_device_set_allocator(device, NULL));
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        weft_array *dest = INTS(device, 0);
        copy_on(stream, dest, sources[i]);
        drop(sources[i]);
        INTS(device, 100);
        OK(weft_stream_synchronize(stream));
        HOLDS(dest, 7);
    }
}

TEST(an_owner_gets_its_memory_back_after_work_that_it_cannot_see, GPU) {
    weft_stream *stream = new_stream(device, true);
    weft_array *owners[] = {of_kind(the_cpu(), WEFT_MEMORY_PINNED, 7), INTS(device, 7)};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        bool is_freed;
        weft_array *dest = INTS(device, 0), *wrapper = watched(owners[i], &is_freed);
        copy_on(stream, dest, wrapper);
        long waits = fake ? fake->wait_count : 0;
        drop(wrapper);
        CHECK(!fake || i == 0 || fake->wait_count == waits);
        if (is_freed) OK(weft_array_write(owners[i], &(int32_t){100}, sizeof(int32_t)));
        wait_for_all();
        CHECK(is_freed);
        HOLDS(dest, 7);
    }
}

TEST(a_free_follows_the_null_stream_of_another_gpu, TWO_GPUS) {
    weft_array *source = INTS(device, 7), *dest = INTS(gpu(1), 0);
    weft_stream *null = wrap_stream(gpu(1), NULL);
    copy_on(null, dest, source);
    drop(null);
    drop(source);
    INTS(device, 100);
    HOLDS(dest, 7);
}

TEST(scratch_memory_can_be_captured_and_does_not_leak, GPU) {
    weft_array *a = INTS(device, 1, 2, 3), *mirror = reversed(a);
    OK(weft_pool_set_enabled(device, false));
    for (int i = 0; i < 10; i++) copy_on(NULL, a, mirror);
    CHECK(live_bytes() == 12);
    begin(device, NULL);
    copy_on(NULL, a, mirror);
    replay(end(device, NULL));
    OK(weft_pool_set_enabled(device, true));
    HOLDS(a, 3, 2, 1);
}

TEST(a_gpu_reaches_itself_and_never_the_cpu, GPU) {
    for (weft_access kind = WEFT_ACCESS_PEER; kind <= WEFT_ACCESS_POOL; kind++) {
        OK(weft_access_set_enabled(kind, device, device, false));
        CHECK(weft_access_is_supported(kind, device, device) && has_access(kind, device, device));
        CHECK(!weft_access_is_supported(kind, the_cpu(), device) && !has_access(kind, device, the_cpu()));
        FAILS(weft_access_set_enabled(kind, device, the_cpu(), true), WEFT_MISMATCH,
              "cannot be given access");
        OK(weft_access_set_enabled(kind, device, the_cpu(), false));
    }
}

TEST(peer_and_pool_access_are_one_way_and_independent, DOUBLE) {
    weft_device *peer = gpu(1);
    for (weft_access kind = WEFT_ACCESS_PEER; kind <= WEFT_ACCESS_POOL; kind++) {
        CHECK(weft_access_is_supported(kind, device, peer));
        for (int turn = 0; turn < 4; turn++) {
            OK(weft_access_set_enabled(kind, device, peer, turn < 2));
            CHECK(has_access(kind, device, peer) == (turn < 2));
            CHECK(!has_access(kind, peer, device) && !has_access(!kind, device, peer));
        }
    }
}

TEST(access_cannot_be_enabled_for_an_unsupported_pair, DOUBLE | NEW_PROCESS) {
    fake->lacks_peers = true;
    for (weft_access kind = WEFT_ACCESS_PEER; kind <= WEFT_ACCESS_POOL; kind++) {
        CHECK(!weft_access_is_supported(kind, gpu(0), gpu(1)) && !has_access(kind, gpu(0), gpu(1)));
        FAILS(weft_access_set_enabled(kind, gpu(0), gpu(1), true), WEFT_MISMATCH, "cannot be given access");
        OK(weft_access_set_enabled(kind, gpu(0), gpu(1), false));
    }
}
