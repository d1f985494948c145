// Saved graphs through the C API. The test saves one on each device, and starts itself again, with no
// compiler, to load it.
#include "harness.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 5 };

static const char *program;

static void save(weft_device *device, const char *path) {
    weft_kernel *square = make_kernel("@wp.kernel\n"
                                      "def k(x: wp.array[float], y: wp.array[wp.vec2]):\n"
                                      "    i = wp.tid()\n"
                                      "    y[i] = wp.vec2(x[i], x[i] * x[i])\n");
    weft_array *x = make_array(device, "float32", COUNT, NULL), *y = make_array(device, "vec2", COUNT, NULL);
    weft_graph *graph;
    weft_capture_desc capture = {.device = device};
    OK(weft_capture_begin(&capture));
    OK(LAUNCH(square, device, COUNT, ARRAY(x), ARRAY(y)));
    OK(weft_array_scan(y, y, true));
    OK(weft_array_fill(x, &(float){-1}));
    OK(weft_capture_end(&capture, &graph));
    CHECK(!weft_graph_is_loaded(graph) && !weft_graph_param_at(graph, 0));

    weft_graph_param params[] = {{"x", x}, {"sums", y}, {"none", NULL}};
    FAILS(weft_graph_save(graph, &(weft_graph_save_desc){params, 3}, path), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_graph_save(graph, NULL, "/nonexistent/graph"), WEFT_IO_ERROR, "/nonexistent/graph");
    OK(weft_graph_save(graph, &(weft_graph_save_desc){params, 2}, path));
    weft_graph_release(graph);
    weft_kernel_release(square);
    weft_array_release(x);
    weft_array_release(y);
}

static void load_and_run(weft_device *device, const char *path) {
    weft_graph *graph;
    FAILS(weft_graph_parse("nothing", NULL, 0, device, &graph), WEFT_MISMATCH,
          "'nothing': it is not a saved");
    OK(weft_graph_load(path, device, &graph));
    const weft_graph_param *sums = weft_graph_param_at(graph, 1);
    CHECK(weft_graph_is_loaded(graph) && !weft_graph_param_at(graph, 2) &&
          !weft_graph_find_param(graph, "y"));
    CHECK(strcmp(sums->name, "sums") == 0 &&
          weft_array_describe(sums->array)->type == weft_type_named("vec2"));

    weft_array *x = make_array(device, "float32", COUNT, (float[]){1, 2, 3, 4, 5});
    OK(weft_graph_set_param(graph, "x", x));
    FAILS(weft_graph_set_param(graph, "sums", x), WEFT_MISMATCH, "expected 40 bytes");
    OK(weft_graph_launch(graph, NULL));
    OK(weft_graph_get_param(graph, "x", x));

    // A parameter's array may outlive its graph.
    weft_array *kept = weft_array_retain(weft_graph_find_param(graph, "sums"));
    weft_graph_release(graph);
    float results[COUNT][2], filled[COUNT];
    OK(weft_array_read(kept, results, sizeof results));
    OK(weft_array_read(x, filled, sizeof filled));
    CHECK(results[COUNT - 1][0] == 15 && results[COUNT - 1][1] == 55 && filled[COUNT - 1] == -1);
    weft_array_release(kept);
    weft_array_release(x);
}

static void load_and_run_without_compiler(weft_device *device, const char *path) {
    const char *words[] = {"env",
                           "PATH=/nonexistent",
                           "WEFT_CC=/nonexistent",
                           "WEFT_NVRTC=/nonexistent",
                           program,
                           weft_device_describe(device)->alias,
                           path,
                           NULL};
    pid_t child;
    int status;
    CHECK(posix_spawnp(&child, words[0], NULL, NULL, (char **)words, environ) == 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void another_process_runs_it(weft_device *device) {
    char path[] = "saved-graph-XXXXXX";
    CHECK(close(mkstemp(path)) == 0);
    save(device, path);
    load_and_run(device, path);
    if (!getenv("WEFT_TESTS_EMULATOR")) load_and_run_without_compiler(device, path); // it cannot start itself
    CHECK(unlink(path) == 0);
}

int main(int count, char **words) {
    program = words[0];
    if (count == 1) {
        on_each_device(another_process_runs_it);
        return 0;
    }
    weft_device *device;
    OK(weft_device_get(words[1], &device));
    load_and_run(device, words[2]);
    CHECK(!weft_get_statistics().kernels_compiled && !weft_get_statistics().cache_hits);
    return 0;
}
