// Making indexed and fabric arrays, and checking their indices.
#include "runtime/indirect/indirect.h"

#include "runtime/arrays/copy.h"
#include "runtime/launches/launch.h"

#include <inttypes.h>

// ---- Indices

// The first position with an index outside 0..extent, or INT32_MAX.
static weft_status find_stray(weft_array *indices, int64_t extent, int32_t *out) {
    weft_arg args[] = {weft_arg_array(indices), weft_arg_value(weft_type_scalar(WEFT_INT64), &extent), {0}};
    weft_launch_desc desc = {
        .device = indices->info.device, .dim = {indices->info.size}, .args = args, .arg_count = 3};
    WEFT_TRY(library_kernel(KERNEL_FIND_STRAY, &desc.kernel));
    WEFT_TRY(weft_array_create(&(weft_array_desc){indices->info.type, desc.device, 1, {1}}, &args[2].array));
    *out = INT32_MAX;
    weft_command *command = NULL;
    weft_status status = array_fill_values(args[2].array, out);
    if (status == WEFT_OK) status = weft_command_create(&desc, &command);
    if (status == WEFT_OK) status = launch_submit(command);
    if (status == WEFT_OK) status = weft_array_read(args[2].array, out, sizeof *out);
    weft_command_release(command);
    weft_array_release(args[2].array);
    return status;
}

static weft_status check_range(weft_array *indices, int64_t extent, int dimension) {
    uint64_t stamp = (uint64_t)indices->buffer->write_count << 32 | (uint64_t)min_i64(extent + 1, UINT32_MAX);
    if (!indices->info.size || indices->checked_as_indices == stamp || is_captured(indices->info.device))
        return WEFT_OK;
    int32_t position;
    WEFT_TRY(find_stray(indices, extent, &position));
    if (position == INT32_MAX) {
        indices->checked_as_indices = stamp;
        return WEFT_OK;
    }
    weft_array *one;
    int32_t index;
    WEFT_TRY(weft_array_slice(indices, &(weft_slice){position, .drop = true}, 1, &one));
    weft_status status = weft_array_read(one, &index, sizeof index);
    weft_array_release(one);
    WEFT_TRY(status);
    return FAIL(WEFT_OUT_OF_RANGE,
                "the index %d at position %d is out of range for dimension %d, whose extent is %" PRId64,
                index, position, dimension, extent);
}

weft_status indirect_check(const weft_indirect *x) {
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        if (!x->info.arrays[1 + d]) continue;
        int64_t extent = indirect_is_fabric(x) ? x->length : x->info.arrays[0]->info.shape[d];
        WEFT_TRY(check_range(x->info.arrays[1 + d], extent, d));
    }
    return WEFT_OK;
}

// Kernels tell indices from none by their stride.
static weft_status set_indices(weft_indirect *x, int dimension, weft_array *indices) {
    const weft_array_info *info = &indices->info;
    if (info->type != weft_type_scalar(WEFT_INT32) || info->ndim != 1 || info->device != x->info.device) {
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "expected indices of int32 in one dimension on %s, but found %s with shape %s on %s",
                    x->info.device->info.alias, info->type->name,
                    describe_shape(info->ndim, info->shape).chars, info->device->info.alias);
    }
    if (!info->strides_bytes[0]) return FAIL(WEFT_INVALID_ARGUMENT, "indices cannot have a stride of 0");
    x->info.arrays[1 + dimension] = indices;
    x->info.shape[dimension] = info->size;
    x->info.size = 1;
    for (int d = 0; d < (indirect_is_fabric(x) ? 1 : x->info.type->ndim); d++) {
        if (__builtin_mul_overflow(x->info.size, x->info.shape[d], &x->info.size))
            return FAIL(WEFT_INVALID_ARGUMENT, "these indices pick too many elements to count");
    }
    return WEFT_OK;
}

// ---- Making

static weft_status publish(const weft_indirect *x, weft_indirect **out) {
    WEFT_TRY(indirect_check(x));
    *out = malloc(sizeof **out);
    if (!*out) return OUT_OF_MEMORY();
    **out = *x;
    for (size_t i = 0; i < COUNT_OF(x->info.arrays); i++) weft_array_retain(x->info.arrays[i]);
    return WEFT_OK;
}

weft_indirect indirect_of(weft_array *array) {
    const weft_array_info *info = &array->info;
    weft_indirect x = {{weft_type_array_in(WEFT_LAYOUT_INDEXED, info->type, info->ndim), info->device,
                        .size = info->size, .arrays = {array}},
                       info->read_only};
    memcpy(x.info.shape, info->shape, sizeof info->shape);
    return x;
}

weft_status weft_indirect_create(weft_array *data, weft_array *const *indices, int index_count,
                                 weft_indirect **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(data);
    REQUIRE(indices || !index_count);
    if (index_count < 0 || index_count > data->info.ndim) {
        return FAIL(WEFT_INVALID_ARGUMENT, "expected at most %d arrays of indices, but found %d",
                    data->info.ndim, index_count);
    }
    weft_indirect x = indirect_of(data);
    if (!x.info.type) return WEFT_INVALID_ARGUMENT;
    for (int d = 0; d < index_count; d++) {
        if (indices[d]) WEFT_TRY(set_indices(&x, d, indices[d]));
    }
    return publish(&x, out);
}

// `table` has a row for each bucket, and one that starts after them all.
static weft_status list_buckets(const weft_fabric_desc *desc, weft_indirect *x, uint64_t *table) {
    size_t item_bytes = desc->is_jagged ? sizeof(uint64_t) : desc->type->size_bytes,
           alignment = desc->is_jagged ? sizeof(uint64_t) : desc->type->alignment_bytes;
    for (int64_t i = 0; i < desc->bucket_count; i++, table += BUCKET_COLUMNS) {
        const weft_bucket *bucket = &desc->buckets[i];
        uintptr_t start = (uintptr_t)bucket->data;
        if (bucket->count < 0 || bucket->count > INT32_MAX - x->length)
            return FAIL(WEFT_INVALID_ARGUMENT, "a fabric array has from 0 to %d elements", INT32_MAX);
        if (bucket->count && (!start || start % alignment || (desc->is_jagged && !bucket->lengths)))
            return FAIL(WEFT_INVALID_ARGUMENT, "an address of bucket %" PRId64 " is NULL or misaligned", i);
        table[BUCKET_DATA] = start;
        table[BUCKET_LENGTHS] = (uintptr_t)bucket->lengths;
        table[BUCKET_COLUMNS + BUCKET_FIRST] = (uint64_t)(x->length += bucket->count);
        uintptr_t end = start + (size_t)bucket->count * item_bytes;
        if (start < x->low) x->low = start;
        if (end > x->high) x->high = end;
    }
    x->info.shape[0] = x->info.size = x->length;
    return WEFT_OK;
}

static weft_status create_fabric(const weft_fabric_desc *desc, weft_indirect **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc->type);
    if (desc->type->is_generic || desc->type->array_count)
        return FAIL(WEFT_INVALID_ARGUMENT, "the elements of a fabric array cannot be of type %s",
                    desc->type->name);
    if (desc->bucket_count < 0 || desc->bucket_count >= INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT, "a fabric array cannot have %" PRId64 " buckets",
                    desc->bucket_count);
    REQUIRE(desc->buckets || !desc->bucket_count);
    weft_indirect x = {
        {weft_type_array_in(WEFT_LAYOUT_FABRIC, desc->type, 1 + desc->is_jagged), desc->device},
        desc->read_only,
        .low = UINTPTR_MAX};
    if (!x.info.type) return WEFT_INVALID_ARGUMENT;
    if (!x.info.device) WEFT_TRY(weft_device_get(NULL, &x.info.device));
    weft_array_desc of_table = {
        weft_type_scalar(WEFT_UINT64), x.info.device, 2, {desc->bucket_count + 1, BUCKET_COLUMNS}};
    size_t size_bytes = (size_t)of_table.shape[0] * BUCKET_COLUMNS * sizeof(uint64_t);
    uint64_t *table = calloc(1, size_bytes);
    weft_status status = table ? list_buckets(desc, &x, table) : OUT_OF_MEMORY();
    if (status == WEFT_OK) status = weft_array_create(&of_table, &x.info.arrays[0]);
    if (status == WEFT_OK) status = weft_array_write(x.info.arrays[0], table, size_bytes);
    if (status == WEFT_OK) status = publish(&x, out);
    weft_array_release(x.info.arrays[0]);
    free(table);
    return status;
}

// The table's memory takes the owner, since graphs and tapes keep that.
weft_status weft_indirect_create_fabric(const weft_fabric_desc *desc, weft_indirect **out) {
    REQUIRE(desc);
    weft_status status = create_fabric(desc, out);
    if (status != WEFT_OK && desc->release) desc->release(desc->owner);
    WEFT_TRY(status);
    buffer *table = (*out)->info.arrays[0]->buffer;
    table->release = desc->release;
    table->owner = desc->owner;
    return WEFT_OK;
}

weft_status weft_indirect_index_fabric(const weft_indirect *fabric, weft_array *indices,
                                       weft_indirect **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(fabric);
    REQUIRE(indices);
    const weft_type *type = fabric->info.type;
    if (type->layout != WEFT_LAYOUT_FABRIC)
        return FAIL(WEFT_TYPE_ERROR, "expected a fabric array with no indices, but found %s", type->name);
    weft_indirect x = *fabric;
    x.info.type = weft_type_array_in(WEFT_LAYOUT_INDEXED_FABRIC, type->element, type->ndim);
    if (!x.info.type) return WEFT_INVALID_ARGUMENT;
    WEFT_TRY(set_indices(&x, 0, indices));
    return publish(&x, out);
}

void weft_indirect_release(weft_indirect *indirect) {
    for (int i = 0; indirect && i <= WEFT_MAX_DIMS; i++) weft_array_release(indirect->info.arrays[i]);
    free(indirect);
}

const weft_indirect_info *weft_indirect_describe(const weft_indirect *indirect) {
    return indirect ? &indirect->info : NULL;
}
