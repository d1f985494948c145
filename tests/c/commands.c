// A capture on any device is a list of commands that has all of Weft's work: running the list by hand gives
// what a launch of the graph gives.
#include "harness.h"
#include "runtime/graphs/graph.h"

enum { COUNT = 1000, SIDE = 8, TRIPS = 3 };

typedef struct scene {
    weft_device *device;
    weft_kernel *count_down;
    weft_array *given, *keys, *values, *sums, *matrix, *square, *trips_left, *flag;
    weft_graph *child;
} scene;

typedef struct results {
    int32_t keys[2 * COUNT], sums[2 * COUNT];
    float square[SIDE * SIDE];
} results;

static weft_status take_trip(void *context) {
    const scene *s = context;
    return LAUNCH(s->count_down, s->device, 1, ARRAY(s->trips_left), ARRAY(s->sums));
}

static weft_status spoil(void *context) { return weft_array_fill(((const scene *)context)->sums, NULL); }

static weft_status square(void *context) {
    const scene *s = context;
    return weft_matmul(&(weft_matmul_desc){.a = s->matrix, .b = s->matrix, .d = s->square, .alpha = 1});
}

static weft_graph *capture_child(const scene *s) {
    weft_graph *graph;
    OK(weft_capture_begin(&(weft_capture_desc){s->device}));
    OK(weft_array_scan(s->sums, s->values, true));
    OK(weft_capture_end(&(weft_capture_desc){s->device}, &graph));
    return graph;
}

// On a GPU, the fill of `values` is on a stream of its own.
static weft_graph *capture_whole(scene *s) {
    weft_graph *graph;
    weft_stream *main = NULL, *side = NULL;
    if (device_has_streams(s->device)) {
        OK(weft_device_stream(s->device, &main));
        OK(weft_stream_create(&(weft_stream_desc){s->device}, &side));
    }
    OK(weft_capture_begin(&(weft_capture_desc){s->device}));
    OK(weft_array_copy(s->keys, s->given, NULL));
    if (side) OK(weft_device_set_stream(s->device, side, true));
    OK(weft_array_fill(s->values, &(int32_t){2}));
    if (side) OK(weft_device_set_stream(s->device, main, true));
    OK(weft_graph_launch(s->child, NULL));
    OK(weft_sort_pairs(&(weft_sort_desc){s->keys, s->values, COUNT}));
    OK(weft_array_write(s->trips_left, &(int32_t){TRIPS}, sizeof(int32_t)));
    OK(weft_graph_while(&(weft_condition_desc){s->trips_left, .body = take_trip, .user = s}));
    OK(weft_graph_if(&(weft_condition_desc){s->flag, .body = spoil, .otherwise = square, .user = s}));
    OK(weft_capture_end(&(weft_capture_desc){s->device}, &graph));
    weft_stream_release(main);
    weft_stream_release(side);
    return graph;
}

static bool is_set(const scene *s, const int32_t *flag) {
    weft_array *array = flag == weft_array_describe(s->flag)->data ? s->flag : s->trips_left;
    int32_t value;
    CHECK(flag == weft_array_describe(array)->data);
    OK(weft_array_read(array, &value, sizeof value));
    return value;
}

// `*seen` gets a bit for each kind of command.
static void run_by_hand(const scene *s, const queue *q, const command_list *list, unsigned *seen) {
    for (const listed_command *item = list->first; item; item = item->next) {
        const device_command *c = &item->command;
        *seen |= 1u << c->kind;
        if (c->kind == COMMAND_GRAPH) {
            run_by_hand(s, q, &c->graph->commands, seen);
        } else if (c->kind != COMMAND_CONDITIONAL) {
            OK(queue_submit(q, c));
        } else if (c->conditional.loops) {
            while (is_set(s, c->conditional.flag)) run_by_hand(s, q, c->conditional.body, seen);
        } else {
            run_by_hand(s, q, is_set(s, c->conditional.flag) ? c->conditional.body : c->conditional.otherwise,
                        seen);
        }
    }
}

// It also wipes the results.
static void check_results(const scene *s) {
    static results found;
    OK(weft_array_read(s->keys, found.keys, sizeof found.keys));
    OK(weft_array_read(s->sums, found.sums, sizeof found.sums));
    OK(weft_array_read(s->square, found.square, sizeof found.square));
    for (int i = 0; i < COUNT; i++)
        CHECK(found.keys[i] == i && found.sums[i] == 2 * (i + 1) + (i ? 0 : TRIPS));
    for (int i = 0; i < SIDE * SIDE; i++) CHECK(found.square[i] == 9 * SIDE);
    weft_array *written[] = {s->keys, s->values, s->sums, s->square};
    for (size_t i = 0; i < COUNT_OF(written); i++) OK(weft_array_fill(written[i], NULL));
}

static weft_array *make_matrix(weft_device *device, float value) {
    weft_array *matrix;
    OK(weft_array_create(&(weft_array_desc){weft_type_named("float32"), device, 2, {SIDE, SIDE}}, &matrix));
    OK(weft_array_fill(matrix, &value));
    return matrix;
}

static weft_array *make_integers(weft_device *device, int64_t count) {
    weft_array *array;
    OK(weft_array_create(&(weft_array_desc){weft_type_named("int32"), device, 1, {count}}, &array));
    return array;
}

static void a_list_does_what_its_graph_does(weft_device *device) {
    static int32_t shuffled[2 * COUNT];
    for (int i = 0; i < COUNT; i++) shuffled[i] = i * 7919 % COUNT;
    scene s = {.device = device,
               .count_down = make_kernel("@wp.kernel\n"
                                         "def k(left: wp.array[int], total: wp.array[int]):\n"
                                         "    left[0] = left[0] - 1\n"
                                         "    total[0] = total[0] + 1\n"),
               .given = make_integers(device, COUNT_OF(shuffled)),
               .keys = make_integers(device, COUNT_OF(shuffled)),
               .values = make_integers(device, COUNT_OF(shuffled)),
               .sums = make_integers(device, COUNT_OF(shuffled)),
               .matrix = make_matrix(device, 3),
               .square = make_matrix(device, 0),
               .trips_left = make_integers(device, 1),
               .flag = make_integers(device, 1)};
    OK(weft_array_write(s.given, shuffled, sizeof shuffled));
    s.child = capture_child(&s);
    weft_graph *graph = capture_whole(&s);
    OK(weft_graph_launch(graph, NULL));
    check_results(&s);

    queue q;
    unsigned seen = 0;
    OK(queue_open(device, &q));
    run_by_hand(&s, &q, graph_commands(graph), &seen);
    OK(queue_close(&q, WEFT_OK));
    check_results(&s);
    unsigned common = 1u << COMMAND_LAUNCH | 1u << COMMAND_COPY | 1u << COMMAND_FILL | 1u << COMMAND_GRAPH |
                      1u << COMMAND_CONDITIONAL;
    unsigned own =
        device_is_gpu(device) ? 1u << COMMAND_PROGRAM | 1u << COMMAND_TRANSFER : 1u << COMMAND_CALL;
    CHECK((seen & ~(1u << COMMAND_PRODUCT)) == (common | own)); // a product needs the vendor's library

    weft_graph_release(graph);
    weft_graph_release(s.child);
    weft_kernel_release(s.count_down);
    weft_array *all[] = {s.given, s.keys, s.values, s.sums, s.matrix, s.square, s.trips_left, s.flag};
    for (size_t i = 0; i < COUNT_OF(all); i++) weft_array_release(all[i]);
    OK(weft_device_synchronize(device));
}

int main(void) {
    on_each_device(a_list_does_what_its_graph_does);
    return 0;
}
