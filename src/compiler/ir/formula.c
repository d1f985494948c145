// Reads the formulas of ops.def, all at once on first use, and applies them.
#include "compiler/ir/formula.h"

#include <ctype.h>
#include <pthread.h>

// ---- Reading

// Each term takes at least one character of the table.
enum {
    MOST_TERMS = 0
#define OP(name, text, operands, class, cost, ...) +sizeof(#__VA_ARGS__)
#include "compiler/ir/ops.def"
#undef OP
};

static formula all_terms[MOST_TERMS];
static int term_count;
static const formula *values[IR_OP_COUNT], *derivatives[IR_OP_COUNT][3];

// A longer symbol comes before one that it starts with.
static const struct infix {
    const char *symbol;
    ir_op op;
    int precedence;
} infixes[] = {{"||", IR_OR, 1}, {"&&", IR_AND, 2}, {"==", IR_EQ, 3}, {"!=", IR_NE, 3}, {"<=", IR_LE, 3},
               {"<", IR_LT, 3},  {"+", IR_ADD, 4},  {"-", IR_SUB, 4}, {"*", IR_MUL, 5}, {"/", IR_DIV, 5}};

static const formula *keep(formula term) {
    all_terms[term_count] = term;
    return &all_terms[term_count++];
}

static bool accept(const char **at, const char *symbol) {
    *at += strspn(*at, " ");
    if (strncmp(*at, symbol, strlen(symbol)) != 0) return false;
    *at += strlen(symbol);
    return true;
}

// strtod would follow the program's locale.
static double read_number(const char **at) {
    uint64_t mantissa = 0;
    long double divisor = 1;
    for (; isdigit(**at); ++*at) mantissa = 10 * mantissa + (uint64_t)(**at - '0');
    if (**at == '.') ++*at;
    for (; isdigit(**at); ++*at) {
        mantissa = 10 * mantissa + (uint64_t)(**at - '0');
        divisor *= 10;
    }
    return (double)((long double)mantissa / divisor);
}

static const formula *read_letter(char letter) {
    if (letter == 's') return keep((formula){FORMULA_SEED});
    if (letter == 'r') return keep((formula){FORMULA_RESULT});
    return keep((formula){FORMULA_OPERAND, .position = letter - 'a'});
}

static const formula *read_expression(const char **at, int least_precedence);

static const formula *read_call(const char **at, ir_op op) {
    formula call = {FORMULA_OPERATION, .op = op};
    for (int i = 0; i < ir_ops[op].operand_count; i++) {
        accept(at, i ? "," : "(");
        call.terms[i] = read_expression(at, 0);
    }
    accept(at, ")");
    return keep(call);
}

static const formula *read_term(const char **at) {
    if (accept(at, "-")) return keep((formula){FORMULA_OPERATION, .op = IR_NEG, .terms = {read_term(at)}});
    if (accept(at, "(")) {
        const formula *inner = read_expression(at, 0);
        accept(at, ")");
        return inner;
    }
    if (isdigit(**at)) return keep((formula){FORMULA_NUMBER, .number = read_number(at)});
    const char *name = *at;
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    *at += length;
    return length == 1 ? read_letter(*name) : read_call(at, ir_op_named(name, length));
}

static const struct infix *accept_infix(const char **at, int least_precedence) {
    for (const struct infix *infix = infixes; infix < infixes + COUNT_OF(infixes); infix++) {
        if (infix->precedence >= least_precedence && accept(at, infix->symbol)) return infix;
    }
    return NULL;
}

static const formula *read_expression(const char **at, int least_precedence) {
    const formula *left = read_term(at);
    for (const struct infix *infix; (infix = accept_infix(at, least_precedence));) {
        const formula *right = read_expression(at, infix->precedence + 1);
        left = keep((formula){FORMULA_OPERATION, .op = infix->op, .terms = {left, right}});
    }
    return left;
}

static const formula *read_formula(const char *written) {
    return written ? read_expression(&written, 0) : NULL;
}

static void read_table(void) {
    for (ir_op op = 0; op < IR_OP_COUNT; op++) {
        values[op] = read_formula(ir_ops[op].value);
        for (int i = 0; i < 3; i++) derivatives[op][i] = read_formula(ir_ops[op].derivatives[i]);
    }
}

static pthread_once_t table_is_read = PTHREAD_ONCE_INIT;

const formula *formula_of_value(ir_op op) {
    if (!ir_ops[op].value) return NULL;
    pthread_once(&table_is_read, read_table);
    return values[op];
}

const formula *formula_of_derivative(ir_op op, int position) {
    pthread_once(&table_is_read, read_table);
    return position < 3 ? derivatives[op][position] : NULL;
}

// ---- Using

static int term_count_of(const formula *f) {
    return f->kind == FORMULA_OPERATION ? ir_ops[f->op].operand_count : 0;
}

static bool has_letter(const formula *f, formula_kind kind, int position) {
    for (int i = 0; i < term_count_of(f); i++) {
        if (has_letter(f->terms[i], kind, position)) return true;
    }
    return f->kind == kind && f->position == position;
}

bool formula_uses_operand(const formula *f, int position) { return has_letter(f, FORMULA_OPERAND, position); }
bool formula_uses_result(const formula *f) { return has_letter(f, FORMULA_RESULT, 0); }

ir_node *formula_build(ir_builder *b, const formula *f, const formula_inputs *inputs) {
    switch (f->kind) {
    case FORMULA_NUMBER: return ir_real(b, inputs->type, f->number);
    case FORMULA_OPERAND: return inputs->operands[f->position];
    case FORMULA_SEED: return inputs->seed;
    case FORMULA_RESULT: return inputs->result;
    default: break;
    }
    ir_node *terms[4] = {0};
    for (int i = 0; i < term_count_of(f); i++) terms[i] = formula_build(b, f->terms[i], inputs);
    return ir_apply(b, f->op, terms);
}

uint64_t formula_evaluate(const formula *f, weft_scalar type, const uint64_t *operands) {
    if (f->kind == FORMULA_NUMBER) return scalar_from_real(type, f->number);
    if (f->kind == FORMULA_OPERAND) return operands[f->position];
    uint64_t terms[3] = {0};
    for (int i = 0; i < term_count_of(f); i++) terms[i] = formula_evaluate(f->terms[i], type, operands);
    return ir_evaluate(f->op, ir_ops[f->op].class == CLASS_COMPARE ? WEFT_BOOL : type, type, terms);
}
