// Writes an integer value as a polynomial. `(i + 1) * n + 2` becomes the terms `i n` and `n`, and the
// constant 2.
#include "compiler/ir/dependence.h"

// Far from overflow, whatever is added up.
static const int64_t LARGEST_SCALE = (int64_t)1 << 40;

// A form under construction.
typedef struct draft {
    int64_t constant;
    int count;
    index_term terms[MOST_TERMS];
    bool is_too_large;
} draft;

static bool same_factors(const index_term *x, const index_term *y) {
    return x->count == y->count && memcmp(x->factors, y->factors, (size_t)x->count * sizeof(ir_node *)) == 0;
}

int64_t form_scale_of(const index_form *form, const index_term *like) {
    for (int i = 0; i < form->count; i++) {
        if (same_factors(&form->terms[i], like)) return form->terms[i].scale;
    }
    return 0;
}

bool forms_differ_by_constant(const index_form *x, const index_form *y) {
    for (int i = 0; i < x->count; i++) {
        if (form_scale_of(y, &x->terms[i]) != x->terms[i].scale) return false;
    }
    return x->count == y->count;
}

static void add_scale(draft *d, int64_t *scale, int64_t amount) {
    *scale += amount;
    d->is_too_large |= llabs(*scale) > LARGEST_SCALE;
}

static void add_term(draft *d, const index_term *term) {
    if (!term->count) {
        add_scale(d, &d->constant, term->scale);
        return;
    }
    for (int i = 0; i < d->count; i++) {
        if (!same_factors(&d->terms[i], term)) continue;
        add_scale(d, &d->terms[i].scale, term->scale);
        if (!d->terms[i].scale) d->terms[i] = d->terms[--d->count];
        return;
    }
    d->is_too_large |= d->count == MOST_TERMS;
    if (!d->is_too_large) d->terms[d->count++] = *term;
}

static void add_product(draft *d, index_term x, const index_term *y) {
    if (!x.scale || !y->scale) return;
    d->is_too_large |= x.count + y->count > MOST_FACTORS || llabs(x.scale) > LARGEST_SCALE / llabs(y->scale);
    if (d->is_too_large) return;
    x.scale *= y->scale;
    for (int i = 0; i < y->count; i++) {
        int at = x.count++;
        for (; at && x.factors[at - 1]->id > y->factors[i]->id; at--) x.factors[at] = x.factors[at - 1];
        x.factors[at] = y->factors[i];
    }
    add_term(d, &x);
}

// The constant is the term after the last.
static index_term term_at(const index_form *form, int position) {
    return position < form->count ? form->terms[position] : (index_term){.scale = form->constant};
}

static const index_form *finish(arena *a, const draft *d) {
    if (d->is_too_large) return NULL;
    index_form *form = arena_alloc(a, sizeof *form + (size_t)d->count * sizeof(index_term));
    form->constant = d->constant;
    form->count = d->count;
    memcpy(form->terms, d->terms, (size_t)d->count * sizeof(index_term));
    return form;
}

const index_form *form_add_product(arena *a, const index_form *x, const index_form *y, const index_form *z) {
    draft d = {.constant = x->constant, .count = x->count};
    memcpy(d.terms, x->terms, (size_t)x->count * sizeof(index_term));
    for (int i = 0; i <= y->count; i++) {
        for (int k = 0; k <= z->count; k++) {
            index_term second = term_at(z, k);
            add_product(&d, term_at(y, i), &second);
        }
    }
    return finish(a, &d);
}

const index_form *form_opaque(arena *a, const ir_node *value) {
    return finish(a, &(draft){.count = 1, .terms = {{1, 1, {value}}}});
}

static bool keeps_value(const ir_node *cast) {
    weft_scalar from = cast->args[0]->type;
    return cast->args[0]->op == IR_TID || (from == WEFT_INT32 && cast->type == WEFT_INT64);
}

static const index_form *expand(arena *a, const ir_node *n, int depth);

// The form of a value, or NULL if it is not looked into. Integers of less than 32 bits wrap too easily.
static const index_form *look_into(arena *a, const ir_node *n, int depth) {
    static const index_form ZERO = {0}, ONE = {1}, MINUS_ONE = {-1};
    bool is_wide = scalar_is_int(n->type) && scalar_bytes(n->type) >= 4;
    if (ir_is_const(n)) {
        // Adding the largest unsigned number subtracts one.
        int64_t constant = n->type == WEFT_UINT32 ? (int32_t)n->bits : n->integer;
        bool is_too_large = constant > LARGEST_SCALE || constant < -LARGEST_SCALE;
        return finish(a, &(draft){.constant = constant, .is_too_large = is_too_large});
    }
    if (!is_wide) return NULL;
    switch (n->op) {
    case IR_CAST: return keeps_value(n) ? expand(a, n->args[0], depth) : NULL;
    case IR_NEG: return form_add_product(a, &ZERO, expand(a, n->args[0], depth), &MINUS_ONE);
    case IR_ADD:
    case IR_SUB:
    case IR_MUL: {
        const index_form *x = expand(a, n->args[0], depth), *y = expand(a, n->args[1], depth);
        return n->op == IR_MUL ? form_add_product(a, &ZERO, x, y)
                               : form_add_product(a, x, y, n->op == IR_ADD ? &ONE : &MINUS_ONE);
    }
    case IR_SHL: {
        enum { LONGEST_SHIFT = 30 };
        if (!ir_is_const(n->args[1]) || n->args[1]->bits > LONGEST_SHIFT) return NULL;
        index_form power = {.constant = (int64_t)1 << n->args[1]->bits};
        return form_add_product(a, &ZERO, expand(a, n->args[0], depth), &power);
    }
    default: return NULL;
    }
}

static const index_form *expand(arena *a, const ir_node *n, int depth) {
    enum { MOST_DEPTH = 64 };
    if (n->form) return n->form;
    if (depth > MOST_DEPTH) return form_opaque(a, n);
    const index_form *form = look_into(a, n, depth + 1);
    ((ir_node *)n)->form = form ? form : form_opaque(a, n);
    return n->form;
}

const index_form *form_of_value(arena *a, const ir_node *value) { return expand(a, value, 0); }
