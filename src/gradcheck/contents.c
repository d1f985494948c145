// The contents of arrays on the host: as lists of floats, and as snapshots.
#include "compiler/ir/ir.h"
#include "runtime/arrays/array.h"
#include "weft/gradcheck.h"

#include <inttypes.h>

static size_t packed_bytes(const weft_array *array) {
    return (size_t)array->info.size * array->info.type->size_bytes;
}

static weft_status read_bytes(weft_array *array, char **out) {
    *out = malloc(packed_bytes(array) + 1);
    return *out ? weft_array_read(array, *out, packed_bytes(array)) : OUT_OF_MEMORY();
}

// ---- Floats

int64_t weft_array_float_count(const weft_array *array) {
    int64_t count = 0;
    for (int i = 0; array && i < type_leaf_count(array->info.type); i++)
        count += scalar_is_float(type_leaves(array->info.type)[i].stored) ? array->info.size : 0;
    return count;
}

// One of `read` and `written` is NULL.
static weft_status exchange_floats(weft_array *array, double *read, const double *written, int64_t count) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(array);
    if (count != weft_array_float_count(array))
        return FAIL(WEFT_MISMATCH, "expected the array's %" PRId64 " floats, but found %" PRId64,
                    weft_array_float_count(array), count);
    if (!count) return WEFT_OK;
    REQUIRE(read || written);
    char *bytes;
    weft_status status = read_bytes(array, &bytes);
    const weft_type *type = array->info.type;
    const type_leaf *leaves = type_leaves(type);
    for (int64_t element = 0; status == WEFT_OK && element < array->info.size; element++) {
        for (const type_leaf *leaf = leaves; leaf < leaves + type_leaf_count(type); leaf++) {
            char *at = bytes + (size_t)element * type->size_bytes + leaf->offset_bytes;
            if (!scalar_is_float(leaf->stored)) continue;
            if (read)
                *read++ = scalar_to_real(leaf->stored, scalar_read(leaf->stored, at));
            else
                scalar_write(leaf->stored, scalar_from_real(leaf->stored, *written++), at);
        }
    }
    if (status == WEFT_OK && written) status = weft_array_write(array, bytes, packed_bytes(array));
    free(bytes);
    return status;
}

weft_status weft_array_read_floats(weft_array *array, double *floats, int64_t count) {
    return exchange_floats(array, floats, NULL, count);
}
weft_status weft_array_write_floats(weft_array *array, const double *floats, int64_t count) {
    return exchange_floats(array, NULL, floats, count);
}

// ---- Snapshots

struct weft_snapshot {
    int count;
    struct saved {
        weft_array *array;
        char *bytes;
    } saved[];
};

weft_status weft_snapshot_create(weft_array *const *arrays, int count, weft_snapshot **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(count == 0 || (arrays && count > 0));
    weft_snapshot *made = calloc(1, sizeof *made + (size_t)count * sizeof(struct saved));
    if (!made) return OUT_OF_MEMORY();
    weft_status status = WEFT_OK;
    for (int i = 0; i < count && status == WEFT_OK; i++) {
        if (!arrays[i] || arrays[i]->info.read_only || !arrays[i]->info.size) continue;
        struct saved *next = &made->saved[made->count++];
        next->array = weft_array_retain(arrays[i]);
        status = read_bytes(arrays[i], &next->bytes);
    }
    if (status == WEFT_OK)
        *out = made;
    else
        weft_snapshot_release(made);
    return status;
}

// What has not changed may lie in memory that must not be written.
weft_status weft_snapshot_restore(const weft_snapshot *snapshot) {
    REQUIRE(snapshot);
    for (const struct saved *s = snapshot->saved; s < snapshot->saved + snapshot->count; s++) {
        char *now;
        weft_status status = read_bytes(s->array, &now);
        if (status == WEFT_OK && memcmp(now, s->bytes, packed_bytes(s->array)) != 0)
            status = weft_array_write(s->array, s->bytes, packed_bytes(s->array));
        free(now);
        WEFT_TRY(status);
    }
    return WEFT_OK;
}

void weft_snapshot_release(weft_snapshot *snapshot) {
    for (int i = 0; snapshot && i < snapshot->count; i++) {
        weft_array_release(snapshot->saved[i].array);
        free(snapshot->saved[i].bytes);
    }
    free(snapshot);
}
