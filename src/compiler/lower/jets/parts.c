// Takes jets apart, and puts them together.
#include "compiler/lower/jets/jets.h"

ir_node **jet_leaves(const value *jet, int field, int component) {
    int first = component * jet_leaves_per_component(jet->type, field);
    for (int before = 0; before < field; before++) first += type_leaf_count(jet->type->fields[before].type);
    return jet->parts + first;
}

const value *without_derivatives(const lowering *l, const value *v) {
    return value_is_jet(v) ? value_rebuild(l, value_new(l, v->type->jet_value), &(ir_node **){v->parts}) : v;
}

value *constant_jet(const lowering *l, const weft_type *type, const value *v) {
    value *jet = value_new(l, type);
    ir_node *zero = ir_real(l->b, v->type->scalar, 0);
    for (int i = 0; i < jet->count; i++) jet->parts[i] = i < v->count ? v->parts[i] : zero;
    return jet;
}

const value *value_as_jet(const lowering *l, const value *v, const weft_type *type) {
    const value *adopted = value_adopt(l, v, type->jet_value->scalar);
    return adopted->kind == VALUE_DATA && adopted->type == type->jet_value ? constant_jet(l, type, adopted)
                                                                           : v;
}
