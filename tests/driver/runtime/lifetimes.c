// Allocating and releasing around captures, and what graphs keep alive.
#include "suite.h"

#include <pthread.h>

TEST(allocating_in_a_capture_works_with_pools_on_or_off, ANY_DEVICE) {
    for (int is_pooled = 0; is_pooled <= weft_device_describe(device)->has_pool; is_pooled++) {
        OK(weft_pool_set_enabled(device, is_pooled));
        begin(device, NULL);
        weft_array *a = INTS(device, 4, 5);
        replay(end(device, NULL));
        HOLDS(a, 4, 5);
    }
}

TEST(an_array_made_in_a_capture_keeps_its_address_over_replays, ANY_DEVICE) {
    weft_array *input = INTS(device, 0);
    begin(device, NULL);
    weft_array *a = zeros(device, 1);
    const void *address = weft_array_describe(a)->data;
    MIX(NULL, a, input);
    weft_graph *graph = end(device, NULL);
    for (int32_t turn = 1; turn < 4; turn++) {
        fill(input, turn);
        replay(graph);
        HOLDS(a, turn);
        CHECK(weft_array_describe(a)->data == address);
    }
}

TEST(temporaries_of_a_capture_share_their_memory, ANY_DEVICE) {
    weft_array *a = INTS(device, 0);
    begin(device, NULL);
    for (int32_t i = 1; i <= 4; i++) {
        weft_array *temporary = zeros(device, 1);
        fill(temporary, i);
        MIX(NULL, a, temporary);
        drop(temporary);
    }
    replay(end(device, NULL));
    CHECK(live_bytes() == 8);
    HOLDS(a, 58);
}

TEST(a_temporary_that_a_fork_uses_is_not_shared, GPU) {
    weft_array *a = INTS(device, 0);
    weft_stream *fork = new_stream(device, false);
    begin(device, NULL);
    weft_array *temporary = zeros(device, 1);
    fill(temporary, 7);
    order(stream_of(device), fork);
    MIX(fork, a, temporary);
    drop(temporary);
    fill(zeros(device, 1), 100);
    replay(end(device, NULL));
    HOLDS(a, 7);
}

TEST(an_array_and_its_graph_can_go_in_either_order, ANY_DEVICE) {
    for (int graph_first = 0; graph_first < 2; graph_first++) {
        weft_array *result = INTS(device, 1);
        begin(device, NULL);
        weft_array *a = zeros(device, 1);
        fill(a, 2);
        MIX(NULL, result, a);
        weft_graph *graph = end(device, NULL);
        replay(graph);
        drop(graph_first ? (void *)graph : a);
        CHECK(settles_at(8));
        if (graph_first) HOLDS(a, 2);
        if (!graph_first) replay(graph);
        HOLDS(result, graph_first ? 5 : 17);
        drop(graph_first ? (void *)a : graph);
        CHECK(settles_at(4));
        drop(result);
    }
}

TEST(an_array_of_a_graph_that_never_ran_is_freed_quietly, GPU) {
    weft_graph *graph;
    begin(device, NULL);
    zeros(device, 1);
    end(device, NULL);
    begin(device, NULL);
    zeros(device, 1);
    CHECK(cu.cuStreamSynchronize(handle_of(stream_of(device))) != 0);
    CHECK(weft_capture_end(&(weft_capture_desc){device}, &graph) != WEFT_OK);
    weft_fail(WEFT_INTERNAL, "untouched");
    drop_all();
    CHECK(settles_at(0) && same_text(weft_last_error(), "untouched"));
}

static void *drop_in_thread(void *object) {
    drop(object);
    return NULL;
}

// One of each thing that the driver has to be told of.
static void make_old_objects(weft_device *device, void *out[6]) {
    weft_device *last = gpu(weft_cuda_device_count() - 1);
    out[0] = create((weft_array_desc){.device = the_cpu(), .shape = {1}, .memory = WEFT_MEMORY_PINNED});
    out[1] = create((weft_array_desc){.device = last, .shape = {1}, .memory = WEFT_MEMORY_DEVICE});
    out[2] = zeros(device, 1);
    out[3] = new_stream(device, true);
    out[4] = new_event(device, false);
    begin(device, NULL);
    drop(zeros(device, 1));
    out[5] = end(device, NULL);
    OK(weft_graph_launch(out[5], NULL));
}

TEST(dropping_older_objects_on_any_thread_leaves_a_capture_intact, GPU) {
    for (weft_capture_mode mode = WEFT_CAPTURE_THREAD_LOCAL; mode <= WEFT_CAPTURE_RELAXED; mode++) {
        void *mine[6], *theirs[6];
        weft_array *a = INTS(device, 1), *b = INTS(device, 2);
        make_old_objects(device, mine);
        make_old_objects(device, theirs);
        OK(weft_capture_begin(&(weft_capture_desc){device, .mode = mode}));
        for (size_t i = 0; i < COUNT_OF(mine); i++) {
            drop(mine[i]);
            in_thread(drop_in_thread, theirs[i]);
        }
        MIX(NULL, a, b);
        replay(end(device, NULL));
        HOLDS(a, 5);
    }
}

TEST(a_module_outlives_its_launches_and_graphs, ANY_DEVICE) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    weft_kernel *older = make_mix(), *captured = make_mix();
    long modules = fake ? fake->live[MODULE] : 0;
    OK(LAUNCH(older, device, 1, ARRAY(a), ARRAY(b)));
    begin(device, NULL);
    weft_kernel_release(older);
    OK(LAUNCH(captured, device, 1, ARRAY(a), ARRAY(b)));
    weft_kernel_release(captured);
    weft_graph *graph = end(device, NULL);
    wait_for_all();
    replay(graph);
    HOLDS(a, 17);
    drop(graph);
    wait_for_all();
    CHECK(!fake || fake->live[MODULE] == modules);
}

TEST(a_module_outlives_a_launch_on_a_stream_that_does_not_block, GPU) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    weft_kernel *kernel = make_mix();
    weft_launch_desc *desc = LAUNCH_DESC(kernel, device, 1, ARRAY(a), ARRAY(b));
    desc->stream = new_stream(device, true);
    OK(weft_launch(desc));
    weft_kernel_release(kernel);
    wait_for_all();
    HOLDS(a, 5);
}

TEST(postponed_frees_run_when_the_last_capture_ends_or_fails, GPU) {
    weft_stream *first = new_stream(device, false), *second = new_stream(device, false);
    for (int fails = 0; fails < 2; fails++) {
        bool is_freed;
        weft_graph *graph;
        weft_array *wrapper = watched(zeros(device, 1), &is_freed);
        begin(device, first);
        begin(device, second);
        drop(wrapper);
        end(device, first);
        CHECK(!is_freed);
        if (fails) CHECK(cu.cuStreamSynchronize(handle_of(second)) != 0);
        CHECK((weft_capture_end(&(weft_capture_desc){device, second}, &graph) != WEFT_OK) == fails);
        CHECK(is_freed);
        weft_graph_release(graph);
    }
}

TEST(a_graph_can_be_dropped_while_it_runs, GPU) {
    weft_array *a = INTS(device, 0);
    weft_stream *stream = new_stream(device, true);
    uint32_t expected = 0;
    for (int32_t turn = 0; turn < 50; turn++) {
        weft_array *b = INTS(device, turn);
        begin(device, stream);
        MIX(stream, a, b);
        weft_graph *graph = end(device, stream);
        drop(b);
        OK(weft_graph_launch(graph, stream));
        drop(graph);
        expected = 3 * expected + (uint32_t)turn;
    }
    CHECK(settles_at(4));
    HOLDS(a, (int32_t)expected);
}

TEST(an_external_capture_is_left_to_its_owner_and_keeps_its_arrays, GPU) {
    weft_array *a = INTS(device, 1);
    cu_handle handle = foreign_stream(device, true);
    weft_stream *stream = wrap_stream(device, handle), *first = stream_of(device);
    weft_capture_desc desc = {device, stream, .external = true};
    FAILS(weft_capture_begin(&desc), WEFT_MISMATCH, "capturing already");
    OK(weft_device_set_stream(device, stream, true));
    CU(cuStreamBeginCapture, handle, CU_MODE_GLOBAL);
    OK(weft_capture_begin(&desc));
    weft_array *b = zeros(device, 1);
    fill(b, 2);
    MIX(NULL, a, b);
    drop(b);
    FAILS(weft_graph_launch(end(device, stream), NULL), WEFT_MISMATCH, "belongs to the library");
    CHECK(weft_stream_is_capturing(stream));
    finish_foreign_capture(handle, 2);
    HOLDS(a, 17);
    CHECK(settles_at(4));
    OK(weft_device_set_stream(device, first, true));
    drop(stream);
    CU(cuStreamDestroy, handle);
}

TEST(frees_are_safe_during_a_capture_that_was_never_announced, GPU) {
    for (int non_blocking = 0; non_blocking < 2; non_blocking++) {
        void *old[6];
        weft_array *a = INTS(device, 1), *b = INTS(device, 2);
        weft_kernel *kernel = make_mix();
        OK(LAUNCH(kernel, device, 1, ARRAY(a), ARRAY(b)));
        make_old_objects(device, old);
        cu_handle handle = foreign_stream(device, non_blocking);
        CU(cuStreamBeginCapture, handle, CU_MODE_GLOBAL);
        for (size_t i = 0; i < COUNT_OF(old); i++) drop(old[i]);
        weft_kernel_release(kernel);
        weft_stream *stream = wrap_stream(device, handle);
        MIX(stream, a, b);
        drop(b);
        drop(stream);
        finish_foreign_capture(handle, 1);
        HOLDS(a, 17);
        CU(cuStreamDestroy, handle);
    }
}

TEST(a_free_follows_the_earlier_work_of_a_stream_that_is_dropped_while_it_captures, GPU) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    cu_handle handle = foreign_stream(device, true);
    weft_stream *stream = wrap_stream(device, handle);
    MIX(stream, a, b);
    CU(cuStreamBeginCapture, handle, CU_MODE_GLOBAL);
    drop(stream);
    drop(b);
    INTS(device, 100);
    finish_foreign_capture(handle, 0);
    HOLDS(a, 5);
    CU(cuStreamDestroy, handle);
}

static void count_release(void *count) { ++*(int *)count; }

TEST(each_fabric_array_of_a_capture_gives_its_buckets_back, ANY_DEVICE) {
    int release_count = 0;
    weft_bucket bucket = {weft_array_describe(zeros(device, 1))->data, 1};
    weft_fabric_desc desc = {weft_type_scalar(WEFT_INT32), device,        &bucket, 1,
                             .release = count_release,     &release_count};
    begin(device, NULL);
    for (int i = 0; i < 3; i++) {
        weft_indirect *fabric;
        OK(weft_indirect_create_fabric(&desc, &fabric));
        weft_indirect_release(fabric);
    }
    drop(end(device, NULL));
    wait_for_all();
    CHECK(release_count == 3);
}

TEST(a_graph_keeps_the_older_arrays_and_graphs_that_it_uses, ANY_DEVICE) {
    bool is_freed;
    weft_array *a = INTS(device, 1), *b = INTS(device, 2), *c = watched(INTS(device, 3), &is_freed);
    begin(device, NULL);
    MIX(NULL, a, b);
    weft_graph *child = end(device, NULL);
    begin(device, NULL);
    OK(weft_graph_launch(child, NULL));
    MIX(NULL, a, c);
    weft_graph *graph = end(device, NULL);
    drop(b);
    drop(c);
    drop(child);
    wait_for_all();
    INTS(device, 100);
    replay(graph);
    HOLDS(a, 18);
    CHECK(!is_freed);
    drop(graph);
    wait_for_all();
    CHECK(is_freed);
}

static void *synchronize_until_told(void *is_over) {
    while (!*(atomic_bool *)is_over) {
        weft_status status = weft_device_synchronize(NULL);
        CHECK(status == WEFT_OK || status == WEFT_MISMATCH);
    }
    return NULL;
}

TEST(a_wait_on_another_thread_never_ruins_a_capture, GPU) {
    atomic_bool is_over = false;
    pthread_t thread;
    weft_array *a = zeros(device, 1);
    CHECK(pthread_create(&thread, NULL, synchronize_until_told, &is_over) == 0);
    for (int32_t turn = 0; turn < 300; turn++) {
        begin(device, NULL);
        fill(a, turn);
        drop(end(device, NULL));
    }
    is_over = true;
    CHECK(pthread_join(thread, NULL) == 0);
}
