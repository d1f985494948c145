// Tiles as values: making and copying them, and what variables, branches, loops and calls do with them.
//
// A variable always has a root that is known while compiling. Where two paths would give it different ones,
// each copies its tile into a common one.
#include "compiler/lower/control/loops.h"
#include "compiler/lower/tiles/operations.h"
#include "compiler/lower/variables/variables.h"

ir_shape shape_of(const value *tile) {
    ir_shape shape = {tile->type->ndim};
    for (int d = 0; d < shape.ndim; d++) shape.extents[d] = tile->type->tile_shape[d];
    return shape;
}

int use_block(lowering *l) {
    if (!l->unit->block)
        lower_fail(l, WEFT_COMPILE_ERROR, "expected tiles in a kernel, or in a function that one calls");
    l->unit->block->is_used = true;
    return l->unit->program->block_dim = l->unit->block->lane_count;
}

const weft_type *tile_type(const lowering *l, const weft_type *element, const ir_shape *shape) {
    return checked_type(l, weft_type_tile(element, shape->ndim, shape->extents));
}

const value *tile_with(const lowering *l, const weft_type *type, ir_node *first, tile_window window) {
    value *tile = value_new(l, type);
    tile->parts[0] = first;
    tile->tile = arena_copy(l->arena, &window, sizeof window);
    return tile;
}

const value *tile_new(lowering *l, const weft_type *element, const ir_shape *shape) {
    const weft_type *type = tile_type(l, element, shape);
    if (type->is_generic)
        lower_fail(l, WEFT_TYPE_ERROR, "expected a concrete type, but found %s", type->name);
    use_block(l);
    ir_block *current = l->b->block;
    for (const ir_block *block = current; block; block = block->parent) {
        if (block->is_each) l->b->block = block->parent;
    }
    tile_window window = {ir_tile(l->b, &(tile_details){*shape, element, 1}), .is_whole = true};
    l->b->block = current;
    l->has_block_work = true;
    for (int d = shape->ndim - 1, stride = 1; d >= 0; stride *= shape->extents[d--])
        window.strides[d] = stride;
    return tile_with(l, type, ir_int(l->b, WEFT_INT32, 0), window);
}

// ---- Elements

ir_node *tile_first(const lowering *l, const value *tile) {
    return tile->tile->is_whole ? ir_int(l->b, WEFT_INT32, 0) : tile->parts[0];
}

place tile_element_at(const lowering *l, const value *tile, ir_node *const *coordinates) {
    ir_builder *b = l->b;
    ir_node *number = tile_first(l, tile);
    for (int d = 0; d < tile->type->ndim; d++)
        number =
            ir_binary(b, IR_ADD, number,
                      ir_binary(b, IR_MUL, coordinates[d], ir_int(b, WEFT_INT32, tile->tile->strides[d])));
    place p =
        place_in_memory(element_of(tile), ir_tile_address(b, tile->tile->root, element_of(tile), number),
                        ir_no_gradient(l->b));
    p.is_in_tile = true;
    return p;
}

const value *tile_get(const lowering *l, const value *tile, ir_node *const *coordinates) {
    place p = tile_element_at(l, tile, coordinates);
    return place_read(l, &p);
}

void tile_set(lowering *l, const value *tile, ir_node *const *coordinates, const value *element) {
    place p = tile_element_at(l, tile, coordinates);
    place_write(l, &p, element);
}

each each_begin(lowering *l, const ir_shape *shape, unsigned flags) {
    use_block(l);
    each e = {*shape, flags, .is_collective = true};
    const ir_block *body = ir_open_each(l->b, shape);
    for (int d = 0; d < shape->ndim; d++)
        e.at[d] = shape->extents[d] > 1 ? body->params.items[d] : ir_int(l->b, WEFT_INT32, 0);
    l->has_block_work = true;
    return e;
}

each each_lane_begin(lowering *l) { return each_begin(l, &(ir_shape){1, {use_block(l)}}, FLAG_OWN_LANES); }

ir_node **each_end(lowering *l, const each *e, ir_op fold) {
    l->collective_count += e->is_collective;
    return ir_close_each(l->b, &e->shape, fold, e->flags);
}

bool is_in_each(const lowering *l) {
    const ir_block *block = l->b->block;
    while (block && !block->is_each) block = block->parent;
    return block;
}

bool begin_lane_write(lowering *l, const place *p) {
    if (!p->is_in_tile || is_in_each(l)) return false;
    each_lane_begin(l);
    return true;
}

// Lanes may write under conditions of their own.
void end_lane_write(lowering *l) { each_end(l, &(each){{1, {use_block(l)}}, FLAG_OWN_LANES}, IR_ADD); }

void lower_each_loop(lowering *l, const ast *node, const value *elements) {
    ir_shape shape = shape_argument(l, elements->items[0]);
    int mark = l->journal.count;
    loop_scope *loop = l->loop;
    each e = each_begin(l, &shape, 0);
    value *coordinates = value_tuple(l, shape.ndim);
    for (int d = 0; d < shape.ndim; d++) coordinates->items[d] = value_scalar(l, e.at[d]);
    l->loop = NULL;
    lower_assign(l, node->left, shape.ndim > 1 ? coordinates : coordinates->items[0]);
    lower_statements(l, &node->body);
    l->loop = loop;
    undo_changes(l, mark);
    each_end(l, &e, IR_ADD);
}

void lower_barrier(lowering *l) {
    use_block(l);
    ir_barrier(l->b);
    l->has_block_work = true;
    l->collective_count++;
}

void check_lanes_agree(lowering *l, ir_node *condition) {
    ir_builder *b = l->b;
    if (!l->unit->debug || l->function->is_builtin || use_block(l) == 1) return;
    ir_node *counts = l->is_kernel ? ir_unary(b, IR_NOT, flow_get(l, FLOW_RETURNED)) : ir_bool(b, true);
    each e = each_lane_begin(l);
    ir_yield(b, b->block, ir_binary(b, IR_AND, counts, condition));
    ir_yield(b, b->block, ir_binary(b, IR_AND, counts, ir_unary(b, IR_NOT, condition)));
    ir_node **sides = each_end(l, &e, IR_OR), *some_take = ir_across(b, IR_OR, sides[0]);
    ir_fail_if(b, ir_binary(b, IR_AND, some_take, ir_across(b, IR_OR, sides[1])), WEFT_MISMATCH,
               "only some lanes of a block reach a tile operation here", NULL, 0);
}

// ---- Copies

void expect_same_shape(const lowering *l, const value *x, const value *y) {
    if (x->type->ndim != y->type->ndim ||
        memcmp(x->type->tile_shape, y->type->tile_shape, sizeof x->type->tile_shape) != 0)
        lower_fail(l, WEFT_VALUE_ERROR, "expected tiles of one shape, but found %s and %s", x->type->name,
                   y->type->name);
}

void expect_writable(const lowering *l, const value *tile) {
    for (int d = 0; d < tile->type->ndim; d++) {
        if (!tile->tile->strides[d] && tile->type->tile_shape[d] > 1)
            lower_fail(l, WEFT_VALUE_ERROR,
                       "expected a tile to write, but found a broadcast; copy it first, as `b = a` does");
    }
}

static const value *converted(const lowering *l, const value *v, const weft_type *type) {
    if (v->type == type) return v;
    if (!value_is_numeric(v) || !type_is_numeric(type) || type_with_scalar(v->type, type->scalar) != type)
        lower_fail(l, WEFT_TYPE_ERROR, "expected elements that convert to %s, but found %s", type->name,
                   v->type->name);
    value *result = value_new(l, type);
    for (int i = 0; i < result->count; i++) result->parts[i] = ir_cast(l->b, type->scalar, v->parts[i]);
    return result;
}

void tile_copy_elements(lowering *l, const value *to, const value *from, unsigned flags) {
    ir_shape shape = shape_of(to);
    each e = each_begin(l, &shape, flags);
    tile_set(l, to, e.at, converted(l, tile_get(l, from, e.at), element_of(to)));
    each_end(l, &e, IR_ADD);
}

void tile_copy_into(lowering *l, const value *to, const value *from) {
    if (to->tile->is_whole && from->tile->is_whole && element_of(to) == element_of(from)) {
        ir_tile_copy(l->b, to->tile->root, from->tile->root);
        l->has_block_work = true;
    } else {
        tile_copy_elements(l, to, from, 0);
    }
}

static const value *tile_like(lowering *l, const value *model) {
    ir_shape shape = shape_of(model);
    const value *made = tile_new(l, element_of(model), &shape);
    tile_window window = *made->tile;
    window.is_of_lanes = model->tile->is_of_lanes;
    window.is_shared = model->tile->is_shared;
    return tile_with(l, made->type, made->parts[0], window);
}

const value *tile_copy(lowering *l, const value *tile) {
    const value *made = tile_like(l, tile);
    tile_copy_into(l, made, tile);
    return made;
}

static bool has_same_strides(const value *x, const value *y) {
    return x->type == y->type && memcmp(x->tile->strides, y->tile->strides, sizeof x->tile->strides) == 0;
}

// Two parameters may be one tile.
bool may_share_root(const value *x, const value *y) {
    const ir_node *first = x->tile->root, *second = y->tile->root;
    return first == second ||
           (first->op == IR_PARAM && second->op == IR_PARAM && element_of(x) == element_of(y));
}

const value *tile_apart_from(lowering *l, const value *source, const value *target) {
    bool is_in_step = has_same_strides(source, target) && tile_first(l, source) == tile_first(l, target);
    return may_share_root(source, target) && !is_in_step ? tile_copy(l, source) : source;
}

// ---- Variables, also those that hold tuples with tiles

bool holds_tiles(const value *v) {
    if (v->kind == VALUE_TUPLE) {
        for (int i = 0; i < v->count; i++) {
            if (holds_tiles(v->items[i])) return true;
        }
    }
    return v->tile;
}

typedef const value *tile_rewrite(lowering *l, const value *tile, void *context);

static const value *rewrite_tiles(lowering *l, const value *v, tile_rewrite *rewrite, void *context) {
    if (!holds_tiles(v)) return v;
    if (v->tile) return rewrite(l, v, context);
    value *tuple = value_tuple(l, v->count);
    for (int i = 0; i < v->count; i++) tuple->items[i] = rewrite_tiles(l, v->items[i], rewrite, context);
    return tuple;
}

static const value *named(const lowering *l, const value *tile) {
    tile_window window = *tile->tile;
    window.is_named = true;
    return tile_with(l, tile->type, tile->parts[0], window);
}

static const value *bound(lowering *l, const value *tile, void *unused) {
    (void)unused;
    return named(l, tile->tile->is_named ? tile_copy(l, tile) : tile);
}

const value *tiles_for_variable(lowering *l, const value *v) { return rewrite_tiles(l, v, bound, NULL); }

bool is_block_tile(lowering *l, int variable, const value *v) {
    return v && holds_tiles(v) && variable_is_local_to_blocks(l, variable);
}

static const value *owned(lowering *l, const value *tile, void *unused) {
    (void)unused;
    return tile->tile->is_view ? named(l, tile_copy(l, tile)) : tile;
}

const value *tiles_for_loop(lowering *l, const value *v) { return rewrite_tiles(l, v, owned, NULL); }

bool same_tile_form(const value *x, const value *y) {
    return has_same_strides(x, y) && x->tile->is_whole == y->tile->is_whole &&
           x->tile->is_of_lanes == y->tile->is_of_lanes;
}

static bool is_same_window(const value *x, const value *y) {
    return x->tile->root == y->tile->root && same_tile_form(x, y);
}

static bool are_tuples_alike(const value *x, const value *y) {
    return x->kind == VALUE_TUPLE && y->kind == VALUE_TUPLE && x->count == y->count;
}

const value *tiles_for_next_trip(lowering *l, const value *first, const value *next) {
    if (are_tuples_alike(first, next)) {
        value *tuple = value_tuple(l, first->count);
        for (int i = 0; i < first->count; i++)
            tuple->items[i] = tiles_for_next_trip(l, first->items[i], next->items[i]);
        return tuple;
    }
    if (!first->tile || first->type != next->type || is_same_window(first, next)) return next;
    if (first->tile->is_view) {
        lower_fail(l, WEFT_COMPILE_ERROR,
                   "expected a view that a loop keeps from one trip to the next to look into one tile; "
                   "assign a copy");
    }
    if (first->tile->root == next->tile->root) next = tile_copy(l, next);
    tile_copy_into(l, first, next);
    return first;
}

static void copy_at_end_of(lowering *l, ir_block *arm, const value *to, const value *from) {
    ir_block *current = l->b->block;
    bool was_open = arm->is_open, is_open = current->is_open;
    l->b->block = arm;
    current->is_open = current == arm->parent;
    arm->is_open = true;
    tile_copy_into(l, to, from);
    arm->is_open = was_open;
    current->is_open = is_open;
    l->b->block = current;
}

void merge_tiles(lowering *l, ir_block *const arms[2], const value *values[2]) {
    if (are_tuples_alike(values[0], values[1])) {
        value *tuples[2] = {value_tuple(l, values[0]->count), value_tuple(l, values[0]->count)};
        for (int i = 0; i < tuples[0]->count; i++) {
            const value *items[2] = {values[0]->items[i], values[1]->items[i]};
            merge_tiles(l, arms, items);
            for (int k = 0; k < 2; k++) tuples[k]->items[i] = items[k];
        }
        for (int k = 0; k < 2; k++) values[k] = tuples[k];
    }
    if (!values[0]->tile || values[0]->type != values[1]->type || is_same_window(values[0], values[1]))
        return;
    ir_block *current = l->b->block;
    l->b->block = arms[0]->parent;
    const value *common = named(l, tile_like(l, values[0]));
    l->b->block = current;
    for (int k = 0; k < 2; k++) {
        copy_at_end_of(l, arms[k], common, values[k]);
        values[k] = common;
    }
}

// ---- Calls. After a value's parts come the roots of its tiles.

static const value *add_root(lowering *l, const value *tile, void *list) {
    PUSH(l->arena, *(ir_list *)list, tile->tile->root);
    return tile;
}

void flatten_roots(lowering *l, const value *v, ir_list *out) { rewrite_tiles(l, v, add_root, out); }

static const value *with_root(const lowering *l, const value *tile, ir_node *root) {
    tile_window window = *tile->tile;
    window.root = root;
    window.is_view = window.is_named = true;
    return tile_with(l, tile->type, tile->parts[0], window);
}

static const value *as_parameter(lowering *l, const value *tile, void *unused) {
    (void)unused;
    l->b->function->summary.uses_block = l->b->function->summary.is_impure = true;
    return with_root(l, tile, ir_function_param(l->b, WEFT_UINT64));
}

const value *tiles_as_parameters(lowering *l, const value *v) {
    return rewrite_tiles(l, v, as_parameter, NULL);
}

static const value *as_result(lowering *l, const value *tile, void *results) {
    return tile_copy(l, with_root(l, tile, *(*(ir_node ***)results)++));
}

const value *tiles_from_results(lowering *l, const value *v, ir_node **roots) {
    return rewrite_tiles(l, v, as_result, &roots);
}
