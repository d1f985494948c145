// Fuzzes the reader of bundles, behind their checksum. No code of a bundle is loaded.
#include "bundle/format.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    char *bytes = copy_of(data, size_bytes);
    if (size_bytes >= sizeof(uint64_t)) {
        uint64_t checksum = bundle_checksum(bytes, size_bytes - sizeof checksum);
        memcpy(bytes + size_bytes - sizeof checksum, &checksum, sizeof checksum);
    }
    weft_module *module;
    if (succeeds(weft_bundle_parse("input", bytes, size_bytes, &module))) weft_module_release(module);
    free(bytes);
    return 0;
}
