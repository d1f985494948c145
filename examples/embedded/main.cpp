// Finds how to throw balls through the wind so that they land on a circle. The kernels of flight.py are built
// into the program, which so runs with no Python and no compiler. Its argument names a device.
#include "flight.h"

#include <cstdio>
#include <weft/weft.hpp>

using weft::check;

constexpr int BALL_COUNT = 64, STEP_COUNT = 40, ROUND_COUNT = 200;

static weft::array make_array(weft_device *device, const char *type, int64_t count) {
    weft_array_desc desc = {};
    desc.type = weft_type_named(type);
    desc.device = device;
    desc.shape[0] = count;
    desc.requires_grad = true;
    weft::array array;
    check(weft_array_create(&desc, array.out()));
    return array;
}

static void aim(const char *device_name) {
    weft::owner<flight_kernels, flight_close> kernels;
    check(flight_open_embedded(&kernels));
    weft_device *device;
    check(weft_device_get(device_name, &device));

    weft::array start = make_array(device, "vec3", BALL_COUNT), x = make_array(device, "vec3", BALL_COUNT),
                v = make_array(device, "vec3", BALL_COUNT), loss = make_array(device, "float", 1), moments[2];
    for (weft::array &moment : moments) check(weft_optimizer_state(start, nullptr, moment.out()));
    weft_trainable trained = {start, nullptr, {moments[0], moments[1]}};
    weft_adam adam = weft_adam_defaults();
    adam.lr = 0.2;

    const flight_Air air = {.wind = {2, 0, 0}, .drag = 0.1f};
    const weft_launch_desc balls = weft_over(device, BALL_COUNT);
    weft::tape tape;
    check(weft_tape_create(tape.out()));
    for (int round = 0; round <= ROUND_COUNT; round++) {
        check(weft_array_fill(loss, nullptr));
        check(weft_tape_begin(tape));
        check(flight_throw(&kernels, balls, start, x, v));
        for (int step = 0; step < STEP_COUNT; step++) check(flight_fly(&kernels, balls, air, 0.025f, x, v));
        check(flight_miss(&kernels, balls, x, 3, loss));
        check(weft_tape_end(tape));
        float value;
        check(weft_array_read(loss, &value, sizeof value));
        if (round % 50 == 0) std::printf("round %d: loss %.6f\n", round, value);

        check(weft_tape_backward(tape, loss));
        check(weft_adam_step(&adam, &trained, 1));
        check(weft_tape_reset(tape));
    }
}

int main(int count, char **words) {
    try {
        aim(count > 1 ? words[1] : nullptr);
    } catch (const weft::error &error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
