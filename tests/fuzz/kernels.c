// Fuzzes the compiler, from a kernel file to C and CUDA text. No C compiler runs.
#include "fuzz.h"

static void list_forms(weft_kernel *kernel) {
    static const weft_build_desc FORMS[] = {{0}, {.adjoint = true}, {.cuda_arch = 90, .general = true}};
    for (size_t i = 0; i < sizeof FORMS / sizeof *FORMS; i++) {
        char *listing;
        if (!succeeds(weft_kernel_listing(kernel, &FORMS[i], WEFT_LISTING_SOURCE, &listing))) return;
        free(listing);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    char *text = copy_of(data, size_bytes);
    weft_module *module;
    if (succeeds(weft_module_parse("/no/such/folder/input.py", text, &module))) {
        const char *name;
        for (int i = 0; (name = weft_module_kernel_name(module, i)); i++) {
            weft_kernel *kernel;
            if (!succeeds(weft_module_kernel(module, name, &kernel))) continue;
            list_forms(kernel);
            weft_kernel_release(kernel);
        }
        weft_module_release(module);
    }
    free(text);
    return 0;
}
