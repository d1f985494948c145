// Tests of the compiler's parts, on IR.
#include "ir_text.h"

#include <stdio.h>

int main(void) {
    arena a = {0};
    weft_status status = arena_catch(&a, test_passes, &a);
    if (status == WEFT_OK) status = arena_catch(&a, test_dependence, &a);
    if (status == WEFT_OK) status = arena_catch(&a, test_threads, &a);
    if (status == WEFT_OK) status = arena_catch(&a, test_bounds, &a);
    if (status == WEFT_OK) status = arena_catch(&a, test_formulas, &a);
    if (status != WEFT_OK) fprintf(stderr, "%s\n", weft_last_error());
    arena_free(&a);
    return status != WEFT_OK;
}
