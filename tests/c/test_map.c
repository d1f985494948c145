// Maps through the C API.
#include "harness.h"

static weft_mapper *builtin_mapper(const char *name) {
    weft_value callee;
    OK(weft_language_lookup(name, &callee));
    weft_mapper *mapper;
    OK(weft_mapper_create(&callee, &mapper));
    return mapper;
}

static void a_literal_takes_the_type_of_the_array(weft_device *device) {
    weft_mapper *mul = builtin_mapper("mul");
    weft_array *x = make_array(device, "float64", 2, (double[]){1, 2});
    weft_map_input inputs[] = {{ARRAY(x)}, {VALUE("float64", double, 0.1), true}};
    weft_map_desc desc = {.mapper = mul, .inputs = inputs, .input_count = 2};
    weft_map_results results;
    double values[2];
    OK(weft_map(&desc, &results));
    OK(weft_array_read(results.arrays[0], values, sizeof values));
    CHECK(results.count == 1 && values[0] == 0.1 && values[1] == 0.2);
    weft_array_release(results.arrays[0]);

    weft_function *function;
    weft_kernel *kernel;
    OK(weft_map_function(&desc, &function));
    weft_mapper_release(mul);
    OK(weft_kernel_create(function, NULL, &kernel));
    OK(LAUNCH(kernel, device, 2, ARRAY(x), VALUE("float64", double, 3), ARRAY(x)));
    OK(weft_array_read(x, values, sizeof values));
    CHECK(values[0] == 3 && values[1] == 6);
    weft_kernel_release(kernel);
    weft_function_release(function);
    weft_array_release(x);
}

static void a_tape_outlives_the_mapper(weft_device *device) {
    weft_mapper *mul = builtin_mapper("mul");
    weft_array *x = make_array(device, "float32", 3, (float[]){1, 2, 3}),
               *by = make_array(device, "float32", 1, (float[]){4});
    weft_map_input inputs[] = {{ARRAY(x)}, {ARRAY(by)}};
    weft_map_results results;
    weft_tape *tape;
    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    OK(weft_map(&(weft_map_desc){mul, inputs, 2, .outputs = &x, .output_count = 1}, &results));
    OK(weft_tape_end(tape));
    weft_mapper_release(mul);
    OK(weft_array_fill(weft_array_grad(x), &(float){1}));
    OK(weft_tape_backward(tape, NULL));
    float of_x[3], of_by;
    OK(weft_array_read(weft_array_grad(x), of_x, sizeof of_x));
    OK(weft_array_read(weft_array_grad(by), &of_by, sizeof of_by));
    CHECK(results.arrays[0] == x && of_x[0] == 4 && of_x[2] == 4 && of_by == 6);
    weft_tape_release(tape);
    weft_array_release(results.arrays[0]);
    weft_array_release(x);
    weft_array_release(by);
}

static void mistakes_leave_no_results(weft_device *device) {
    weft_mapper *add = builtin_mapper("add"), *none;
    weft_array *x = make_array(device, "uint8", 3, NULL);
    weft_map_input inputs[] = {{ARRAY(x)}, {VALUE("int64", int64_t, 256), true}};
    weft_map_desc desc = {.mapper = add, .inputs = inputs, .input_count = 2};
    weft_map_results results;
    FAILS(weft_map(&desc, &results), WEFT_INVALID_ARGUMENT, "256 does not fit uint8");
    CHECK(!results.count && !results.arrays[0]);
    inputs[1].is_literal = false;
    FAILS(weft_map(&desc, &results), WEFT_TYPE_ERROR, "(uint8, int64)");
    inputs[1] = (weft_map_input){ARRAY(x), true};
    FAILS(weft_map(&desc, &results), WEFT_INVALID_ARGUMENT, "literal input 1");
    inputs[1] = (weft_map_input){ARRAY(NULL)};
    FAILS(weft_map(&desc, &results), WEFT_TYPE_ERROR, "input 1");
    FAILS(weft_map(NULL, &results), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_mapper_create(&(weft_value){0}, &none), WEFT_TYPE_ERROR, "to map");
    weft_array_release(x);
    weft_mapper_release(add);
}

int main(void) {
    on_each_device(a_literal_takes_the_type_of_the_array);
    on_each_device(a_tape_outlives_the_mapper);
    on_each_device(mistakes_leave_no_results);
    return 0;
}
