// Builds the derivatives that ops.def spells out.
#include "compiler/passes/passes.h"

typedef struct rule_reader {
    ir_builder *b;
    const char *at;
    weft_scalar type;
    ir_node *seed, *result;
    ir_node *const *operands;
} rule_reader;

// strtod would follow the program's locale.
static double read_number(const char *digits, size_t length) {
    uint64_t mantissa = 0;
    long double divisor = 1;
    bool in_fraction = false;
    for (const char *c = digits; c < digits + length; c++) {
        if (in_fraction) divisor *= 10;
        if (*c == '.')
            in_fraction = true;
        else
            mantissa = 10 * mantissa + (uint64_t)(*c - '0');
    }
    return (double)((long double)mantissa / divisor);
}

static ir_node *read_term(rule_reader *r) {
    const char *word = r->at;
    size_t length = strcspn(word, " ");
    r->at += length + (word[length] == ' ');
    if (*word <= '9') return ir_real(r->b, r->type, read_number(word, length));
    if (length == 1) return *word == 's' ? r->seed : *word == 'r' ? r->result : r->operands[*word - 'a'];
    ir_op op = ir_op_named(word, length);
    ir_node *args[3] = {0};
    for (int i = 0; i < ir_ops[op].operand_count; i++) args[i] = read_term(r);
    return ir_apply(r->b, op, args);
}

ir_node *derivative(ir_builder *b, const ir_node *n, int position, ir_node *seed, ir_node *const *operands,
                    ir_node *result) {
    const char *rule = position < 3 ? ir_ops[n->op].derivatives[position] : NULL;
    return rule ? read_term(&(rule_reader){b, rule, n->type, seed, result, operands}) : NULL;
}
