// The work of recording, differentiating and capturing grows in step with the number of launches.
//
// Work is the number of basic blocks that the runtime runs: it is built to call the function below in each.
#include "harness.h"

static _Thread_local int64_t block_count;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the compiler chooses the name
void __sanitizer_cov_trace_pc(void) { block_count++; }

enum { FEW_STEPS = 250, MANY_STEPS = 16 * FEW_STEPS, WIDTH = 2 };

typedef struct scene {
    int step_count;
    weft_kernel *kernel;
    weft_tape *tape;
    weft_array *table;
    weft_array *states[MANY_STEPS + 1];
} scene;

static void use_new_arrays(scene *s) {
    for (int t = 0; t <= s->step_count; t++) s->states[t] = make_array(the_cpu(), "float32", WIDTH, NULL);
}

static void use_slices(scene *s, bool by_columns) {
    weft_array_desc desc = {weft_type_named("float32"), the_cpu(), 2, {WIDTH, WIDTH}, .requires_grad = true};
    desc.shape[by_columns] = s->step_count + 1;
    OK(weft_array_create(&desc, &s->table));
    for (int t = 0; t <= s->step_count; t++) {
        weft_slice slices[2] = {{0, WIDTH, 1}, {0, WIDTH, 1}};
        slices[by_columns] = (weft_slice){t, .drop = true};
        OK(weft_array_slice(s->table, slices, 2, &s->states[t]));
    }
}

static weft_status step(void *user, int64_t t) {
    const scene *s = user;
    return LAUNCH(s->kernel, the_cpu(), WIDTH, ARRAY(s->states[t]), ARRAY(s->states[t + 1]));
}

static void run_steps(scene *s) {
    for (int t = 0; t < s->step_count; t++) OK(step(s, t));
}

static void differentiate(const scene *s) {
    OK(weft_tape_end(s->tape));
    OK(weft_tape_backward(s->tape, NULL));
}

// ---- Tapes

// The second run overwrites all that the first has read.
static void record_twice(scene *s) {
    OK(weft_tape_begin(s->tape));
    run_steps(s);
    run_steps(s);
    differentiate(s);
    OK(weft_tape_jvp(s->tape, &(weft_tangent_desc){0}));
}

static void new_arrays(scene *s) {
    use_new_arrays(s);
    record_twice(s);
}

static void rows(scene *s) {
    use_slices(s, false);
    record_twice(s);
}

static void columns(scene *s) {
    use_slices(s, true);
    record_twice(s);
}

static void retained_gradients(scene *s) {
    use_slices(s, false);
    OK(weft_array_set_retain_grad(s->table, true));
    record_twice(s);
}

static void one_array_read_whole_and_written_in_part(scene *s) {
    weft_array *whole = s->states[0] = make_array(the_cpu(), "float32", WIDTH, NULL);
    s->states[1] = make_array(the_cpu(), "float32", WIDTH, NULL);
    OK(weft_array_slice(whole, &(weft_slice){0, 1, 1}, 1, &s->table));
    OK(weft_tape_begin(s->tape));
    for (int t = 0; t < s->step_count; t++) {
        OK(step(s, 0));
        OK(weft_array_fill(s->table, NULL));
    }
    differentiate(s);
}

static void a_recording_for_each_step(scene *s) {
    use_new_arrays(s);
    for (int t = 0; t < s->step_count; t++) {
        OK(weft_tape_begin(s->tape));
        OK(step(s, t));
        OK(weft_tape_end(s->tape));
    }
}

static void a_seed_and_a_label_for_each_step(scene *s) {
    static weft_array_label labels[MANY_STEPS];
    use_new_arrays(s);
    OK(weft_tape_begin(s->tape));
    run_steps(s);
    for (int t = 0; t < s->step_count; t++) {
        OK(weft_tape_seed(s->tape, s->states[t + 1], s->states[0]));
        labels[t] = (weft_array_label){s->states[t], "state"};
    }
    differentiate(s);
    char *text;
    OK(weft_tape_picture(s->tape, &(weft_picture_desc){labels, s->step_count, .keeps_repeats = true}, &text));
    free(text);
}

// ---- Checkpointed loops

static weft_status step_into_history(void *user, int64_t t) {
    const scene *s = user;
    return LAUNCH(s->kernel, the_cpu(), WIDTH, ARRAY(s->states[0]), ARRAY(s->states[t + 1]));
}

static void a_loop_that_writes_rows(scene *s) {
    use_slices(s, false);
    OK(weft_tape_begin(s->tape));
    OK(weft_checkpointed_loop(&(weft_loop_desc){s->step_count, step_into_history, s, .interval = 1}));
    differentiate(s);
}

static void a_loop_with_much_state(scene *s) {
    use_new_arrays(s);
    OK(weft_tape_begin(s->tape));
    OK(weft_checkpointed_loop(
        &(weft_loop_desc){s->step_count, step, s, NULL, s->states, s->step_count + 1, s->step_count}));
    differentiate(s);
}

static void many_loops(scene *s) {
    use_new_arrays(s);
    OK(weft_tape_begin(s->tape));
    for (int t = 0; t < s->step_count; t++)
        OK(weft_checkpointed_loop(&(weft_loop_desc){1, step, s, NULL, s->states, 2}));
    differentiate(s);
}

// ---- Graphs

static weft_graph *end_capture(void) {
    weft_graph *graph;
    OK(weft_capture_end(&(weft_capture_desc){the_cpu()}, &graph));
    return graph;
}

static void a_capture_of_both_passes_that_allocates(scene *s) {
    OK(weft_capture_begin(&(weft_capture_desc){the_cpu()}));
    use_new_arrays(s);
    OK(weft_tape_begin(s->tape));
    run_steps(s);
    run_steps(s);
    differentiate(s);
    weft_graph *graph = end_capture();
    OK(weft_graph_launch(graph, NULL));
    weft_graph_release(graph);
}

static void a_capture_whose_spare_memory_is_too_small(scene *s) {
    OK(weft_capture_begin(&(weft_capture_desc){the_cpu()}));
    use_new_arrays(s);
    for (int t = 0; t <= s->step_count; t++) {
        weft_array_release(s->states[t]);
        s->states[t] = make_array(the_cpu(), "float32", WIDTH + 1, NULL);
    }
    weft_graph_release(end_capture());
}

static void graphs_between_launches(scene *s) {
    use_new_arrays(s);
    OK(weft_capture_begin(&(weft_capture_desc){the_cpu()}));
    OK(step(s, 0));
    weft_graph *graph = end_capture();
    OK(weft_tape_begin(s->tape));
    for (int t = 0; t < s->step_count; t++) {
        OK(weft_graph_launch(graph, NULL));
        OK(step(s, t));
    }
    differentiate(s);
    weft_graph_release(graph);
}

// ---- Struct arrays

static void structs_assigned_one_by_one(scene *s) {
    const weft_field field = {"values", weft_type_array(weft_type_named("float32"), 1)};
    weft_array_desc desc = {weft_type_struct("Body", &field, 1), the_cpu(), .shape = {s->step_count}};
    use_new_arrays(s);
    OK(weft_array_create(&desc, &s->table));
    for (int t = 0; t < 3 * s->step_count; t++) {
        weft_array *element, *values = s->states[t % (s->step_count + 1)];
        weft_array_field description;
        OK(weft_array_slice(s->table, &(weft_slice){t % s->step_count, 1, 1}, 1, &element));
        OK(weft_array_to_field(values, &description));
        OK(weft_array_fill(element, &description));
        OK(weft_array_hold_stored(element, &values, 1));
        weft_array_release(element);
    }
}

// ---- Counting

static double work_for_each_step(void (*scenario)(scene *), weft_kernel *kernel, int step_count) {
    static scene s;
    s = (scene){step_count, kernel};
    block_count = 0;
    OK(weft_tape_create(&s.tape));
    scenario(&s);
    OK(weft_tape_reset(s.tape));
    weft_tape_release(s.tape);
    weft_array_release(s.table);
    for (int t = 0; t <= step_count; t++) weft_array_release(s.states[t]);
    CHECK(weft_get_statistics().live_array_bytes == 0);
    return (double)block_count / step_count;
}

// Searches in trees add a logarithm, which is a factor of 1.5 between the two sizes. Scans would add one
// of 16.
static bool grows_in_step(const char *name, void (*scenario)(scene *), weft_kernel *kernel) {
    work_for_each_step(scenario, kernel, 4); // builds the kernels
    double few = work_for_each_step(scenario, kernel, FEW_STEPS);
    double many = work_for_each_step(scenario, kernel, MANY_STEPS);
    printf("%s: %.0f and %.0f blocks a step\n", name, few, many);
    return few > 100 && many < 1.7 * few;
}

#define TRY(scenario) failure_count += !grows_in_step(#scenario, scenario, kernel)

int main(void) {
    weft_kernel *kernel = make_kernel("@wp.kernel\ndef k(a: wp.array[float], b: wp.array[float]):\n"
                                      "    b[wp.tid()] = wp.sin(a[wp.tid()])\n");
    int failure_count = 0;
    TRY(new_arrays);
    TRY(rows);
    TRY(columns);
    TRY(retained_gradients);
    TRY(one_array_read_whole_and_written_in_part);
    TRY(a_recording_for_each_step);
    TRY(a_seed_and_a_label_for_each_step);
    TRY(a_loop_that_writes_rows);
    TRY(a_loop_with_much_state);
    TRY(many_loops);
    TRY(a_capture_of_both_passes_that_allocates);
    TRY(a_capture_whose_spare_memory_is_too_small);
    TRY(graphs_between_launches);
    TRY(structs_assigned_one_by_one);
    weft_kernel_release(kernel);
    return failure_count != 0;
}
