// Spells out each `each` as the loops that one lane runs.
//
// With 32 lanes:
//
//     each [64] (%k) {     =>    loop 0 [unrolled] (%round) {
//       store %1[%k], x            %2 = add (mul %round, 32), lane
//     }                            store %1, %2, x [scale 4]
//                                  %3 = add %round, 1
//                                  yield %3, (lt %3, 2)
//                                }
//
// A block of one lane on the CPU loops over the rows, and leaves each row an `each` for the emitter's
// vectors.
#include "compiler/ir/dependence.h"
#include "compiler/passes/tiles/passes.h"

typedef struct expansion {
    const code_target *target;
    kernel_facts *facts;
    ir_node *round; // of the `each` at hand
    int32_t most_unrolled_rounds;
} expansion;

static ir_node *int32(ir_builder *b, int64_t value) { return ir_int(b, WEFT_INT32, value); }

static ir_node *multiply_add(ir_builder *b, ir_node *x, int64_t factor, ir_node *y) {
    return ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, x, int32(b, factor)), y);
}

// Divides a number that is not negative, which a compiler can do by a shift.
static ir_node *divide(ir_builder *b, ir_op op, ir_node *x, int32_t divisor) {
    return ir_cast(b, WEFT_INT32,
                   ir_binary(b, op, ir_cast(b, WEFT_UINT32, x), ir_int(b, WEFT_UINT32, divisor)));
}

// ---- Accesses

static ir_node *past_padding(ir_builder *b, const ir_node *tile, ir_node *number) {
    const tile_place *place = &tile->details->place;
    return place->padding
               ? multiply_add(b, divide(b, IR_DIV, number, place->row_length), place->padding, number)
               : number;
}

// The same for an access, without a division where its row follows from the coordinates of its `each`.
static ir_node *padded_number(cloner *c, const ir_node *access, ir_node *number) {
    tile_index at = tile_index_of(access);
    const tile_place *place = &at.tile->details->place;
    if (!place->padding || !at.number) return past_padding(c->b, at.tile, number);
    const index_form *form = form_of_value(c->pass->source->arena, at.number);
    int64_t first = form->constant + at.constant, last_column = first % place->row_length;
    ir_node *row = int32(c->b, first / place->row_length);
    bool stays_in_row = first >= 0;
    for (const index_term *term = form->terms; stays_in_row && term < form->terms + form->count; term++) {
        const ir_node *factor = term->factors[0];
        stays_in_row =
            term->count == 1 && factor->op == IR_PARAM && factor->block->is_each && term->scale > 0;
        if (stays_in_row && term->scale % place->row_length)
            last_column += term->scale * (factor->block->owner->details->shape.extents[factor->position] - 1);
        else if (stays_in_row)
            row = multiply_add(c->b, clone_of(c, factor), term->scale / place->row_length, row);
    }
    return stays_in_row && last_column < place->row_length ? multiply_add(c->b, row, place->padding, number)
                                                           : past_padding(c->b, at.tile, number);
}

// Which of its lane's variables an element is.
static ir_node *private_number(cloner *c, const ir_node *access) {
    const expansion *job = c->pass->user;
    int block_dim = c->b->program->block_dim;
    const index_form *rest;
    is_own_element(c->pass->source, access, &rest);
    ir_node *number = ir_binary(c->b, IR_ADD, job->round, int32(c->b, rest->constant / block_dim));
    for (const index_term *term = rest->terms; term < rest->terms + rest->count; term++) {
        ir_node *product = int32(c->b, term->scale / block_dim);
        for (int i = 0; i < term->count; i++)
            product =
                ir_binary(c->b, IR_MUL, product, ir_cast(c->b, WEFT_INT32, clone_of(c, term->factors[i])));
        number = ir_binary(c->b, IR_ADD, number, product);
    }
    return number;
}

static void expand_access(cloner *c, const ir_node *n) {
    ir_builder *b = c->b;
    tile_index at = tile_index_of(n);
    ir_node model = *n, **args = clone_operands(c, n);
    ir_node *number =
        ir_binary(b, IR_ADD, at.number ? clone_of(c, at.number) : int32(b, 0), int32(b, at.constant));
    args[0] = clone_of(c, at.tile);
    args[1] = at.tile->details->place.is_private ? private_number(c, n) : padded_number(c, n, number);
    model.offset_bytes = at.offset_bytes;
    model.scale = (uint32_t)tile_element(at.tile)->size_bytes;
    for (const ir_node *step = ir_address(n); step != at.tile && ir_step_base(step) != at.tile;
         step = ir_step_base(step)) {
        ir_node *component = ir_cast(b, WEFT_INT32, clone_of(c, ir_step_index(step)));
        if (step->wraps) component = ir_wrap(b, component, clone_of(c, ir_step_extent(step)));
        args[1] = multiply_add(b, component, ir_step_stride(step)->integer,
                               ir_binary(b, IR_MUL, args[1], int32(b, model.scale)));
        model.scale = 1;
    }
    c->map[n->id] = ir_make(b, &model, args);
}

static void expand_product(cloner *c, const ir_node *n) {
    tile_details details = *n->details;
    ir_node **operands = clone_operands(c, n);
    for (int m = 0; m < PRODUCT_MATRICES; m++) {
        const ir_node *tile = operands[tile_operand(m)];
        operands[start_operand(m)] = past_padding(c->b, tile, operands[start_operand(m)]);
        for (int d = 0; d < 2; d++) {
            if (details.strides[m][d] == tile->details->place.row_length)
                details.strides[m][d] += tile->details->place.padding;
        }
    }
    ir_product(c->b, &details, operands, n->flags & FLAG_ADDS);
}

// ---- Memory of the expansion's own

static ir_node *scratch_tile(cloner *c, weft_scalar type, int32_t count) {
    kernel_facts *facts = ((expansion *)c->pass->user)->facts;
    tile_details details = {{1, {count}}, weft_type_scalar(type), 1, {.offset_bytes = facts->tile_bytes}};
    facts->tile_bytes += (uint32_t)round_up((size_t)count * scalar_bytes(type), 32);
    return ir_make(c->b, &(ir_node){.op = IR_TILE, .type = WEFT_UINT64, .details = &details}, NULL);
}

// Stores `value`, or loads if that is NULL.
static ir_node *access_scratch(ir_builder *b, ir_node *tile, ir_node *number, ir_node *value) {
    weft_scalar type = tile_element(tile)->scalar;
    ir_node model = {.op = value ? IR_STORE : IR_LOAD,
                     .type = type,
                     .memory = UNKNOWN_MEMORY,
                     .scale = (uint32_t)scalar_bytes(type)};
    return ir_make(b, &model, (ir_node *[]){tile, number, value});
}

// On the CPU the lanes take turns in their order.
static void expand_across(cloner *c, const ir_node *n) {
    ir_builder *b = c->b;
    ir_node *total = scratch_tile(c, n->type, 1), *zero = int32(b, 0), *x = clone_of(c, n->args[0]);
    ir_node *is_first = ir_binary(b, IR_EQ, ir_lane(b), zero);
    ir_node *folded = ir_binary(b, (ir_op)n->fold, access_scratch(b, total, zero, NULL), x);
    access_scratch(b, total, zero, ir_select(b, is_first, x, folded));
    ir_barrier(b);
    c->map[n->id] = access_scratch(b, total, zero, NULL);
    ir_barrier(b);
}

// ---- Loops

static ir_variable *begin_folds(cloner *c, const ir_node *each) {
    ir_variable *folds = NEW_ARRAY(c->b->arena, ir_variable, each->results.count);
    for (int i = 0; i < each->results.count; i++) {
        folds[i].type = each->results.items[i]->type;
        ir_set(c->b, &folds[i], ir_fold_identity(c->b, (ir_op)each->fold, folds[i].type));
    }
    return folds;
}

static ir_node *yield_of(const cloner *c, const ir_node *each, int position) {
    const ir_node *yield = each->body->yields.items[position];
    return c->live[each->results.items[position]->id] ? clone_of(c, yield) : ir_int(c->b, yield->type, 0);
}

static void run_element(cloner *c, const ir_node *each, ir_variable *folds) {
    clone_block(c, each->body);
    for (int i = 0; i < each->results.count; i++)
        ir_set(c->b, &folds[i],
               ir_binary(c->b, (ir_op)each->fold, ir_get(c->b, &folds[i]), yield_of(c, each, i)));
}

static void end_folds(cloner *c, const ir_node *each, ir_variable *folds) {
    for (int i = 0; i < each->results.count; i++)
        c->map[each->results.items[i]->id] = ir_get(c->b, &folds[i]);
}

static int64_t cost_of(const ir_block *block) {
    enum { LOOP_COST = 256 };
    int64_t cost = 0;
    FOR_EACH(n, block->nodes) {
        cost += (*n)->op == IR_LOOP ? LOOP_COST : ir_ops[(*n)->op].cost;
        for (int i = 0; i < ir_block_count((*n)); i++) cost += cost_of((*n)->blocks[i]);
    }
    return cost;
}

// The coordinates of element `round * block_dim + lane`. The two parts stay apart while the extents allow, so
// that the rounds of an unrolled loop differ by constants.
static void map_coordinates(cloner *c, const ir_node *each, ir_node *round, ir_node *lane) {
    ir_builder *b = c->b;
    int32_t lane_count = b->program->block_dim; // what is left is `round * lane_count + lane`
    for (int d = each->details->shape.ndim - 1; d >= 0; d--) {
        int32_t extent = each->details->shape.extents[d];
        ir_node *coordinate;
        if (d && lane_count % extent == 0) {
            coordinate = divide(b, IR_REM, lane, extent);
            lane = divide(b, IR_DIV, lane, extent);
            lane_count /= extent;
        } else {
            bool divides = extent % lane_count == 0;
            ir_node *number = multiply_add(b, round, lane_count, lane);
            if (!d)
                coordinate = number;
            else if (divides)
                coordinate = multiply_add(b, divide(b, IR_REM, round, extent / lane_count), lane_count, lane);
            else
                coordinate = divide(b, IR_REM, number, extent);
            round =
                divides ? divide(b, IR_DIV, round, extent / lane_count) : divide(b, IR_DIV, number, extent);
            lane = int32(b, 0);
            lane_count = 1;
        }
        c->map[each->body->params.items[d]->id] = extent > 1 ? coordinate : int32(b, 0);
    }
}

static int32_t rounds_of(const ir_program *program, const ir_node *each) {
    return (shape_size(&each->details->shape) - 1) / program->block_dim + 1;
}

// Unrolling keeps private tiles in registers, and many loads in flight.
static bool unrolls(const ir_program *program, const ir_node *each, int32_t most_rounds) {
    enum { MOST_COST = 2048 };
    int32_t rounds = rounds_of(program, each);
    return rounds <= most_rounds && rounds * cost_of(each->body) <= MOST_COST;
}

// Unrolling also lengthens the build, so in a long kernel only short loops are unrolled.
static int32_t choose_unrolled_rounds(arena *a, const ir_program *program) {
    enum { MOST_ROUNDS = 64, FEWEST_ROUNDS = 4, MOST_ADDED_COST = 16384 };
    ir_list nodes = ir_flatten(a, program->main);
    int32_t most_rounds = MOST_ROUNDS;
    for (; most_rounds > FEWEST_ROUNDS; most_rounds /= 2) {
        int64_t added = 0;
        FOR_EACH(n, nodes) {
            if ((*n)->op == IR_EACH && unrolls(program, *n, most_rounds))
                added += (rounds_of(program, *n) - 1) * cost_of((*n)->body);
        }
        if (added <= MOST_ADDED_COST) break;
    }
    return most_rounds;
}

static void expand_for_lanes(cloner *c, const ir_node *each) {
    ir_builder *b = c->b;
    expansion *job = c->pass->user;
    const ir_shape *shape = &each->details->shape;
    int32_t size = shape_size(shape), block_dim = b->program->block_dim, rounds = rounds_of(b->program, each);
    ir_variable *folds = begin_folds(c, each);
    job->round = rounds > 1 ? ir_open_count(b) : int32(b, 0);
    ir_node *lane = block_dim > 1 ? ir_lane(b) : int32(b, 0);
    ir_node *number = multiply_add(b, job->round, block_dim, lane);
    ir_node *exists = size % block_dim ? ir_binary(b, IR_LT, number, int32(b, size)) : ir_bool(b, true);
    ir_open(b, false);
    map_coordinates(c, each, job->round, lane);
    run_element(c, each, folds);
    ir_close_when(b, exists);
    if (rounds > 1)
        ir_close_count(b, rounds, unrolls(b->program, each, job->most_unrolled_rounds) ? FLAG_UNROLLED : 0);
    end_folds(c, each, folds);
}

// Opens a loop for each dimension before `end` that has more than one element.
static void open_rows(cloner *c, const ir_node *each, int end) {
    FOR_EACH(param, each->body->params) {
        bool loops = (int)(*param)->position < end && each->details->shape.extents[(*param)->position] > 1;
        c->map[(*param)->id] = loops ? ir_open_count(c->b) : int32(c->b, 0);
    }
}

static void close_rows(cloner *c, const ir_node *each, int end) {
    for (int d = end - 1; d >= 0; d--) {
        if (each->details->shape.extents[d] > 1) ir_close_count(c->b, each->details->shape.extents[d], 0);
    }
}

void clone_each_as_loops(cloner *c, const ir_node *each) {
    ir_variable *folds = begin_folds(c, each);
    open_rows(c, each, each->details->shape.ndim);
    run_element(c, each, folds);
    close_rows(c, each, each->details->shape.ndim);
    end_folds(c, each, folds);
}

// `length` elements along `dimension`, from `first` on. Each folds into the partial results of its position.
static void run_row(cloner *c, const ir_node *each, int dimension, ir_node *first, int32_t length,
                    ir_node *const *partials) {
    ir_builder *b = c->b;
    ir_shape row = {1, {length}};
    ir_node *position = ir_open_each(b, &row)->params.items[0];
    c->map[each->body->params.items[dimension]->id] = ir_binary(b, IR_ADD, position, first);
    clone_block(c, each->body);
    for (int i = 0; i < each->results.count; i++) {
        ir_node *old = access_scratch(b, partials[i], position, NULL);
        access_scratch(b, partials[i], position, ir_binary(b, (ir_op)each->fold, old, yield_of(c, each, i)));
    }
    ir_close_each(b, &row, IR_ADD, 0);
}

// The number of partial results is fixed, so a sum has the same bits with vectors of any width, or none.
static void expand_folding_rows(cloner *c, const ir_node *each, int dimension) {
    enum { MOST_PARTIALS = 16 };
    ir_builder *b = c->b;
    int32_t length = each->details->shape.extents[dimension], width = (int32_t)min_i64(length, MOST_PARTIALS);
    ir_variable *folds = begin_folds(c, each);
    ir_node **partials = NEW_ARRAY(b->arena, ir_node *, each->results.count);
    ir_shape row = {1, {width}};
    ir_node *position = ir_open_each(b, &row)->params.items[0];
    for (int i = 0; i < each->results.count; i++) {
        partials[i] = scratch_tile(c, folds[i].type, width);
        access_scratch(b, partials[i], position, ir_get(b, &folds[i]));
    }
    ir_close_each(b, &row, IR_ADD, 0);

    open_rows(c, each, dimension);
    run_row(c, each, dimension, ir_binary(b, IR_MUL, ir_open_count(b), int32(b, width)), width, partials);
    ir_close_count(b, length / width, 0);
    if (length % width)
        run_row(c, each, dimension, int32(b, length - length % width), length % width, partials);
    close_rows(c, each, dimension);

    position = ir_open_count(b);
    for (int i = 0; i < each->results.count; i++)
        ir_set(b, &folds[i],
               ir_binary(b, (ir_op)each->fold, ir_get(b, &folds[i]),
                         access_scratch(b, partials[i], position, NULL)));
    ir_close_count(b, width, 0);
    end_folds(c, each, folds);
}

static void expand_for_vectors(cloner *c, const ir_node *each) {
    enum { SHORTEST_ROW = 4 };
    const ir_shape *shape = &each->details->shape;
    int dimension = shape->ndim - 1;
    while (dimension >= 0 && shape->extents[dimension] == 1) dimension--;
    if (dimension < 0 || shape->extents[dimension] < SHORTEST_ROW) {
        clone_each_as_loops(c, each);
    } else if (each->results.count) {
        expand_folding_rows(c, each, dimension);
    } else {
        open_rows(c, each, dimension);
        run_row(c, each, dimension, int32(c->b, 0), shape->extents[dimension], NULL);
        close_rows(c, each, dimension);
    }
}

static bool expand_node(cloner *c, const ir_node *n) {
    bool is_cpu = !((const expansion *)c->pass->user)->target->is_gpu;
    if (n->op == IR_EACH)
        (is_cpu && c->b->program->block_dim == 1 ? expand_for_vectors : expand_for_lanes)(c, n);
    else if (n->op == IR_ACROSS && is_cpu)
        expand_across(c, n);
    else if (n->op == IR_PRODUCT)
        expand_product(c, n);
    else if (ir_is_in_tile(n) && !ir_is_exposure(n))
        expand_access(c, n);
    else
        return n->op == IR_TILE_RESET;
    return true;
}

ir_program *pass_expand_tiles(arena *a, const ir_program *program, const code_target *target,
                              kernel_facts *facts) {
    expansion job = {target, facts, .most_unrolled_rounds = choose_unrolled_rounds(a, program)};
    return ir_pass_run(&(ir_pass){.rewrite = expand_node, .user = &job}, a, program);
}
