// A program as text, and as a hash.
#include "compiler/ir/ir.h"

#include <inttypes.h>

const char *const ir_flag_names[] = {"detached", "vouched",  "early",    "late",     "in_rule",
                                     "shared",   "optional", "variable", "stateful", NULL};

static void print_list(text *out, ir_node *const *nodes, int count, bool with_types) {
    for (int i = 0; i < count; i++) {
        text_printf(out, "%s%%%d", i ? ", " : "", nodes[i]->id);
        if (with_types) text_printf(out, ": %s", scalar_name(nodes[i]->type));
    }
}

static void print_details(text *out, const ir_node *n) {
    if (ir_is_const(n) && scalar_is_float(n->type)) {
        text_printf(out, " %.17g", scalar_to_real(n->type, n->imm));
    } else if (ir_class_of(n) == CLASS_SOURCE || n->op == IR_LOCAL || n->op == IR_STACK) {
        text_printf(out, " %" PRId64, (int64_t)n->imm);
    } else if (ir_is_access(n)) {
        text_printf(out, " [memory %d, scale %u, offset %" PRId64 "]", n->memory, n->scale, (int64_t)n->imm);
    } else if (n->op == IR_INDEX && n->imm) {
        text_put(out, " [wraps]");
    } else if (n->callee) {
        text_printf(out, " @%d", n->callee->id);
    }
    for (int bit = 0; ir_flag_names[bit]; bit++) {
        if (n->flags & 1u << bit) text_printf(out, " [%s]", ir_flag_names[bit]);
    }
}

static void print_block(text *out, const ir_block *block) {
    int indent = 2 * (block->depth + 1);
    if (block->params.count) {
        text_put(out, " (");
        print_list(out, block->params.items, block->params.count, true);
        text_put(out, ")");
    }
    text_put(out, " {\n");
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        text_printf(out, "%*s", indent, "");
        if (ir_has_value(n)) print_list(out, item, 1, true);
        print_list(out, n->results.items, n->results.count, true);
        text_printf(out, "%s%s%s", ir_has_value(n) || n->results.count ? " = " : "", ir_ops[n->op].name,
                    n->arg_count ? " " : "");
        print_list(out, n->args, n->arg_count, false);
        print_details(out, n);
        if (n->blocks[0]) print_block(out, n->blocks[0]);
        if (n->blocks[1]) {
            text_put(out, " else");
            print_block(out, n->blocks[1]);
        }
        text_put(out, "\n");
    }
    if (block->yields.count) {
        text_printf(out, "%*syield ", indent, "");
        print_list(out, block->yields.items, block->yields.count, false);
        text_put(out, "\n");
    }
    text_printf(out, "%*s}", indent - 2, "");
}

void ir_print(text *out, const ir_program *program) {
    FOR_EACH(function, program->functions) {
        text_printf(out, "%s @%d", *function == program->main ? "kernel" : "function", (*function)->id);
        print_block(out, (*function)->body);
        text_put(out, "\n");
    }
}

static void digest_list(digest *d, ir_node *const *nodes, int count) {
    digest_word(d, (uint64_t)count);
    for (int i = 0; i < count; i++) digest_word(d, (uint64_t)nodes[i]->id << 8 | nodes[i]->type);
}

static void digest_block(digest *d, const ir_block *block, bool with_places) {
    digest_list(d, block->params.items, block->params.count);
    digest_list(d, block->nodes.items, block->nodes.count);
    digest_list(d, block->yields.items, block->yields.count);
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        digest_word(d, n->op | (uint64_t)n->flags << 8 | (uint64_t)(n->callee ? n->callee->id : 0) << 32);
        digest_word(d, n->imm);
        if (with_places && n->where.source) {
            digest_text(d, n->where.source->name);
            digest_word(d, (uint64_t)span_line(n->where));
        }
        if (n->text) digest_text(d, n->text);
        digest_list(d, n->args, n->arg_count);
        digest_list(d, n->results.items, n->results.count);
        for (int i = 0; i < 2 && n->blocks[i]; i++) digest_block(d, n->blocks[i], with_places);
    }
}

void ir_digest(digest *d, const ir_program *program, bool with_places) {
    digest_word(d, (uint64_t)program->tid_rank);
    digest_word(d, program->signature->size_bytes);
    digest_word(d, (uint64_t)program->signature->slots.count);
    FOR_EACH(slot, program->signature->slots)
        digest_word(d, slot->type->element->size_bytes << 8 | (size_t)slot->type->ndim);
    FOR_EACH(function, program->functions) {
        digest_word(d, (uint64_t)(*function)->call_count << 4 | (uint64_t)(*function)->stays_call << 3 |
                           (uint64_t)(*function)->is_rare << 2 |
                           (uint64_t)(*function)->summary.is_impure << 1 | (*function)->must_inline);
        digest_block(d, (*function)->body, with_places);
    }
}
