#include "ir_text.h"

#include <ctype.h>

typedef struct reader {
    arena *arena;
    const char *at;
    ir_builder *b;
    name_map names; // of values and functions
} reader;

static const char *peek(reader *r) {
    r->at += strspn(r->at, " \n");
    return arena_text(r->arena, r->at, strcspn(r->at, " \n"));
}

static const char *take(reader *r) {
    const char *word = peek(r);
    if (!*word) arena_throw(r->arena, FAIL(WEFT_COMPILE_ERROR, "the IR ends too soon"));
    r->at += strlen(word);
    return word;
}

static bool accept(reader *r, const char *word) { return same_text(peek(r), word) && take(r); }

static void expect(reader *r, const char *word) {
    if (!accept(r, word)) arena_throw(r->arena, FAIL(WEFT_COMPILE_ERROR, "expected %s at: %s", word, r->at));
}

static weft_scalar take_type(reader *r) { return weft_type_named(take(r))->scalar; }

// ---- Values

static ir_node *read_value(reader *r);

static ir_node *read_element(reader *r, const char *name) {
    ir_builder *b = r->b;
    int slot = (int)strcspn("abmn", (char[]){*name, 0});
    ir_node *address = ir_memory(b, name[1] == '\'' ? gradient_memory(slot) : values_memory(slot));
    for (int d = 0; accept(r, d ? "," : "["); d++) {
        bool wraps = !accept(r, "!");
        uint64_t extent_offset = b->program->signature->slots.items[slot].offset_bytes + array_slot_bytes(d);
        address = ir_index(b, address, read_value(r), ir_arg(b, WEFT_INT64, extent_offset),
                           ir_stride(b, slot, d), wraps);
        if (accept(r, "]")) break;
    }
    return address;
}

static ir_node *read_access(reader *r, ir_op op) {
    weft_scalar type = op == IR_LOAD ? take_type(r) : WEFT_BOOL;
    ir_node *address = read_value(r), *x = op == IR_LOAD ? NULL : read_value(r);
    return ir_access(r->b, op, x ? x->type : type, address, ir_no_gradient(r->b), 0, x, NULL);
}

static ir_node *read_operation(reader *r, ir_op op) {
    ir_builder *b = r->b;
    if (ir_ops[op].class == CLASS_ACCESS || ir_ops[op].class == CLASS_ATOMIC) return read_access(r, op);
    ir_node model = {.op = op, .type = WEFT_UINT64}, *args[4] = {0};
    if (op == IR_CAST || op == IR_LOCAL) model.type = take_type(r);
    if (op == IR_TID || op == IR_STRIDE) model.type = op == IR_TID ? WEFT_INT32 : WEFT_INT64;
    if (!ir_ops[op].operand_count) model.immediate = strtoull(take(r), NULL, 10);
    for (int i = 0; i < ir_ops[op].operand_count; i++) args[i] = read_value(r);
    if (op == IR_LOCAL_GET || op == IR_LOCAL_SET) return ir_local_access(b, args[0], args[1], args[2]);
    bool has_own_type = op == IR_CAST || op == IR_INDEX || !ir_ops[op].operand_count;
    return has_own_type ? ir_make(b, &model, args) : ir_apply(b, op, args);
}

static ir_node *read_value(reader *r) {
    ir_builder *b = r->b;
    const char *word = take(r);
    if (isdigit(word[*word == '-'])) {
        if (strchr(word, '.')) return ir_real(b, WEFT_FLOAT32, strtod(word, NULL));
        return ir_int(b, strchr(word, 'L') ? WEFT_INT64 : WEFT_INT32, strtoll(word, NULL, 10));
    }
    if (same_text(word, "size")) return ir_arg(b, WEFT_INT32, b->program->signature->values_offset_bytes);
    if (strchr("abmn", *word) && (!word[1] || word[1] == '\'')) return read_element(r, word);
    ir_op op = ir_op_named(word, strlen(word));
    ir_node *value = op == IR_OP_COUNT ? name_map_get(&r->names, word) : read_operation(r, op);
    if (!value) arena_throw(r->arena, FAIL(WEFT_COMPILE_ERROR, "there is no value called %s", word));
    return value;
}

// ---- Statements

static void read_block(reader *r);

static ir_node **read_if(reader *r) {
    ir_node *condition = read_value(r);
    ir_block *arms[2];
    for (int i = 0; i < 2; i++) {
        arms[i] = ir_open(r->b, false);
        read_block(r);
        ir_close(r->b);
    }
    return ir_if(r->b, condition, arms[0], arms[1]);
}

static ir_node **read_loop(reader *r) {
    LIST(const char *) names = {0};
    ir_list firsts = {0};
    for (expect(r, "("); !accept(r, ")");) {
        PUSH(r->arena, names, take(r));
        PUSH(r->arena, firsts, read_value(r));
    }
    ir_block *body = ir_open(r->b, true);
    for (int i = 0; i < names.count; i++)
        name_map_set(r->arena, &r->names, names.items[i], ir_loop_param(r->b, body, firsts.items[i]));
    read_block(r);
    ir_close(r->b);
    return ir_loop(r->b, body, body->yields.items[--body->yields.count]);
}

static ir_node **read_call(reader *r) {
    ir_function *callee = name_map_get(&r->names, take(r));
    ir_list args = {0};
    for (expect(r, "("); !accept(r, ")");) PUSH(r->arena, args, read_value(r));
    return ir_call(r->b, callee, args.items);
}

static void read_statement(reader *r) {
    LIST(const char *) names = {0};
    while (*peek(r) == '%') PUSH(r->arena, names, take(r));
    if (names.count) expect(r, "=");
    ir_node *single, **results = &single;
    if (accept(r, "if"))
        results = read_if(r);
    else if (accept(r, "loop"))
        results = read_loop(r);
    else if (accept(r, "call"))
        results = read_call(r);
    else
        single = read_value(r);
    for (int i = 0; i < names.count; i++) name_map_set(r->arena, &r->names, names.items[i], results[i]);
}

static void read_block(reader *r) {
    expect(r, "{");
    while (!same_text(peek(r), "}") && !same_text(peek(r), "yield")) read_statement(r);
    for (accept(r, "yield"); !accept(r, "}");) ir_yield(r->b, r->b->block, read_value(r));
}

static const ir_signature *make_signature(arena *a) {
    static const char *const names[] = {"a", "b", "m", "n"};
    ir_signature *signature = NEW(a, ir_signature);
    signature->size_bytes = sizeof(launch_grid);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int ndim = *names[i] == 'm' ? 2 : 1;
        const weft_type *type =
            weft_type_array(weft_type_scalar(*names[i] == 'n' ? WEFT_INT32 : WEFT_FLOAT32), ndim);
        PUSH(a, signature->slots, ((ir_slot){type, names[i], signature->size_bytes}));
        signature->size_bytes += (uint32_t)array_slot_bytes(ndim);
    }
    signature->values_offset_bytes = signature->size_bytes;
    signature->size_bytes += 8;
    return signature;
}

ir_program *read_ir(arena *a, const char *source) {
    ir_program *program = ir_program_like(a, &(ir_program){.signature = make_signature(a), .tid_rank = 1});
    reader r = {.arena = a, .at = source};
    while (accept(&r, "function")) {
        const char *name = take(&r);
        r.b = ir_begin_function(program);
        for (expect(&r, "("); !accept(&r, ")");) {
            ir_node *param = ir_function_param(r.b, take_type(&r));
            name_map_set(a, &r.names, take(&r), param);
        }
        read_block(&r);
        name_map_set(a, &r.names, name, ir_end_function(r.b));
    }
    expect(&r, "kernel");
    r.b = ir_begin_function(program);
    read_block(&r);
    program->main = ir_end_function(r.b);
    ir_verify(program, "reading");
    return program;
}
