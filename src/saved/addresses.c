// Turns the addresses and ids in arguments and in memory into places in blocks.
#include "primitives/scratch.h"
#include "runtime/arrays/typed_uses.h"
#include "runtime/objects/object.h"
#include "saved/saving.h"

// ---- Places

void put_address(saving *s, text *out, const void *address, const char *owner) {
    block *b = address ? block_at(s, (uintptr_t)address) : NULL;
    if (address && !b)
        refuse_to_save(s, "%s has the address of memory that the graph does not keep alive", owner);
    if (b && b->obstacle) refuse_to_save(s, "%s uses %s", owner, b->obstacle);
    if (b && !b->number) {
        PUSH(&s->arena, s->numbered, b);
        b->number = (uint64_t)s->numbered.count;
    }
    put_number(out, b ? b->number : 0);
    put_number(out, b ? (uintptr_t)address - b->low : 0);
}

void put_view(saving *s, text *out, const view *v, const char *owner) {
    put_address(s, out, view_size(v) ? v->data : NULL, owner);
    put_number(out, (uint64_t)v->element_bytes);
    put_number(out, (uint64_t)v->ndim);
    for (int d = 0; d < v->ndim; d++) {
        put_number(out, (uint64_t)v->shape[d]);
        put_number(out, (uint64_t)v->strides_bytes[d]);
    }
}

// ---- Patches

patch patch_of(saving *s, const void *bytes, size_t size_bytes, const char *owner) {
    return (patch){arena_copy(&s->arena, bytes, size_bytes), owner, .fixups = {&s->arena}};
}

static uint64_t word_at(const patch *p, size_t offset_bytes) {
    uint64_t word;
    memcpy(&word, p->bytes + offset_bytes, sizeof word);
    return word;
}

static void clear_word(patch *p, size_t offset_bytes) {
    memset(p->bytes + offset_bytes, 0, sizeof(uint64_t));
}

// A word that two views show is taken once, since it is zero the second time.
void take_address(saving *s, patch *p, size_t offset_bytes) {
    uint64_t address = word_at(p, offset_bytes);
    if (!address) return;
    put_number(&p->fixups, offset_bytes);
    put_address(s, &p->fixups, (const void *)(uintptr_t)address, p->owner);
    p->fixup_count++;
    clear_word(p, offset_bytes);
}

static void put_fixups(text *out, const patch *p) {
    put_number(out, p->fixup_count);
    text_add(out, text_chars(&p->fixups), p->fixups.length);
}

void put_patch(text *out, const patch *p, size_t size_bytes) {
    put_bytes(out, p->bytes, size_bytes);
    put_fixups(out, p);
}

// ---- Values

// The id of an object that is gone, or is on another device, becomes 0, which kernels take for no object too.
// Gives false for any other number.
static bool take_id(saving *s, patch *p, size_t offset_bytes, weft_scalar scalar) {
    uint64_t word = word_at(p, offset_bytes);
    const object_kind *kind = NULL;
    object *o = word && word % OBJECT_ALIGNMENT == 0 ? object_find(word, &kind) : NULL;
    bool is_usable = o && o->device == s->device;
    object_release(o);
    if (!kind) return false;
    if (scalar != WEFT_UINT64)
        refuse_to_save(s, "%s has the id of a %s in an int64; keep ids in uint64", p->owner, kind->name);
    if (is_usable)
        take_address(s, p, offset_bytes);
    else
        clear_word(p, offset_bytes);
    return true;
}

// Only kernels give such a number a meaning.
static void take_integer(saving *s, patch *p, size_t offset_bytes, weft_scalar scalar) {
    if (s->has_stored_ids && take_id(s, p, offset_bytes, scalar)) return;
    if (s->has_snippets && !p->may_be_garbage && block_at(s, word_at(p, offset_bytes)))
        refuse_to_save(s, "%s has the address of an array as an integer, which a native function may use",
                       p->owner);
}

static void take_array_field(saving *s, patch *p, size_t offset_bytes, int ndim) {
    weft_array_field field;
    memcpy(&field, p->bytes + offset_bytes, sizeof field);
    bool may_be_unused = p->may_be_garbage; // which can be a whole field that an earlier array has left
    for (int d = 0; d < ndim; d++) may_be_unused |= !field.shape[d];
    const size_t members[] = {offsetof(weft_array_field, data), offsetof(weft_array_field, grad)};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        size_t at = offset_bytes + members[i];
        if (!may_be_unused || block_at(s, word_at(p, at))) take_address(s, p, at);
    }
}

static void take_from_value(saving *s, patch *p, size_t offset_bytes, const weft_type *type,
                            bool is_argument) {
    if (type->layout >= WEFT_LAYOUT_FABRIC) refuse_to_save(s, "%s uses a fabric array", p->owner);
    if (type->kind == WEFT_TYPE_ARRAY && is_argument)
        memset(p->bytes + offset_bytes, 0, sizeof(weft_array_field));
    else if (type->kind == WEFT_TYPE_ARRAY)
        take_array_field(s, p, offset_bytes, type->ndim);
    for (int i = 0; i < type->field_count; i++)
        take_from_value(s, p, offset_bytes + type->fields[i].offset_bytes, type->fields[i].type, is_argument);
    if (!type_is_numeric(type) || !type_may_hold_addresses(type)) return;
    for (size_t at = 0; at < type->size_bytes; at += sizeof(uint64_t))
        take_integer(s, p, offset_bytes + at, type->scalar);
}

void take_from_argument(saving *s, patch *p, size_t offset_bytes, const weft_type *type) {
    take_from_value(s, p, offset_bytes, type, true);
}

static bool may_be_descriptor(const weft_type *type) {
    return type_is_numeric(type) && type->scalar == WEFT_UINT64 && type->size_bytes == DESCRIPTOR_BYTES;
}

// A graph may write an object's descriptor, and a tape may have a copy of one, so they are known by their
// tag.
void take_from_element(saving *s, patch *p, size_t offset_bytes, const weft_type *type) {
    const object *alike =
        may_be_descriptor(type) ? pointer_map_get(&s->objects_by_tag, word_at(p, offset_bytes)) : NULL;
    if (!alike) {
        take_from_value(s, p, offset_bytes, type, false);
        return;
    }
    size_t at = offset_bytes + sizeof(uint64_t);
    for (int i = 0; i < alike->array_count; i++, at += sizeof(weft_array_field))
        take_array_field(s, p, at, 1);
    take_id(s, p, at, WEFT_UINT64);
}

// ---- Kernels

static bool has_wide_integers(const weft_type *type) {
    if (type->element) return has_wide_integers(type->element);
    bool has = type_is_numeric(type) && type_may_hold_addresses(type);
    for (int i = 0; i < type->field_count; i++) has |= has_wide_integers(type->fields[i].type);
    return has;
}

// A raw address may still come from the `ptr` of an array, by way of a function. It is sure to if no other
// address can get into the kernel.
void check_hidden_addresses(saving *s, const loaded_form *form) {
    const uint64_t lowest_address = 1 << 22, highest_address = (uint64_t)1 << 57;
    weft_kernel *kernel = form->kernel->origin ? form->kernel->origin : form->kernel;
    const weft_function *f = &kernel->function;
    arena_check(&s->arena, require_lowered(kernel));
    const ir_program *program = kernel->lowered->program;
    for (int i = 0; program->has_raw_addresses && i < f->parameter_count; i++) {
        if (has_wide_integers(f->parameters[i].type))
            refuse_to_save(s, "kernel '%s' makes an array from an address, which may come from '%s'", f->name,
                           f->parameters[i].name);
    }
    if (!program->has_raw_addresses && !s->has_stored_ids && !s->has_snippets) return;
    ir_list nodes = ir_flatten_program(&s->arena, program);
    FOR_EACH(node, nodes) {
        uint64_t bits = (*node)->bits;
        if ((*node)->op != IR_CONST || ((*node)->type != WEFT_UINT64 && (*node)->type != WEFT_INT64) ||
            bits < lowest_address || bits > highest_address)
            continue;
        const object_kind *kind = NULL;
        if (s->has_stored_ids) object_release(object_find(bits, &kind));
        if (kind)
            refuse_to_save(s, "kernel '%s' has the id of a %s as a constant; pass it as an argument", f->name,
                           kind->name);
        if (program->has_raw_addresses || (form->facts->has_snippets && block_at(s, bits)))
            refuse_to_save(s, "kernel '%s' has a constant that it may use as an address", f->name);
    }
}

// ---- The contents of blocks

static void take_from_array(saving *s, patch *p, const block *b, const typed_array *array) {
    if (!array->type->array_count && !may_be_descriptor(array->type) && !s->has_stored_ids &&
        !s->has_snippets)
        return;
    p->owner = may_be_descriptor(array->type) ? "an object"
                                              : arena_format(&s->arena, "an array of %s", array->type->name);
    const view *v = &array->view;
    for (int64_t i = 0, count = view_size(v); i < count; i++) {
        int64_t offset_bytes = (int64_t)((uintptr_t)v->data - b->low), rest = i;
        for (int d = v->ndim - 1; d >= 0; rest /= v->shape[d--])
            offset_bytes += rest % v->shape[d] * v->strides_bytes[d];
        take_from_element(s, p, (size_t)offset_bytes, array->type);
    }
}

static bool is_all_zeros(const char *bytes, size_t size_bytes) {
    return !bytes[0] && memcmp(bytes, bytes + 1, size_bytes - 1) == 0;
}

// The contents are read straight into the file, behind room for what precedes them.
static void add_block(saving *s, const block *b) {
    struct {
        record_header header;
        uint64_t size_bytes, skew_bytes, content_bytes;
    } front = {{SAVED_BLOCK}, b->high - b->low, b->low % BLOCK_ALIGNMENT_BYTES, b->high - b->low};
    size_t start = s->file.size_bytes;
    patch p = {file_extend(s, sizeof front + front.size_bytes) + sizeof front,
               .may_be_garbage = b->is_temporary, .fixups = {&s->arena}};
    arena_check(&s->arena, read_bytes(s->device, (const void *)b->low, front.size_bytes, p.bytes));
    FOR_EACH(array, b->typed) take_from_array(s, &p, b, *array);
    if (!p.fixup_count && is_all_zeros(p.bytes, front.size_bytes)) {
        s->file.size_bytes -= front.size_bytes;
        front.content_bytes = 0;
    }
    text fixups = {&s->arena};
    put_fixups(&fixups, &p);
    memcpy(file_extend(s, fixups.length), fixups.chars, fixups.length);
    front.header.data_bytes = s->file.size_bytes - start - sizeof front.header;
    memcpy(s->file.data + start, &front, sizeof front);
}

void add_blocks(saving *s) {
    for (int i = 0; i < s->numbered.count; i++) add_block(s, s->numbered.items[i]);
}
