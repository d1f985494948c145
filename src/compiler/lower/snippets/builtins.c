// Lets a snippet call a builtin that is written in the kernel language, such as a mesh query.
//
// The builtin becomes a function of the kernel, which the emitter exports. To keep that function through all
// passes, the kernel calls it in a branch that is never taken, which only the C compiler can see:
//
//     never, x = native "zeros"
//     token = if never { native "keeps" (call builtin(x)) }
//     native "the snippet" (..., token)
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/snippets/dialects.h"

// Makes native code whose results have the types of `like`, and are zero.
static ir_node **zeros_from(const lowering *l, const char *comment, const ir_list *operands,
                            const ir_list *like, unsigned flags) {
    text parameters = {.arena = l->arena}, body = {.arena = l->arena};
    for (int i = 0; i < operands->count; i++)
        text_printf(&parameters, ", %s unused%d", c_scalar(operands->items[i]->type), i);
    for (int i = 0; i < like->count; i++) {
        text_printf(&parameters, ", %s *result%d", c_scalar(like->items[i]->type), i);
        text_printf(&body, "*result%d = 0; ", i);
    }
    ir_node model = {.op = IR_NATIVE, .arg_count = operands->count, .results = *like, .flags = flags};
    model.text = arena_format(l->arena, "WEFT_INLINE void WEFT_OWN(native)(%s) { %s} // %s",
                              text_after_comma(&parameters), body.chars, comment);
    model.text_hash = hash_quick(model.text, strlen(model.text));
    return ir_make_variadic(l->b, &model, operands->items);
}

static ir_function *lower_builtin(const lowering *l, snippet_builtin *builtin, ir_list *out_parameters) {
    const weft_function *f = builtin->function;
    lowering inner = lowering_inside(l, l->function);
    inner.where = l->where;
    inner.b->where = l->b->where;
    call c = {f->name};
    for (int i = 0; i < f->parameter_count; i++) {
        const value *zero = value_zero(l, f->parameters[i].type);
        value_flatten(l, zero, out_parameters);
        PUSH(l->arena, c.arguments, ((argument){.value = value_parameter(&inner, zero, false)}));
    }
    const value *result = call_builtin(&inner, &c);
    if (result->kind != VALUE_DATA || result->type->array_count || result->tile)
        lower_fail(l, WEFT_UNIMPLEMENTED, "a snippet cannot call wp::%s, which gives %s", f->name,
                   value_describe(l, result));
    builtin->result = result->type;
    value_flatten(l, result, &inner.b->function->body->yields);
    inner.b->function->is_rare = true; // so that it is never inlined
    return ir_end_function(inner.b);
}

void keep_builtin(const lowering *l, snippet_builtin *builtin) {
    ir_list sources = {0}, results = {0}, one_int = {0};
    PUSH(l->arena, sources, ir_bool(l->b, false));
    ir_function *function = lower_builtin(l, builtin, &sources);
    ir_node **zeros = zeros_from(l, "zeros", &(ir_list){0}, &sources, 0);

    ir_block *never = ir_open(l->b, false);
    ir_node **called = ir_call(l->b, function, zeros + 1);
    for (int i = 0; i < function->body->yields.count; i++) PUSH(l->arena, results, called[i]);
    PUSH(l->arena, one_int, ir_int(l->b, WEFT_INT32, 0));
    ir_node *kept = zeros_from(l, builtin->function->name, &results, &one_int, FLAG_EXPORTS)[0];
    builtin->hash = kept->owner->text_hash;
    ir_yield(l->b, never, kept);
    builtin->token = ir_close_when(l->b, zeros[0])[0];
}
