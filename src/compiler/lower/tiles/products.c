// `wp.tile_matmul`.
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/tiles/operations.h"

static void expect_matrix(const lowering *l, const value *tile) {
    const weft_type *element = element_of(tile);
    if (element->kind != WEFT_TYPE_SCALAR || !scalar_is_float(element->scalar))
        lower_fail(l, WEFT_TYPE_ERROR, "expected tiles of floats in a matrix product, but found %s",
                   tile->type->name);
    if (tile->type->ndim != 2)
        lower_fail(l, WEFT_VALUE_ERROR, "expected tiles of two dimensions in a matrix product, but found %s",
                   tile->type->name);
}

// The adjoint writes where the factors are read, so their elements have to be distinct.
static const value *as_factor(lowering *l, const value *tile) {
    bool repeats = false;
    for (int d = 0; d < 2; d++) repeats |= !tile->tile->strides[d] && tile->type->tile_shape[d] > 1;
    return repeats ? tile_copy(l, tile) : tile;
}

static void multiply(lowering *l, const value *const *matrices, double factor, bool adds, bool allows_tf32) {
    const int *extents = matrices[PRODUCT_RESULT]->type->tile_shape;
    tile_details details = {{3, {extents[0], extents[1], matrices[PRODUCT_LEFT]->type->tile_shape[1]}},
                            .factor = factor,
                            .allows_tf32 = allows_tf32};
    ir_node *operands[2 * PRODUCT_MATRICES];
    for (int m = 0; m < PRODUCT_MATRICES; m++) {
        operands[tile_operand(m)] = matrices[m]->tile->root;
        operands[start_operand(m)] = tile_first(l, matrices[m]);
        memcpy(details.strides[m], matrices[m]->tile->strides, sizeof details.strides[m]);
    }
    ir_product(l->b, &details, operands, adds);
    l->has_block_work = true;
    l->collective_count++;
}

static ir_node *coefficient(const lowering *l, const value *v, const char *name, weft_scalar type) {
    if (v && !value_has_kind(v, WEFT_TYPE_SCALAR))
        lower_fail(l, WEFT_TYPE_ERROR, "expected a number for %s, but found %s", name, value_describe(l, v));
    return v ? value_convert(l, v, type) : ir_real(l->b, type, 1);
}

static bool is_number(const ir_node *n, double number) {
    return ir_is_const(n) && ir_real_value(n) == number;
}

// out = alpha * product + beta * out. A beta of zero leaves `out` unread, so that it may hold anything.
static void combine(lowering *l, const value *out, const value *product, ir_node *alpha, ir_node *beta) {
    ir_builder *b = l->b;
    ir_shape shape = shape_of(out);
    each e = each_begin(l, &shape, 0);
    ir_node *sum = ir_binary(b, IR_MUL, alpha, tile_get(l, product, e.at)->parts[0]);
    ir_node *old = ir_cast(b, beta->type, tile_get(l, out, e.at)->parts[0]);
    if (!is_number(beta, 0))
        sum = ir_binary(b, IR_ADD, sum, ir_binary(b, IR_GUARD, beta, ir_binary(b, IR_MUL, beta, old)));
    tile_set(l, out, e.at, value_scalar(l, ir_cast(b, element_of(out)->scalar, sum)));
    each_end(l, &e, IR_ADD);
}

static bool allows_tf32(const lowering *l, const value *precision) {
    const char *name = word_argument(precision, "default");
    if (!same_text(name, "default") && !same_text(name, "tf32"))
        lower_fail(l, WEFT_VALUE_ERROR, "expected \"default\" or \"tf32\" for precision");
    return same_text(name, "tf32");
}

const value *lower_tile_matmul(lowering *l, call *c) {
    enum { A, B, OUT, ALPHA, BETA, PRECISION, COUNT };
    const value *args[COUNT] = {0}, *short_form[4];
    if (!call_bind(c, "a,b,out,alpha,beta,precision", args) || !args[OUT] || !args[OUT]->tile) {
        if (!call_bind(c, "a,b,alpha,precision", short_form)) return NULL;
        memcpy(args,
               (const value *[COUNT]){short_form[0],
                                      short_form[1], [ALPHA] = short_form[2], [PRECISION] = short_form[3]},
               sizeof args);
    }
    if (!args[A] || !args[A]->tile || !args[B] || !args[B]->tile) return NULL;
    for (int i = A; i <= OUT && args[i]; i++) expect_matrix(l, args[i]);
    const int *left = args[A]->type->tile_shape, *right = args[B]->type->tile_shape;
    ir_shape shape = {2, {left[0], right[1]}};
    const value *out = args[OUT] ? args[OUT] : tile_new(l, element_of(args[A]), &shape);
    if (left[1] != right[0] || out->type->tile_shape[0] != left[0] || out->type->tile_shape[1] != right[1])
        lower_fail(l, WEFT_VALUE_ERROR,
                   "expected the shapes (m, k), (k, n) and (m, n) in a matrix product, but found %s",
                   call_describe(l, c));
    expect_writable(l, out);

    bool uses_tf32 = allows_tf32(l, args[PRECISION]);
    weft_scalar sum_type = element_of(out)->scalar == WEFT_FLOAT64 ? WEFT_FLOAT64 : WEFT_FLOAT32;
    ir_node *alpha = coefficient(l, args[ALPHA], "alpha", sum_type);
    ir_node *beta = args[OUT] ? coefficient(l, args[BETA], "beta", sum_type) : ir_real(l->b, sum_type, 0);
    const value *matrices[] = {out, as_factor(l, args[A]), as_factor(l, args[B])};
    bool is_apart =
        !may_share_root(out, matrices[PRODUCT_LEFT]) && !may_share_root(out, matrices[PRODUCT_RIGHT]);
    if (is_apart && ir_is_const(alpha) && (is_number(beta, 0) || is_number(beta, 1))) {
        multiply(l, matrices, scalar_to_real(sum_type, alpha->bits), is_number(beta, 1), uses_tf32);
    } else {
        matrices[PRODUCT_RESULT] = tile_new(l, weft_type_scalar(sum_type), &shape);
        multiply(l, matrices, 1, false, uses_tf32);
        combine(l, out, matrices[PRODUCT_RESULT], alpha, beta);
    }
    return args[OUT] ? value_none(l) : out;
}
