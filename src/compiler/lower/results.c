#include "compiler/lower/results.h"

#include "compiler/lower/calls/calls.h"
#include "compiler/lower/values.h"

result_types lower_result_types(arena *a, const weft_value *callee, const weft_type *const *types,
                                int count) {
    compilation unit;
    lowering l = lowering_outside(&unit, a);
    call c = {0};
    for (int i = 0; i < count; i++) {
        const value *given = value_parameter(&l, value_zero(&l, types[i]), false);
        PUSH(a, c.arguments, ((argument){.value = given}));
    }
    const value *result = lower_call(&l, value_from_host(&l, *callee), &c);
    result_types found = {.is_tuple = result->kind == VALUE_TUPLE};
    if (value_is(result, WEFT_VALUE_NONE)) return found;
    for (int i = 0; i < (found.is_tuple ? result->count : 1); i++) {
        const value *item = found.is_tuple ? result->items[i] : result;
        if (item->kind != VALUE_DATA || item->type->element) {
            lower_fail(&l, WEFT_TYPE_ERROR,
                       "expected a value or a tuple of values, but the function gives %s",
                       value_describe(&l, result));
        }
        PUSH(a, found.types, item->type);
    }
    return found;
}
