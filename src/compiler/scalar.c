// The compiler's conversions of scalars, for callers.
#include "weft/scalar.h"

#include "compiler/ir/ir.h"

static weft_status check_scalar(weft_scalar scalar) {
    if ((unsigned)scalar < WEFT_SCALAR_COUNT) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "expected a weft_scalar that is no pattern, but found %d",
                (int)scalar);
}

weft_status weft_scalar_store(weft_scalar scalar, double number, void *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    WEFT_TRY(check_scalar(scalar));
    scalar_write(scalar, scalar_from_real(scalar, number), out);
    return WEFT_OK;
}

weft_status weft_scalar_load(weft_scalar scalar, const void *data, double *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(data);
    REQUIRE(out);
    WEFT_TRY(check_scalar(scalar));
    *out = scalar_to_real(scalar, scalar_read(scalar, data));
    return WEFT_OK;
}
