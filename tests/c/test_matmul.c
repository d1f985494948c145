// Dense products through the C API.
#include "harness.h"

enum { COUNT = 3, M = 7, N = 9, K = 5 };

static weft_array *make_batch(weft_device *device, int rows, int columns, double *values) {
    for (int i = 0; i < COUNT * rows * columns; i++) values[i] = i * rows % 11 - 5;
    weft_array *flat = make_array(device, "float64", (int64_t)COUNT * rows * columns, values), *batch;
    OK(weft_array_reshape(flat, 3, (int64_t[]){COUNT, rows, columns}, &batch));
    weft_array_release(flat);
    return batch;
}

static void a_batch_and_its_gradient(weft_device *device) {
    double a[COUNT * M * K], b[COUNT * N * K], d[COUNT * M * N], result[COUNT * M * N],
        gradient[COUNT * M * K];
    weft_array *turned = make_batch(device, N, K, b);
    weft_matmul_desc desc = {make_batch(device, M, K, a), .alpha = 2, .beta = -1};
    OK(weft_array_transpose(turned, (int[]){0, 2, 1}, &desc.b));
    desc.c = desc.d = make_batch(device, M, N, d);
    weft_tape *tape;
    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    OK(weft_matmul(&desc));
    OK(weft_tape_end(tape));
    OK(weft_array_read(desc.d, result, sizeof result));
    for (int i = 0; i < COUNT * M * N; i++) {
        double sum = 0;
        for (int k = 0; k < K; k++) sum += a[i / N * K + k] * b[(i / (M * N) * N + i % N) * K + k];
        CHECK(result[i] == 2 * sum - d[i]);
    }

    OK(weft_array_fill(weft_array_grad(desc.d), &(double){1}));
    OK(weft_tape_backward(tape, NULL));
    OK(weft_array_read(weft_array_grad(desc.a), gradient, sizeof gradient));
    for (int i = 0; i < COUNT * M * K; i++) {
        double sum = 0;
        for (int n = 0; n < N; n++) sum += b[(i / (M * K) * N + n) * K + i % K];
        CHECK(gradient[i] == 2 * sum);
    }

    FAILS(weft_matmul(NULL), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_matmul(&(weft_matmul_desc){desc.a, turned, .d = desc.d}), WEFT_MISMATCH, "shape");
    FAILS(weft_matmul_adjoint(&desc, &(weft_matmul_adjoints){desc.a, .d = desc.d}), WEFT_MISMATCH,
          "shares memory");
    weft_tape_release(tape);
    weft_array *arrays[] = {desc.a, desc.b, desc.d, turned};
    for (int i = 0; i < 4; i++) weft_array_release(arrays[i]);
}

int main(void) {
    on_each_device(a_batch_and_its_gradient);
    return 0;
}
