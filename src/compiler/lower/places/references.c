// What needs an address: `wp.ref` parameters, `wp.address_of`, `wp.cast`, and large variables that are
// indexed.
//
// All of them use the stack. A later pass turns it back into values wherever it can.
#include "compiler/lower/places/references.h"

#include "compiler/lower/calls/calls.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"
#include "compiler/passes/passes.h"

static place place_on_stack(lowering *l, const value *initial) {
    ir_node model = {
        .op = IR_STACK, .type = WEFT_UINT64, .size_bytes = initial->type->size_bytes, .flags = FLAG_VARIABLE};
    place p = place_in_memory(initial->type, ir_make(l->b, &model, NULL), ir_no_gradient(l->b));
    place_write(l, &p, initial);
    return p;
}

place place_of_reference(const value *reference) {
    return place_in_memory(reference->type, reference->parts[0], reference->parts[1]);
}

ir_node *address_step(const lowering *l, ir_node *address, ir_node *index, int64_t extent,
                      size_t stride_bytes) {
    return ir_index(l->b, address, index, ir_int(l->b, WEFT_INT64, extent),
                    ir_int(l->b, WEFT_INT64, (int64_t)stride_bytes), false);
}

const value *reference_to_place(const lowering *l, const place *p) {
    if (p->is_in_tile)
        lower_fail(l, WEFT_COMPILE_ERROR, "an element of a tile has no address; copy it to a variable");
    if (p->fields) lower_fail(l, WEFT_COMPILE_ERROR, "a part of a jet has no address; copy it to a variable");
    const type_leaf *whole = type_leaves(p->root_type), *own = type_leaves(p->type);
    int count = type_leaf_count(p->type);
    uint32_t offset_bytes = count ? whole[place_leaf(p, 0)].offset_bytes - own[0].offset_bytes : 0;
    for (int i = 0; i < count; i++) {
        if (whole[place_leaf(p, i)].offset_bytes != offset_bytes + own[i].offset_bytes)
            lower_fail(l, WEFT_COMPILE_ERROR,
                       "expected components that lie side by side, to take the address of");
    }
    value *reference = NEW(l->arena, value);
    *reference = (value){
        .kind = VALUE_REFERENCE, .type = p->type, .count = 2, .parts = NEW_ARRAY(l->arena, ir_node *, 2)};
    reference->parts[0] =
        offset_bytes ? address_step(l, p->address, ir_int(l->b, WEFT_INT32, 1), 2, offset_bytes) : p->address;
    reference->parts[1] = p->grad_delta;
    return reference;
}

const value *reference_to_stack(lowering *l, const value *initial) {
    place p = place_on_stack(l, initial);
    return reference_to_place(l, &p);
}

// ---- wp.ref

bool is_assignable(const argument *given) {
    return given->place && given->place->type &&
           (!given->place->root || given->place->variable != NO_VARIABLE);
}

// A name that is only ever given one literal is a constant.
static void expect_no_constant(const lowering *l, const argument *given) {
    const char *name = given->written->kind == AST_NAME ? given->written->text : NULL;
    int number = name ? variable_number(l, name) : NO_VARIABLE;
    if (number == NO_VARIABLE || !l->notes[number].is_given_literal || l->notes[number].assignments > 1)
        return;
    lower_fail(l, WEFT_COMPILE_ERROR,
               "'%s' is a constant, and has no address; make it a variable with `%s = wp.%s(...)`", name,
               name, given->value->type->name);
}

void expect_assignable(const lowering *l, const argument *given, const char *parameter) {
    if (is_assignable(given)) {
        expect_no_constant(l, given);
        return;
    }
    lower_fail(l, WEFT_COMPILE_ERROR,
               "expected a variable, an array element or a part of one for the wp.ref parameter '%s'",
               parameter);
}

// Two arguments that are parts of one variable share its copy, so they alias as they should.
static const place *spilled(lowering *l, int variable, spill_list *spills) {
    FOR_EACH(known, *spills) {
        if (known->variable == variable) return &known->memory;
    }
    PUSH(l->arena, *spills, ((spill){variable, place_on_stack(l, l->variables[variable])}));
    return &spills->items[spills->count - 1].memory;
}

const value *pass_by_reference(lowering *l, const weft_function *f, int position, const argument *given,
                               spill_list *spills) {
    if (f->is_builtin && (!is_assignable(given) || given->written->kind != AST_NAME))
        return reference_to_stack(l, given->value);
    expect_assignable(l, given, f->parameters[position].name);
    if (given->value->tile)
        lower_fail(l, WEFT_TYPE_ERROR, "a tile is always passed by reference, so it needs no wp.ref");
    place p = *given->place;
    if (!p.root) return reference_to_place(l, &p);

    const place *whole = spilled(l, p.variable, spills);
    p.address = whole->address;
    p.grad_delta = whole->grad_delta;
    ir_node *shift = ir_int(l->b, WEFT_INT32, 0);
    int64_t extent = 0;
    FOR_EACH(c, p.choices) {
        shift = ir_select(l->b, c->when, ir_int(l->b, WEFT_INT32, c->shift), shift);
        extent = max_i64(extent, c->shift + 1);
    }
    if (extent) p.address = address_step(l, p.address, shift, extent, scalar_bytes(p.type->scalar));
    return reference_to_place(l, &p);
}

void restore_spills(lowering *l, const spill_list *spills) {
    FOR_EACH(known, *spills) variable_set(l, known->variable, place_read(l, &known->memory));
}

// ---- wp.address_of

static bool is_written_literal(const ast *node) {
    return (node->kind == AST_OPERATOR && same_text(node->text, "neg") ? node->left : node)->kind ==
           AST_LITERAL;
}

static bool has_computed_index(const ast *node) {
    if (node->kind != AST_SUBSCRIPT) return false;
    for (int i = 0; i < node->items.count; i++) {
        if (node->items.items[i]->kind != AST_SLICE && !is_written_literal(node->items.items[i])) return true;
    }
    return false;
}

static bool find_address_of(void *context, ast *node) {
    lowering *l = context;
    if (node->kind == AST_ASSIGN && node->left->kind == AST_NAME && is_written_literal(node->right)) {
        int target = variable_number(l, node->left->text);
        if (target != NO_VARIABLE) l->notes[target].is_given_literal = true;
    }
    bool takes_address = node->kind == AST_CALL && node->items.count && node->left->text &&
                         same_text(node->left->text, "address_of");
    if (!takes_address && !has_computed_index(node)) return true;
    const ast *root = takes_address ? node->items.items[0] : node;
    while (root->kind == AST_ATTRIBUTE || root->kind == AST_SUBSCRIPT || root->kind == AST_KEYWORD)
        root = root->left;
    int number = root->kind == AST_NAME ? variable_number(l, root->text) : NO_VARIABLE;
    if (number == NO_VARIABLE) return true;
    l->notes[number].needs_address |= takes_address;
    l->notes[number].is_indexed |= !takes_address;
    return true;
}

bool variable_belongs_on_stack(const lowering *l, int number, const value *v) {
    if (v->kind != VALUE_DATA || v->type->kind == WEFT_TYPE_ARRAY || v->tile) return false;
    bool is_large = v->count > MOST_SELECTED_SCALARS && v->type->size_bytes <= LARGEST_PROMOTED_BYTES;
    return l->notes[number].needs_address ||
           (l->notes[number].is_indexed && is_large && !v->type->array_count);
}

void find_addressed_variables(lowering *l) {
    if (!l->function->is_builtin) ast_walk_list(function_body(l->arena, l->function), find_address_of, l);
}

const value *lower_address_of(lowering *l, call *c) {
    const place *p = c->arguments.count == 1 ? c->arguments.items[0].place : NULL;
    if (!p || p->root) return NULL;
    expect_no_constant(l, c->arguments.items);
    l->b->function->must_inline = true; // the address may be used after the function has returned
    return value_scalar(l, reference_to_place(l, p)->parts[0]);
}

// ---- wp.cast

const value *lower_cast(lowering *l, call *c) {
    const value *args[2];
    if (!call_bind(c, "a,dtype", args) || !args[0] || !args[1] || args[0]->kind != VALUE_DATA ||
        args[0]->tile || !value_is(args[1], WEFT_VALUE_TYPE))
        return NULL;
    const weft_type *from = args[0]->type, *to = args[1]->known.type;
    if (from->size_bytes != to->size_bytes || from->array_count || to->array_count) return NULL;
    value *result = value_new(l, to);
    if (!type_is_numeric(from) || !type_is_numeric(to) || result->count != args[0]->count ||
        to->scalar == WEFT_BOOL || from->scalar == WEFT_BOOL) {
        place p = place_in_memory(to, place_on_stack(l, args[0]).address, ir_no_gradient(l->b));
        return place_read(l, &p);
    }
    for (int i = 0; i < result->count; i++)
        result->parts[i] = ir_bitcast(l->b, to->scalar, args[0]->parts[i]);
    return result;
}
