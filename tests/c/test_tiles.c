// Tiles through the C API, with kernels from a file and from a bundle.
#include "harness.h"

#include <unistd.h>

static weft_module *module;

static void blocks_sum_their_rows_and_give_gradients(weft_device *device) {
    weft_kernel *kernel;
    OK(weft_module_kernel(module, "squared_norms", &kernel));
    float values[10] = {1, 2, 3, 4, 5, 0, -1, 0, 2, 0}, norms[2], slopes[10];
    weft_array *flat = make_array(device, "float32", 10, values),
               *out = make_array(device, "float32", 2, NULL), *rows;
    OK(weft_array_reshape(flat, 2, (int64_t[]){2, 5}, &rows));
    weft_launch_desc *launch = LAUNCH_DESC(kernel, device, 2, ARRAY(rows), ARRAY(out));
    launch->is_tiled = true;
    launch->block_dim = 3;
    OK(weft_launch(launch));
    OK(weft_array_read(out, norms, sizeof norms));
    CHECK(norms[0] == 55 && norms[1] == 5);

    OK(weft_array_write(weft_array_grad(out), (float[]){1, 10}, sizeof norms));
    launch->adjoint = true;
    OK(weft_launch(launch));
    OK(weft_array_read(weft_array_grad(flat), slopes, sizeof slopes));
    for (int i = 0; i < 10; i++) CHECK(slopes[i] == values[i] * (i < 5 ? 2 : 20));

    launch->block_dim = -1;
    FAILS(weft_launch(launch), WEFT_INVALID_ARGUMENT, "block_dim of at most 1024");
    weft_array_release(rows);
    weft_array_release(flat);
    weft_array_release(out);
    weft_kernel_release(kernel);
}

static void the_last_block_may_lack_lanes(weft_device *device) {
    weft_kernel *kernel;
    OK(weft_module_kernel(module, "count_threads", &kernel));
    weft_array *out = make_array(device, "int32", 1, NULL);
    weft_launch_desc *launch = LAUNCH_DESC(kernel, device, 100, ARRAY(out));
    launch->block_dim = 32;
    OK(weft_launch(launch));
    int32_t total;
    OK(weft_array_read(out, &total, sizeof total));
    CHECK(total == 5050);
    weft_array_release(out);
    weft_kernel_release(kernel);
}

static void run_kernels(void) {
    for (int has_lanes = 0; has_lanes < 2; has_lanes++) {
        weft_set_cpu_blocks(has_lanes);
        CHECK(weft_lane_count(the_cpu(), 32) == (has_lanes ? 32 : 1));
        on_each_device(blocks_sum_their_rows_and_give_gradients);
        on_each_device(the_last_block_may_lack_lanes);
    }
    weft_module_release(module);
}

int main(void) {
    OK(weft_module_load(KERNEL_FOLDER "/rows.py", &module));
    run_kernels();

    char path[64];
    snprintf(path, sizeof path, "rows-%d.bundle", (int)getpid());
    OK(weft_bundle_write(&(weft_bundle_desc){KERNEL_FOLDER "/rows.py"}, path));
    OK(weft_bundle_load(path, &module));
    unlink(path);
    run_kernels();
    return 0;
}
