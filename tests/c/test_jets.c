// Jets through the C API and in kernel files.
#include "harness.h"

static void the_types_of_jets(void) {
    const weft_type *vec3 = weft_type_named("vec3"), *jet = weft_type_jet(vec3, 4, 2);
    CHECK(jet == weft_type_jet(vec3, 4, 2) && jet != weft_type_jet(vec3, 4, 1));
    CHECK(jet->jet_value == vec3 && jet->jet_width == 4 && jet->jet_order == 2);
    CHECK(jet->field_count == 3 && jet->size_bytes == sizeof(float[3][1 + 4 + 16]));
    CHECK(jet->fields[2].type == weft_type_matrix(WEFT_FLOAT32, 12, 4));
    CHECK(jet != weft_type_struct(jet->name, jet->fields, jet->field_count));
    CHECK(!weft_type_jet(NULL, 1, 1));
    CHECK(!weft_type_jet(vec3, 0, 1) && strstr(weft_last_error(), "directions"));
    CHECK(!weft_type_jet(vec3, 1, 3) && strstr(weft_last_error(), "order"));
    CHECK(!weft_type_jet(jet, 1, 1) && strstr(weft_last_error(), "expected floats"));
}

static weft_status keep_jet(void *out, const weft_value *value) {
    memcpy(out, value->data, value->type->size_bytes);
    return WEFT_OK;
}

static void a_space_and_its_members(void) {
    const weft_type *slots[] = {weft_type_named("vec2d"), weft_type_named("float64")}, *space, *jet;
    OK(weft_jet_space(&(weft_jet_space_desc){slots, 2}, &space));
    OK(weft_jet_space_type(space, slots[0], &jet));
    CHECK(jet == weft_type_jet(slots[0], 3, 1));
    weft_value member;
    OK(weft_jet_space_member(space, "vec2", &member));
    CHECK(member.kind == WEFT_VALUE_TYPE && member.type == jet);
    OK(weft_jet_space_member(space, "hess_type_scalar", &member));
    CHECK(member.kind == WEFT_VALUE_UNDEFINED);

    double made[4];
    weft_binding arguments[] = {{.value = {WEFT_VALUE_FLOAT, .real = 0.1}}, {.value = {WEFT_VALUE_INT, 1}}};
    OK(weft_jet_space_member(space, "variable", &member));
    OK(weft_call(&member, arguments, 2, keep_jet, made));
    CHECK(made[0] == 0.1 && made[1] == 0 && made[2] == 1 && made[3] == 0);

    FAILS(weft_jet_space_member(jet, "seed", &member), WEFT_TYPE_ERROR, "expected a space");
    FAILS(weft_jet_space_type(space, weft_type_named("vec2"), &jet), WEFT_TYPE_ERROR, "float64");
    FAILS(weft_jet_space(&(weft_jet_space_desc){0}, &space), WEFT_INVALID_ARGUMENT, "slots");
    slots[1] = NULL;
    FAILS(weft_jet_space(&(weft_jet_space_desc){slots, 2}, &space), WEFT_INVALID_ARGUMENT, "slot");
    CHECK(!space);
}

static void a_kernel_file_takes_a_hessian(weft_device *device) {
    weft_kernel *kernel = make_kernel("J = wp.JetSpace2((float,) * 2)\n"
                                      "D = wp.JetSpace(wp.vec2, width=1)\n"
                                      "@wp.kernel\n"
                                      "def k(x: wp.array[float], out: wp.array[J.hess_type_scalar]):\n"
                                      "    a, b = J.seed(x[0], x[1])\n"
                                      "    out[0] = (a * a * b).hess\n"
                                      "    v = D.directional(wp.vec2(x[0], x[1]), wp.vec2(1.0, 0.0))\n"
                                      "    x[0] = wp.length_sq(v).grad[0]\n");
    weft_array *x = make_array(device, "float32", 2, (float[]){3, 5}),
               *out = make_array(device, "mat22", 1, NULL);
    OK(LAUNCH(kernel, device, 1, ARRAY(x), ARRAY(out)));
    float hessian[4], slopes[2];
    OK(weft_array_read(out, hessian, sizeof hessian));
    OK(weft_array_read(x, slopes, sizeof slopes));
    CHECK(hessian[0] == 10 && hessian[1] == 6 && hessian[2] == 6 && hessian[3] == 0 && slopes[0] == 6);
    weft_array_release(x);
    weft_array_release(out);
    weft_kernel_release(kernel);
}

int main(void) {
    the_types_of_jets();
    a_space_and_its_members();
    on_each_device(a_kernel_file_takes_a_hessian);
    return 0;
}
