// Samples by a GPU's texture unit. prelude_texture.cuh has the functions.
#include "compiler/emit/emitter.h"

void emit_sample(emitter *e, const ir_node *n) {
    text list = {.arena = e->arena};
    for (int i = 0; i < n->arg_count; i++) text_printf(&list, ", %s", scalar_operand(e, n->args[i]));
    emit_line(e, "float4 channels%d = %s(%s);", n->id,
              e->variations[n->args[0]->id].differs ? "sample_apart" : "sample", text_after_comma(&list));
    FOR_EACH(result, n->results)
        emit_line(e, "f32 v%d = channels%d.%c;", (*result)->id, n->id, "xyzw"[(*result)->position]);
}
