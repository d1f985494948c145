// Conditionals and loops, in graphs and outside them.
#include "suite.h"

// The bodies append digits to `a`, in base 3.
typedef struct scene {
    weft_device *device;
    weft_array *flags, *a, *one, *two;
    weft_graph *graph;
} scene;

static scene make_scene(weft_device *device) {
    return (scene){device, zeros(device, 4), INTS(device, 0), INTS(device, 1), INTS(device, 2)};
}

static weft_status add_one_and_clear(void *user) {
    const scene *s = user;
    fill(s->flags, 0);
    return try_mix(NULL, s->a, s->one);
}

static weft_status add_two(void *user) { return try_mix(NULL, ((scene *)user)->a, ((scene *)user)->two); }
static weft_status launch_graph(void *user) { return weft_graph_launch(((scene *)user)->graph, NULL); }

// Moves the flags down by one, and adds 2 if the next is set.
static weft_status shift_flags(void *user) {
    scene *s = user;
    MIX(NULL, s->a, s->one);
    copy_on(NULL, slice(s->flags, 0, 3, 1), slice(s->flags, 1, 3, 1));
    return weft_graph_if(&(weft_condition_desc){s->flags, .body = launch_graph, .user = s});
}

static void set_flags(const scene *s, int count) {
    OK(weft_array_write(s->flags, (int32_t[]){count > 0, count > 1, count > 2, 0}, 4 * sizeof(int32_t)));
    fill(s->a, 0);
}

TEST(exactly_one_branch_runs_even_if_it_changes_the_flag, ANY_DEVICE) {
    scene s = make_scene(device);
    weft_condition_desc desc = {s.flags, NULL, add_one_and_clear, add_two, &s};
    begin(device, NULL);
    OK(weft_graph_if(&desc));
    weft_graph *graph = end(device, NULL);
    for (int turn = 0; turn < 4; turn++) {
        set_flags(&s, turn % 2);
        OK(turn < 2 ? weft_graph_launch(graph, NULL) : weft_graph_if(&desc));
        HOLDS(s.a, turn % 2 ? 1 : 2);
    }
}

TEST(loops_test_first_and_nest_in_a_graph_as_on_the_host, ANY_DEVICE) {
    static const int32_t expected[] = {0, 1, 16, 151};
    scene s = make_scene(device);
    weft_condition_desc desc = {s.flags, .body = shift_flags, .user = &s};
    begin(device, NULL);
    OK(add_two(&s));
    s.graph = end(device, NULL);
    begin(device, NULL);
    OK(weft_graph_while(&desc));
    weft_graph *graph = end(device, NULL);
    for (int turn = 0; turn < 8; turn++) {
        set_flags(&s, turn % 4);
        OK(turn < 4 ? weft_graph_launch(graph, NULL) : weft_graph_while(&desc));
        HOLDS(s.a, expected[turn % 4]);
    }
}

static weft_status record_timed(void *user) {
    weft_device *device = ((scene *)user)->device;
    return weft_stream_record(stream_of(device), new_event(device, true), false);
}

static weft_status copy_pageable(void *user) {
    return weft_array_copy(((scene *)user)->a, zeros(the_cpu(), 1), NULL);
}

TEST(what_a_body_may_not_do_is_an_error_with_its_cause, GPU) {
    scene s = make_scene(device);
    for (int turn = 0; turn < 2; turn++) {
        const char *cause = turn ? "not pinned" : "timed event";
        weft_graph *graph;
        begin(device, NULL);
        FAILS(weft_graph_if(
                  &(weft_condition_desc){s.flags, .body = turn ? copy_pageable : record_timed, .user = &s}),
              WEFT_MISMATCH, cause);
        FAILS(weft_capture_end(&(weft_capture_desc){device}, &graph), WEFT_MISMATCH, cause);
    }
    HOLDS(s.one, 1);
}

TEST(an_old_driver_branches_only_on_the_host, DOUBLE | NEW_PROCESS) {
    fake->version = 12020;
    scene s = make_scene(gpu(0));
    weft_condition_desc desc = {s.flags, .otherwise = add_two, .user = &s};
    OK(weft_graph_if(&desc));
    HOLDS(s.a, 2);
    begin(s.device, NULL);
    FAILS(weft_graph_if(&desc), WEFT_UNAVAILABLE, "12.4 or newer, but this one is for 12.2");
    end(s.device, NULL);
}

static weft_status use_and_drop(void *user) {
    scene *s = user;
    MIX(NULL, s->a, s->two);
    drop(s->two);
    fill(zeros(s->device, 1), 100);
    copy_on(NULL, slice(s->flags, 0, 3, 1), slice(s->flags, 1, 3, 1));
    return WEFT_OK;
}

TEST(an_array_that_a_body_drops_lasts_for_every_trip, ANY_DEVICE) {
    scene s = make_scene(device);
    begin(device, NULL);
    fill(s.two = zeros(device, 1), 2);
    OK(weft_graph_while(&(weft_condition_desc){s.flags, .body = use_and_drop, .user = &s}));
    weft_graph *graph = end(device, NULL);
    for (int turn = 0; turn < 2; turn++) {
        set_flags(&s, 3);
        replay(graph);
        HOLDS(s.a, 26);
    }
}
