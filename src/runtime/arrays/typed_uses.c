#include "runtime/arrays/typed_uses.h"

const kept_kind kept_typed_use = {free};

bool type_may_hold_addresses(const weft_type *type) {
    if (type_is_numeric(type)) return type->scalar == WEFT_UINT64 || type->scalar == WEFT_INT64;
    bool may = type->array_count;
    for (int i = 0; !may && i < type->field_count; i++) may = type_may_hold_addresses(type->fields[i].type);
    return may;
}

weft_status typed_use_note(keeper *k, const weft_array *array) {
    if (!array->info.size || !type_may_hold_addresses(array->info.type)) return WEFT_OK;
    typed_use *use = malloc(sizeof *use);
    if (!use) return OUT_OF_MEMORY();
    *use = (typed_use){.buffer = array->buffer, .type = array->info.type, .view = array->view};
    weft_status status = keeper_add(k, &kept_typed_use, use);
    if (status != WEFT_OK) free(use);
    return status;
}
