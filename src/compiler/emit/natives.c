// Native code. It stands first, so that no name of the other preludes is in its way.
#include "compiler/emit/emitter.h"

#include <inttypes.h>

void emit_natives(emitter *e) {
    if (!e->program->uses[IR_NATIVE]) return;
    text_put(e->out, embedded_text("prelude_native.h"));
    emit_line(e, "#ifdef __cplusplus\n%s#endif", embedded_text("prelude_wp.hpp"));
    name_map defined = {0};
    ir_list nodes = ir_flatten_program(e->arena, e->program);
    FOR_EACH(node, nodes) {
        if ((*node)->op != IR_NATIVE || name_map_get(&defined, (*node)->text)) continue;
        name_map_set(e->arena, &defined, (*node)->text, *node);
        emit_line(e, "#define WEFT_OWN(name) weft_##name##_%" PRIx64, (*node)->text_hash);
        emit_line(e, "%s\n#undef WEFT_OWN", (*node)->text);
    }
}

static void emit_export(emitter *e, const ir_node *keeper) {
    const ir_function *f = keeper->args[0]->owner->callee;
    text parameters = {.arena = e->arena}, passed = {.arena = e->arena};
    if (f->summary.is_impure) text_put(&passed, ", ARGUMENTS_AT(context)");
    for (int i = 0; i < f->body->params.count; i++) {
        text_printf(&parameters, ", %s in%d", type_name(f->body->params.items[i]->type), i);
        text_printf(&passed, ", in%d", i);
    }
    for (int i = 0; i < f->body->yields.count; i++) {
        text_printf(&parameters, ", %s *out%d", type_name(f->body->yields.items[i]->type), i);
        text_printf(&passed, ", out%d", i);
    }
    emit_line(e, "WEFT_EXPORT void weft_builtin_%" PRIx64 "(const void *context%s) { function%d(%s); }",
              keeper->text_hash, parameters.chars, f->id, text_after_comma(&passed));
}

void emit_exports(emitter *e) {
    if (!e->program->uses[IR_NATIVE]) return;
    name_map defined = {0};
    ir_list nodes = ir_flatten_program(e->arena, e->program);
    FOR_EACH(node, nodes) {
        if ((*node)->op != IR_NATIVE || !((*node)->flags & FLAG_EXPORTS) ||
            name_map_get(&defined, (*node)->text))
            continue;
        name_map_set(e->arena, &defined, (*node)->text, *node);
        emit_export(e, *node);
    }
}
