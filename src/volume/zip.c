#include "volume/codecs.h"

#include <dlfcn.h>

// zlib's `compress` and `uncompress`.
typedef int zlib_function(char *out, unsigned long *out_bytes, const char *in, unsigned long in_bytes);

static weft_status call_zlib(const char *name, const char *in, size_t in_bytes, char *out,
                             size_t *out_bytes) {
    enum { Z_MEM_ERROR = -4 };
    void *library = dlopen("libz.so.1", RTLD_NOW | RTLD_NODELETE);
    zlib_function *function = library ? (zlib_function *)dlsym(library, name) : NULL;
    unsigned long size = *out_bytes;
    int result = function ? function(out, &size, in, in_bytes) : 0;
    if (library) dlclose(library);
    if (!function)
        return FAIL(WEFT_UNAVAILABLE,
                    "ZIP compression needs zlib (libz.so.1), which was not found; install it");
    if (result == Z_MEM_ERROR) return OUT_OF_MEMORY();
    *out_bytes = size;
    return result ? FAIL(WEFT_IO_ERROR, "ZIP data is damaged (zlib error %d)", result) : WEFT_OK;
}

weft_status zip_decode(const char *in, size_t in_bytes, char *out, size_t out_bytes) {
    size_t size = out_bytes;
    WEFT_TRY(call_zlib("uncompress", in, in_bytes, out, &size));
    if (size == out_bytes) return WEFT_OK;
    return FAIL(WEFT_IO_ERROR, "ZIP data is damaged: it holds %zu bytes, not %zu", size, out_bytes);
}

weft_status zip_encode(const char *in, size_t in_bytes, char *out, size_t *out_bytes) {
    *out_bytes = codec_bound(in_bytes);
    return call_zlib("compress", in, in_bytes, out, out_bytes);
}
