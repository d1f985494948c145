// `print` of a tile, which one lane does for its block.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/tiles/operations.h"

static void print_if(const lowering *l, ir_node *condition, const char *chars) {
    ir_open(l->b, false);
    ir_printf(l->b, chars, NULL, 0);
    ir_close_when(l->b, condition);
}

static void print_axis(lowering *l, const value *tile, int axis, ir_node **at) {
    ir_builder *b = l->b;
    if (axis == tile->type->ndim) {
        print_value(l, tile_get(l, tile, at), "");
        return;
    }
    ir_printf(b, "[", NULL, 0);
    at[axis] = ir_open_count(b);
    const char *separator =
        axis + 1 == tile->type->ndim
            ? " "
            : arena_format(l->arena, "%.*s%*s", tile->type->ndim - 1 - axis, "\n\n\n", axis + 1, "");
    print_if(l, ir_cast(b, WEFT_BOOL, at[axis]), separator);
    print_axis(l, tile, axis + 1, at);
    ir_close_count(b, tile->type->tile_shape[axis], 0);
    ir_printf(b, "]", NULL, 0);
}

const value *print_tile(lowering *l, const value *tile) {
    text ending = {.arena = l->arena};
    for (int d = 0; d < tile->type->ndim; d++)
        text_printf(&ending, d ? ",%d" : " = tile(shape=(%d", tile->type->tile_shape[d]);
    text_printf(&ending, "), storage=%s)\n", tile->tile->is_shared ? "shared" : "register");
    each e = each_begin(l, &(ir_shape){1, {1}}, 0);
    print_axis(l, tile, 0, (ir_node *[WEFT_MAX_DIMS]){0});
    ir_printf(l->b, ending.chars, NULL, 0);
    each_end(l, &e, IR_ADD);
    return value_none(l);
}
