// A simulation in a captured graph: waves pass through two slits.
//
// Fifty steps are captured once, and then each replay is one call. A graph repeats its arguments, so the time
// is in an array, where a kernel advances it.
#include "../options.h"
#include "../picture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

enum { GRAPH_STEPS = 50 }; // even, so that the two arrays end in the roles that they began in

typedef struct tank {
    weft_device *device;
    weft_module *module;
    weft_kernel *ripple, *tick;
    weft_array *clock, *heights[2];
    weft_graph *graph;
    float *result;
} tank;

static weft_status tank_create(tank *t, const options *o) {
    WEFT_TRY(weft_device_get(o->device, &t->device));
    WEFT_TRY(weft_module_load(KERNEL_FILE, &t->module));
    WEFT_TRY(weft_module_kernel(t->module, "ripple", &t->ripple));
    WEFT_TRY(weft_module_kernel(t->module, "tick", &t->tick));
    weft_array_desc clock = {.type = weft_type_named("int32"), .device = t->device, .shape = {1}};
    weft_array_desc field = {
        .type = weft_type_named("float32"), .device = t->device, .ndim = 2, .shape = {o->size, o->size}};
    WEFT_TRY(weft_array_create(&clock, &t->clock));
    for (int k = 0; k < 2; k++) WEFT_TRY(weft_array_create(&field, &t->heights[k]));
    return WEFT_OK;
}

static void tank_destroy(tank *t) {
    free(t->result);
    weft_graph_release(t->graph);
    for (int k = 0; k < 2; k++) weft_array_release(t->heights[k]);
    weft_array_release(t->clock);
    weft_kernel_release(t->ripple);
    weft_kernel_release(t->tick);
    weft_module_release(t->module);
}

static weft_status launch_steps(const tank *t, int size, int count) {
    for (int step = 0; step < count; step++) {
        weft_arg args[] = {weft_arg_array(t->clock), weft_arg_array(t->heights[step % 2]),
                           weft_arg_array(t->heights[1 - step % 2])};
        WEFT_TRY(weft_launch(&(weft_launch_desc){.kernel = t->ripple,
                                                 .device = t->device,
                                                 .ndim = 2,
                                                 .dim = {size - 2, size - 2},
                                                 .args = args,
                                                 .arg_count = 3}));
        WEFT_TRY(weft_launch(&(weft_launch_desc){
            .kernel = t->tick, .device = t->device, .dim = {1}, .args = args, .arg_count = 1}));
    }
    return WEFT_OK;
}

static weft_status run(tank *t, const options *o) {
    WEFT_TRY(tank_create(t, o));
    weft_capture_desc capture = {.device = t->device};
    WEFT_TRY(weft_capture_begin(&capture));
    weft_status captured = launch_steps(t, o->size, GRAPH_STEPS); // records them, and runs none
    WEFT_TRY(weft_capture_end(&capture, &t->graph));
    WEFT_TRY(captured);

    int rest = o->steps % GRAPH_STEPS;
    for (int done = GRAPH_STEPS; done <= o->steps; done += GRAPH_STEPS) {
        WEFT_TRY(weft_graph_launch(t->graph, NULL));
        WEFT_TRY(weft_device_synchronize(t->device)); // only so that progress counts finished work
        progress(done, o->steps);
    }
    WEFT_TRY(launch_steps(t, o->size, rest));

    size_t count = (size_t)o->size * (size_t)o->size;
    t->result = calloc(count, sizeof(float));
    if (!t->result) return weft_fail(WEFT_OUT_OF_MEMORY, "no memory for the result");
    WEFT_TRY(weft_array_read(t->heights[rest % 2], t->result, count * sizeof(float)));
    double squares = 0;
    for (size_t k = 0; k < count; k++) squares += (double)t->result[k] * t->result[k];
    printf("%d steps, root mean square height %.6f\n", o->steps, sqrt(squares / (double)count));
    if (!picture_save_field(t->result, o->size, 1, 0.45f, 0.7f, o->out))
        return weft_fail(WEFT_IO_ERROR, "cannot write %s", o->out);
    printf("wrote %s\n", o->out);
    return WEFT_OK;
}

int main(int argc, char **argv) {
    options o = {.size = 400, .out = "waves.png"};
    if (!options_read(&o, argc, argv, false)) return EXIT_FAILURE;
    if (!o.steps) o.steps = 2 * o.size; // the time to cross the tank
    tank t = {0};
    weft_status status = run(&t, &o);
    if (status != WEFT_OK) fprintf(stderr, "%s\n", weft_last_error());
    tank_destroy(&t);
    return status == WEFT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
