// The blocks of a file, the places and views in them, and the parameters.
#include "primitives/scratch.h"
#include "saved/loading.h"

// Of a block, an extent or a stride. Sums of a few of them cannot overflow.
static const int64_t MOST_BYTES = (int64_t)1 << 56;

// ---- Places and views

place get_place(loading *l, cursor *c) {
    int index = get_index(l, c, l->records[SAVED_BLOCK].count, true);
    const loaded_block *block = index < 0 ? NULL : &l->blocks[index];
    uint64_t offset_bytes = get_number(l, c, UINT64_MAX);
    require_sound(l, offset_bytes <= (block ? block->size_bytes : 0), "an address is outside its block");
    return (place){block, block ? block->data + offset_bytes : NULL};
}

static bool multiply_within_limit(int64_t a, int64_t b, int64_t *out) {
    return !__builtin_mul_overflow(a, b, out) && *out >= -MOST_BYTES && *out <= MOST_BYTES;
}

void check_view(loading *l, const view *v, const loaded_block *block) {
    int64_t dense_bytes = v->element_bytes, reach_bytes;
    for (int d = 0; d < v->ndim; d++) {
        int64_t extent = max_i64(v->shape[d], 1);
        require_sound(l,
                      v->shape[d] >= 0 && multiply_within_limit(dense_bytes, extent, &dense_bytes) &&
                          multiply_within_limit(v->strides_bytes[d], extent, &reach_bytes),
                      "an array has an impossible shape or stride");
    }
    size_t size_bytes;
    uintptr_t low = (uintptr_t)view_extent(v, &size_bytes);
    if (!size_bytes) return;
    require_sound(l,
                  block && size_bytes <= block->size_bytes &&
                      low - (uintptr_t)block->data <= block->size_bytes - size_bytes,
                  "an array reaches outside its block");
}

view get_view(loading *l, cursor *c, const loaded_block **out_block) {
    place start = get_place(l, c);
    view v = {.data = start.data, .element_bytes = (int64_t)get_number(l, c, INT32_MAX)};
    v.ndim = (int)get_number(l, c, WEFT_MAX_DIMS);
    require_sound(l, v.element_bytes && v.ndim, "an array has empty elements or no dimension");
    for (int d = 0; d < v.ndim; d++) {
        v.shape[d] = (int64_t)get_number(l, c, UINT64_MAX);
        v.strides_bytes[d] = (int64_t)get_number(l, c, UINT64_MAX);
    }
    check_view(l, &v, start.block);
    if (out_block) *out_block = start.block;
    return v;
}

static void apply_fixups(loading *l, cursor *c, blob bytes) {
    for (int count = get_count(l, c); count > 0; count--) {
        uint64_t offset_bytes = get_number(l, c, UINT64_MAX), address = (uintptr_t)get_place(l, c).data;
        require_sound(l,
                      offset_bytes <= bytes.size_bytes && bytes.size_bytes - offset_bytes >= sizeof address,
                      "a fixup is outside its bytes");
        memcpy(bytes.data + offset_bytes, &address, sizeof address);
    }
}

blob get_patched(loading *l, cursor *c) {
    blob bytes = get_bytes(l, c);
    bytes.data = arena_copy(l->arena, bytes.data, bytes.size_bytes);
    apply_fixups(l, c, bytes);
    return bytes;
}

// ---- Arrays

static void release_array(void *array) { weft_array_release(array); }

// An empty one has no block.
static weft_array *keep_array(loading *l, const loaded_block *block, const weft_type *type, const view *v) {
    weft_array *array;
    weft_array_desc desc = {.type = type, .device = l->device, .ndim = v->ndim};
    memcpy(desc.shape, v->shape, sizeof desc.shape);
    arena_check(l->arena,
                block ? array_in_buffer(block->buffer, type, v, &array) : weft_array_create(&desc, &array));
    arena_defer(l->arena, release_array, array);
    return array;
}

weft_array *get_value_array(loading *l, cursor *c, const weft_type *type) {
    if (!type) arena_throw(l->arena, OUT_OF_MEMORY());
    place start = get_place(l, c);
    view v = {start.data, (int64_t)type->size_bytes, 1, {1}, {(int64_t)type->size_bytes}};
    check_view(l, &v, start.block);
    require_sound(l, (uintptr_t)start.data % type->alignment_bytes == 0, "an address is not aligned");
    return keep_array(l, start.block, type, &v);
}

void read_divergences(loading *l) {
    const weft_type *type = weft_type_vector(WEFT_INT64, sizeof(divergence) / sizeof(int64_t));
    FOR_EACH(c, l->records[SAVED_DIVERGENCE]) {
        PUSH(l->arena, l->divergences, get_value_array(l, c, type));
        expect_end(l, c);
    }
}

// ---- Blocks

static void allocate_block(loading *l, cursor *c, loaded_block *block) {
    block->size_bytes = get_number(l, c, (uint64_t)MOST_BYTES);
    size_t skew_bytes = get_number(l, c, BLOCK_ALIGNMENT_BYTES - 1);
    cursor ahead = *c;
    size_t content_bytes = get_bytes(l, &ahead).size_bytes;
    require_sound(l, !content_bytes || content_bytes == block->size_bytes,
                  "a block has contents of another size");
    arena_check(l->arena,
                buffer_create(l->device, WEFT_MEMORY_UNKNOWN, block->size_bytes + BLOCK_ALIGNMENT_BYTES,
                              content_bytes ? CONTENTS_ANY : CONTENTS_ZEROS, &block->buffer));
    arena_defer(l->arena, kept_buffer.release, block->buffer);
    block->data = (char *)block->buffer->data + (skew_bytes - block->buffer->low) % BLOCK_ALIGNMENT_BYTES;
}

static weft_status upload(const loaded_block *block, blob contents) {
    HELD_ARRAY(bytes);
    view v = view_of_bytes(block->data, contents.size_bytes);
    WEFT_TRY(array_in_buffer(block->buffer, weft_type_scalar(WEFT_UINT8), &v, &bytes));
    return weft_array_write(bytes, contents.data, contents.size_bytes);
}

// Most blocks have no fixups, and go straight from the file to the device.
static void fill_block(loading *l, cursor *c, const loaded_block *block) {
    blob contents = get_bytes(l, c);
    cursor ahead = *c;
    if (get_count(l, &ahead)) {
        free(l->patched);
        l->patched = malloc(contents.size_bytes + 1);
        if (!l->patched) arena_throw(l->arena, OUT_OF_MEMORY());
        contents.data = memcpy(l->patched, contents.data, contents.size_bytes);
    }
    apply_fixups(l, c, contents);
    expect_end(l, c);
    if (contents.size_bytes) arena_check(l->arena, upload(block, contents));
}

// Each may point into any other, so all have their addresses first.
void read_blocks(loading *l) {
    int count = l->records[SAVED_BLOCK].count;
    cursor *records = l->records[SAVED_BLOCK].items;
    l->blocks = NEW_ARRAY(l->arena, loaded_block, count);
    for (int i = 0; i < count; i++) allocate_block(l, &records[i], &l->blocks[i]);
    for (int i = 0; i < count; i++) fill_block(l, &records[i], &l->blocks[i]);
}

// ---- Parameters

// NULL if there is none such.
static const weft_type *type_like(const weft_type *given, int64_t size_bytes) {
    // Types are never freed, so no wrong one is made.
    if ((int64_t)given->rows * given->columns != size_bytes / (int64_t)scalar_bytes(given->scalar))
        return NULL;
    switch (given->kind) {
    case WEFT_TYPE_VECTOR: return weft_type_vector(given->scalar, given->rows);
    case WEFT_TYPE_MATRIX: return weft_type_matrix(given->scalar, given->rows, given->columns);
    case WEFT_TYPE_QUATERNION: return weft_type_quaternion(given->scalar);
    case WEFT_TYPE_TRANSFORM: return weft_type_transform(given->scalar);
    default: return weft_type_scalar(given->scalar);
    }
}

void read_params(loading *l) {
    loaded_graph *loaded = l->loaded;
    FOR_EACH(c, l->records[SAVED_PARAM]) {
        const loaded_block *block;
        weft_type given = {.kind = (weft_type_kind)get_number(l, c, WEFT_TYPE_TRANSFORM)};
        given.scalar = (weft_scalar)get_number(l, c, WEFT_SCALAR_COUNT - 1);
        given.rows = (int)get_number(l, c, INT32_MAX);
        given.columns = (int)get_number(l, c, INT32_MAX);
        view v = get_view(l, c, &block);
        expect_end(l, c);
        const weft_type *type = type_like(&given, v.element_bytes);
        require_sound(l, type && !type->is_generic && (int64_t)type->size_bytes == v.element_bytes,
                      "a parameter has an impossible type");
        require_sound(l, !name_map_get(&loaded->params_by_name, c->name), "two parameters have one name");
        weft_graph_param param = {c->name, keep_array(l, block, type, &v)};
        PUSH(l->arena, loaded->params, param);
        name_map_set(l->arena, &loaded->params_by_name, param.name, param.array);
    }
}
