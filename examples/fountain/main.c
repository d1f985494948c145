// An inverse problem: how must each drop of a fountain be thrown, so that after a second in the wind the
// drops form a heart? Gradient descent through the simulation finds out.
//
// usage: fountain [PICTURE.png]
#include "../picture.h"

#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

enum { DROPS = 160, STEPS = 80, ITERATIONS = 60, PANEL = 480 };
enum { SET_UP, THROW, FLY, MISS, KERNEL_COUNT };

typedef struct drop {
    float position[2], velocity[2];
} drop;

typedef struct fountain {
    weft_module *module;
    weft_kernel *kernels[KERNEL_COUNT];
    weft_array *aim, *targets, *loss, *states[STEPS + 1];
    weft_tape *tape;
} fountain;

#define ARRAY weft_arg_array
#define FLOAT(x) weft_arg_value(weft_type_scalar(WEFT_FLOAT32), &(float){x})
#define LAUNCH(f, which, ...)                                                                                \
    weft_launch(&(weft_launch_desc){.kernel = (f)->kernels[which],                                           \
                                    .dim = {DROPS},                                                          \
                                    .args = (weft_arg[]){__VA_ARGS__},                                       \
                                    .arg_count = sizeof((weft_arg[]){__VA_ARGS__}) / sizeof(weft_arg)})

static weft_status new_array(const weft_type *type, int64_t count, bool requires_grad, weft_array **out) {
    return weft_array_create(
        &(weft_array_desc){.type = type, .shape = {count}, .requires_grad = requires_grad}, out);
}

static weft_status fountain_create(fountain *f) {
    static const char *const names[KERNEL_COUNT] = {"set_up", "throw", "fly", "miss"};
    weft_value drop_type;
    WEFT_TRY(weft_module_load(KERNEL_FILE, &f->module));
    WEFT_TRY(weft_module_value(f->module, "Drop", &drop_type));
    for (int k = 0; k < KERNEL_COUNT; k++) WEFT_TRY(weft_module_kernel(f->module, names[k], &f->kernels[k]));
    for (int step = 0; step <= STEPS; step++)
        WEFT_TRY(new_array(drop_type.type, DROPS, true, &f->states[step]));
    WEFT_TRY(new_array(weft_type_named("vec2"), DROPS, true, &f->aim));
    WEFT_TRY(new_array(weft_type_named("vec2"), DROPS, false, &f->targets));
    WEFT_TRY(new_array(weft_type_named("float32"), 1, true, &f->loss));
    WEFT_TRY(weft_tape_create(&f->tape));
    return LAUNCH(f, SET_UP, ARRAY(f->aim), ARRAY(f->targets));
}

static void fountain_destroy(fountain *f) {
    weft_tape_release(f->tape);
    for (int step = 0; step <= STEPS; step++) weft_array_release(f->states[step]);
    weft_array_release(f->aim);
    weft_array_release(f->targets);
    weft_array_release(f->loss);
    for (int k = 0; k < KERNEL_COUNT; k++) weft_kernel_release(f->kernels[k]);
    weft_module_release(f->module);
}

static weft_status simulate(fountain *f, float *out_loss) {
    WEFT_TRY(weft_array_fill(f->loss, NULL));
    WEFT_TRY(weft_tape_begin(f->tape));
    WEFT_TRY(LAUNCH(f, THROW, ARRAY(f->aim), ARRAY(f->states[0])));
    for (int step = 0; step < STEPS; step++)
        WEFT_TRY(LAUNCH(f, FLY, ARRAY(f->states[step]), ARRAY(f->states[step + 1]), FLOAT(1.0f / STEPS)));
    WEFT_TRY(LAUNCH(f, MISS, ARRAY(f->states[STEPS]), ARRAY(f->targets), ARRAY(f->loss)));
    WEFT_TRY(weft_tape_end(f->tape));
    return weft_array_read(f->loss, out_loss, sizeof *out_loss);
}

static void plot(picture *p, int panel, const float point[2], float radius, colour c, float opacity) {
    picture_dot(p, PANEL * ((float)panel + 0.5f + point[0] / 2.4f), PANEL * (0.95f - point[1] / 2.4f), radius,
                c, opacity);
}

static weft_status draw(const fountain *f, picture *p, int panel) {
    static drop before[DROPS], after[DROPS];
    float targets[DROPS][2];
    WEFT_TRY(weft_array_read(f->targets, targets, sizeof targets));
    for (int step = 0; step < STEPS; step++) {
        WEFT_TRY(weft_array_read(f->states[step], before, sizeof before));
        WEFT_TRY(weft_array_read(f->states[step + 1], after, sizeof after));
        for (int i = 0; i < DROPS; i++) {
            for (int part = 0; part < 8; part++) {
                const float *a = before[i].position, *b = after[i].position, t = (float)part / 8;
                plot(p, panel, (float[]){a[0] + t * (b[0] - a[0]), a[1] + t * (b[1] - a[1])}, 0.6f,
                     (colour){70, 150, 255}, 0.1f);
            }
        }
    }
    for (int i = 0; i < DROPS; i++) plot(p, panel, targets[i], 3.5f, (colour){235, 70, 100}, 1);
    for (int i = 0; i < DROPS; i++) plot(p, panel, after[i].position, 1.8f, (colour){255, 255, 255}, 1);
    return WEFT_OK;
}

static weft_status solve(fountain *f, picture *p, float *out_first, float *out_last) {
    weft_device *device;
    WEFT_TRY(weft_device_get(NULL, &device));
    printf("%d drops, %d steps, on %s (%s)\n", DROPS, STEPS, weft_device_describe(device)->alias,
           weft_device_describe(device)->name);
    WEFT_TRY(fountain_create(f));
    weft_sgd descent = {.lr = 1.2 * DROPS};
    for (int iteration = 0;; iteration++) {
        WEFT_TRY(simulate(f, out_last));
        if (iteration % 5 == 0) printf("iteration %2d   loss %.3e\n", iteration, (double)*out_last);
        if (iteration == 0) *out_first = *out_last;
        if (iteration == 0 || iteration == ITERATIONS) WEFT_TRY(draw(f, p, iteration != 0));
        if (iteration == ITERATIONS) return WEFT_OK;
        WEFT_TRY(weft_tape_backward(f->tape, f->loss));
        WEFT_TRY(weft_sgd_step(&descent, &(weft_trainable){.param = f->aim}, 1));
        WEFT_TRY(weft_tape_reset(f->tape));
    }
}

int main(int argc, char **argv) {
    static colour pixels[2 * PANEL * PANEL];
    const char *path = argc > 1 ? argv[1] : "fountain.png";
    picture p = {2 * PANEL, PANEL, pixels};
    fountain f = {0};
    float first = 0, last = 0;
    weft_status status = solve(&f, &p, &first, &last);
    fountain_destroy(&f);
    if (status != WEFT_OK) {
        fprintf(stderr, "%s\n", weft_last_error());
        return EXIT_FAILURE;
    }
    if (!picture_save(&p, path)) {
        perror(path);
        return EXIT_FAILURE;
    }
    printf("wrote %s: the first throw on the left, the learned one on the right\n", path);
    return last < first / 1000 ? EXIT_SUCCESS : EXIT_FAILURE;
}
