// The part of the CUDA driver that deals with CUDA arrays, and with texture and surface objects.
#ifndef WEFT_BACKEND_CUDA_DRIVER_TEXTURES_H
#define WEFT_BACKEND_CUDA_DRIVER_TEXTURES_H

#include <stddef.h>
#include <stdint.h>

enum {
    CU_FORMAT_UINT8 = 0x01,
    CU_FORMAT_UINT16 = 0x02,
    CU_FORMAT_UINT32 = 0x03,
    CU_FORMAT_INT8 = 0x08,
    CU_FORMAT_INT16 = 0x09,
    CU_FORMAT_INT32 = 0x0a,
    CU_FORMAT_FLOAT16 = 0x10,
    CU_FORMAT_FLOAT32 = 0x20,
};
enum { CU_ARRAY_LAYERED = 1, CU_ARRAY_SURFACE = 2, CU_ARRAY_CUBE = 4 };
enum { CU_IN_DEVICE_MEMORY = 2, CU_IN_ARRAY = 3 };
enum { CU_RESOURCE_ARRAY, CU_RESOURCE_MIPMAPS };
enum { CU_ADDRESS_WRAP, CU_ADDRESS_CLAMP, CU_ADDRESS_MIRROR, CU_ADDRESS_BORDER };
enum { CU_FILTER_POINT, CU_FILTER_LINEAR };
enum { CU_READ_AS_INTEGER = 1, CU_NORMALIZED_COORDINATES = 2, CU_FULL_TRILINEAR = 0x20 };

// CUDA_ARRAY3D_DESCRIPTOR
typedef struct cu_array_desc {
    size_t size[3]; // 0 for a dimension that it lacks
    int format;
    unsigned channels, flags;
} cu_array_desc;

typedef struct cu_copy_side {
    size_t x_bytes, y, z, level;
    int place;
    const void *host, *data;
    void *array, *reserved;
    size_t row_bytes, row_count; // of `data`; the second is that of one slice
} cu_copy_side;

// CUDA_MEMCPY3D
typedef struct cu_copy_3d {
    cu_copy_side source, dest;
    size_t width_bytes, height, depth;
} cu_copy_3d;

// CUDA_RESOURCE_DESC
typedef struct cu_resource_desc {
    int kind;
    void *handle;
    int zeros[30];
    unsigned flags;
} cu_resource_desc;

// CUDA_TEXTURE_DESC
typedef struct cu_texture_desc {
    int address[3], filter;
    unsigned flags, anisotropy;
    int mip_filter;
    float level_bias, first_level, last_level, border[4];
    int zeros[12];
} cu_texture_desc;

// As DRIVER_FUNCTIONS.
#define TEXTURE_FUNCTIONS(X)                                                                                 \
    X(cuArray3DCreate, 3020, (void **array, const cu_array_desc *desc))                                      \
    X(cuArray3DGetDescriptor, 3020, (cu_array_desc * desc, void *array))                                     \
    X(cuArrayDestroy, 2000, (void *array))                                                                   \
    X(cuMipmappedArrayCreate, 5000, (void **mipmaps, const cu_array_desc *desc, unsigned level_count))       \
    X(cuMipmappedArrayGetLevel, 5000, (void **array, void *mipmaps, unsigned level))                         \
    X(cuMipmappedArrayDestroy, 5000, (void *mipmaps))                                                        \
    X(cuMemcpy3DAsync, 3020, (const cu_copy_3d *copy, void *stream))                                         \
    X(cuTexObjectCreate, 5000,                                                                               \
      (uint64_t * object, const cu_resource_desc *resource, const cu_texture_desc *desc,                     \
       const void *other_view))                                                                              \
    X(cuTexObjectDestroy, 5000, (uint64_t object))                                                           \
    X(cuSurfObjectCreate, 5000, (uint64_t * object, const cu_resource_desc *resource))                       \
    X(cuSurfObjectDestroy, 5000, (uint64_t object))

#endif
