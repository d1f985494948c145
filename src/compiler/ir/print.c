// A program as text, and as a hash.
#include "compiler/ir/tiles.h"

#include <inttypes.h>

const char *const ir_flag_names[] = {"detached", "trusted",    "early",    "late",      "in_rule",  "shared",
                                     "optional", "variable",   "stateful", "own_lanes", "unrolled", "adds",
                                     "exports",  "calls_back", "changing", "walks_run", NULL};

static void print_list(text *out, ir_node *const *nodes, int count, bool with_types) {
    for (int i = 0; i < count; i++) {
        text_printf(out, "%s%%%d", i ? ", " : "", nodes[i]->id);
        if (with_types) text_printf(out, ": %s", scalar_name(nodes[i]->type));
    }
}

static void print_tile_details(text *out, const ir_node *n) {
    const tile_details *details = n->details;
    for (int d = 0; d < details->shape.ndim; d++)
        text_printf(out, "%s%d", d ? " x " : " [", details->shape.extents[d]);
    if (n->op == IR_TILE) text_printf(out, " of %s", details->element->name);
    if (details->page_count > 1) text_printf(out, ", %d pages", details->page_count);
    if (n->op == IR_PRODUCT) {
        for (int m = 0; m < PRODUCT_MATRICES; m++)
            text_printf(out, ", strides %d %d", details->strides[m][0], details->strides[m][1]);
    }
    if (n->op == IR_PRODUCT)
        text_printf(out, ", times %.17g%s", details->factor, details->allows_tf32 ? ", tf32" : "");
    text_put(out, "]");
}

static void print_details(text *out, const ir_node *n) {
    if (n->details) print_tile_details(out, n);
    if (n->op == IR_ACROSS || (n->op == IR_EACH && n->results.count))
        text_printf(out, " [%s]", ir_ops[n->fold].name);
    if (ir_is_const(n) && scalar_is_float(n->type)) {
        text_printf(out, " %.17g", ir_real_value(n));
    } else if (ir_class_of(n) == CLASS_SOURCE || n->op == IR_LOCAL || n->op == IR_STACK) {
        text_printf(out, " %" PRId64, (int64_t)n->immediate);
    } else if (ir_is_access(n)) {
        text_printf(out, " [memory %d, scale %u, offset %" PRId64 "]", n->memory, n->scale,
                    (int64_t)n->offset_bytes);
    } else if (n->op == IR_INDEX && n->wraps) {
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

static void digest_tile_details(digest *d, const tile_details *details) {
    digest_bytes(d, &details->shape, sizeof details->shape);
    digest_bytes(d, details->strides, sizeof details->strides);
    digest_word(d, scalar_from_real(WEFT_FLOAT64, details->factor));
    digest_word(d, details->allows_tf32);
    if (!details->element) return;
    digest_word(d, details->element->size_bytes);
    for (int i = 0; i < type_leaf_count(details->element); i++) {
        type_leaf leaf = type_leaves(details->element)[i];
        digest_word(d, (uint64_t)leaf.offset_bytes << 8 | leaf.stored);
    }
}

static void digest_block(digest *d, const ir_block *block, bool with_places) {
    digest_list(d, block->params.items, block->params.count);
    digest_list(d, block->nodes.items, block->nodes.count);
    digest_list(d, block->yields.items, block->yields.count);
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        digest_word(d, n->op | (uint64_t)n->flags << 8 | (uint64_t)(n->callee ? n->callee->id : 0) << 32);
        digest_word(d, n->immediate);
        if (with_places && n->where.source) {
            digest_text(d, n->where.source->name);
            digest_word(d, (uint64_t)span_line(n->where));
        }
        if (n->text) digest_text(d, n->text);
        if (n->details) digest_tile_details(d, n->details);
        digest_list(d, n->args, n->arg_count);
        digest_list(d, n->results.items, n->results.count);
        for (int i = 0; i < ir_block_count(n); i++) digest_block(d, n->blocks[i], with_places);
    }
}

void ir_digest(digest *d, const ir_program *program, bool with_places) {
    digest_word(d, (uint64_t)program->block_dim << 8 | (uint64_t)program->tid_rank);
    digest_word(d, (uint64_t)program->snippet_bytes << 32 | program->signature->size_bytes);
    digest_word(d, (uint64_t)program->signature->slots.count << 1 | (program->tile_rule.source != NULL));
    FOR_EACH(slot, program->signature->slots)
        digest_word(d, slot->type->element->size_bytes << 8 | (size_t)slot->type->ndim);
    FOR_EACH(function, program->functions) {
        digest_word(d, (uint64_t)(*function)->call_count << 4 | (uint64_t)(*function)->stays_call << 3 |
                           (uint64_t)(*function)->is_rare << 2 |
                           (uint64_t)(*function)->summary.is_impure << 1 | (*function)->must_inline);
        digest_block(d, (*function)->body, with_places);
    }
}
