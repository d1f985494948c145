// The parts of XLA's foreign-function interface that Weft uses, as its version 0.3 lays them out.
//
// Later minor versions only add fields at the end of a struct. Most structs start with their size, so a
// reader can tell which fields it has been given.
#ifndef WEFT_XLA_ABI_H
#define WEFT_XLA_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { FFI_MAJOR = 0, FFI_MINOR = 3 };

// The size of a struct that ends with `field`, and whether one that XLA has made reaches so far.
#define FFI_SIZE_TO(type, field) (offsetof(type, field) + sizeof(__typeof__(((type *)0)->field)))
#define FFI_HAS(pointer, field) ((pointer)->head.size_bytes >= FFI_SIZE_TO(__typeof__(*(pointer)), field))

enum { FFI_METADATA_EXTENSION = 1 };

typedef struct ffi_extension {
    size_t size_bytes;
    int kind;
    struct ffi_extension *next;
} ffi_extension;

typedef struct ffi_head {
    size_t size_bytes;
    ffi_extension *extensions;
} ffi_head;

typedef struct ffi_version {
    ffi_head head;
    int major, minor;
} ffi_version;

// ---- What XLA asks of a handler when it is registered

enum { FFI_MAY_BE_CAPTURED = 1 };

typedef struct ffi_metadata {
    size_t size_bytes;
    ffi_version version;
    uint32_t traits;
} ffi_metadata;

typedef struct ffi_metadata_extension {
    ffi_extension head;
    ffi_metadata *metadata;
} ffi_metadata_extension;

// ---- Calls back into XLA. Each gives an error, or NULL.

enum {
    FFI_UNKNOWN_ERROR = 2,
    FFI_INVALID_ARGUMENT = 3,
    FFI_RESOURCE_EXHAUSTED = 8,
    FFI_UNIMPLEMENTED = 12,
};

typedef struct ffi_new_error {
    ffi_head head;
    const char *message;
    int code;
} ffi_new_error;

typedef struct ffi_old_error {
    ffi_head head;
    void *error;
} ffi_old_error;

typedef struct ffi_stream_query {
    ffi_head head;
    void *context, *stream;
} ffi_stream_query;

typedef struct ffi_ordinal_query {
    ffi_head head;
    void *context;
    int32_t ordinal;
} ffi_ordinal_query;

typedef struct ffi_api {
    ffi_head head;
    ffi_version version;
    const void *internal;
    void *(*create_error)(ffi_new_error *);
    const void *get_message;
    void (*destroy_error)(ffi_old_error *);
    const void *register_handler;
    void *(*get_stream)(ffi_stream_query *);
    const void *unused[12];
    void *(*get_ordinal)(ffi_ordinal_query *);
} ffi_api;

// ---- A call

typedef enum ffi_scalar {
    FFI_BOOL = 1,
    FFI_INT8,
    FFI_INT16,
    FFI_INT32,
    FFI_INT64,
    FFI_UINT8,
    FFI_UINT16,
    FFI_UINT32,
    FFI_UINT64,
    FFI_FLOAT16,
    FFI_FLOAT32,
    FFI_FLOAT64,
    FFI_BFLOAT16 = 16,
} ffi_scalar;

typedef struct ffi_buffer {
    ffi_head head;
    ffi_scalar scalar;
    void *data;
    int64_t rank;
    const int64_t *shape;
} ffi_buffer;

enum { FFI_BUFFER = 1 };

typedef struct ffi_buffers {
    ffi_head head;
    int64_t count;
    const int *kinds;
    const ffi_buffer *const *items;
} ffi_buffers;

enum { FFI_LIST_ATTRIBUTE = 1, FFI_NUMBER_ATTRIBUTE = 3, FFI_TEXT_ATTRIBUTE = 4 };

typedef struct ffi_list {
    ffi_scalar scalar;
    size_t count;
    const void *data;
} ffi_list;

typedef struct ffi_number {
    ffi_scalar scalar;
    const void *data;
} ffi_number;

// It has no zero at its end.
typedef struct ffi_text {
    const char *chars;
    size_t length;
} ffi_text;

typedef struct ffi_attributes {
    ffi_head head;
    int64_t count;
    const int *kinds;
    const ffi_text *const *names;
    const void *const *items;
} ffi_attributes;

enum { FFI_EXECUTE = 3 };

typedef struct ffi_frame {
    ffi_head head;
    const ffi_api *api;
    void *context;
    int stage;
    ffi_buffers operands, results;
    ffi_attributes attributes;
} ffi_frame;

#endif
