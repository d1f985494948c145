// What library/texture.weft needs beyond the language.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/values.h"

// A sample on the CPU is hundreds of operations, and a kernel may have hundreds of samples.
const value *lower_may_stay_call(lowering *l, call *c) {
    l->may_stay_call = true;
    return c->arguments.count ? NULL : value_none(l);
}

const value *lower_on_gpu(lowering *l, call *c) {
    return c->arguments.count ? NULL : value_scalar(l, ir_source(l->b, IR_ON_GPU, WEFT_BOOL, 0));
}

const value *lower_texture_unit(lowering *l, call *c) {
    const value *args[3];
    if (!call_bind(c, "sampler,coordinates,lod", args) || c->arguments.count != 3 ||
        args[0]->type != weft_type_scalar(WEFT_UINT64) || args[1]->count > 3 ||
        args[1]->type != weft_type_vector(WEFT_FLOAT32, args[1]->count) ||
        args[2]->type != weft_type_scalar(WEFT_FLOAT32))
        return NULL;
    ir_list operands = {0};
    for (int i = 0; i < 3; i++) value_flatten(l, args[i], &operands);
    value *channels = value_new(l, weft_type_vector(WEFT_FLOAT32, 4));
    ir_node model = {.op = IR_SAMPLE, .arg_count = operands.count};
    for (int i = 0; i < channels->count; i++) PUSH(l->arena, model.results, args[2]->parts[0]);
    ir_node **results = ir_make_variadic(l->b, &model, operands.items);
    for (int i = 0; i < channels->count; i++) channels->parts[i] = results[i];
    return channels;
}
