// Textures: grids of one to three dimensions that kernels read with `texture_sample`.
//
// A kernel takes one as a Texture1D, Texture2D or Texture3D: an argument, a field of a struct, or an element
// of an array. Commands, graphs and tapes keep it alive, and so does an array that holds its anchor.
#ifndef WEFT_TEXTURE_H
#define WEFT_TEXTURE_H

#include "weft/launch.h"

typedef struct weft_texture weft_texture;

typedef enum weft_texture_filter {
    WEFT_FILTER_DEFAULT, // closest for int32 and uint32, which have no other; else linear
    WEFT_FILTER_CLOSEST,
    WEFT_FILTER_LINEAR,
} weft_texture_filter;

// What lies beyond an edge. A GPU clamps where coordinates that count texels would wrap or mirror.
typedef enum weft_texture_address {
    WEFT_ADDRESS_CLAMP,
    WEFT_ADDRESS_WRAP,
    WEFT_ADDRESS_MIRROR,
    WEFT_ADDRESS_BORDER, // zeros
} weft_texture_address;

enum { WEFT_ALL_LEVELS = -1 };

typedef struct weft_texture_desc {
    int ndim;            // 1 to 3
    weft_device *device; // default: that of weft_device_get(NULL)

    // The first texels, which are copied: an array on any device, of shape ([depth, ][height, ]width). The
    // channels are the components of a vector, or one more dimension. Without it, the texels are zeros.
    weft_array *data;
    // In place of `data`: a CUarray of the device to sample. It must outlive the texture, unless it is that
    // of another weft_texture.
    void *cuda_array;
    // Where one of those two is given, these may be left out, and must agree with it.
    int64_t size[3];         // width, height and depth
    int channels;            // 1, 2 or 4
    const weft_type *scalar; // an integer of up to 32 bits, float16 or float32

    weft_texture_filter filter, mip_filter;
    weft_texture_address address[3];
    bool counts_texels; // coordinates run from 0 to the size, and not to 1
    // Default 1. Further levels are made from `data`, by halving, and then no level can be copied.
    int level_count;
    bool surface_access; // on a GPU: native code can write it, through `cuda_surface`
} weft_texture_desc;

// It reads `data` back to make mipmaps, which a GPU cannot do while it captures.
WEFT_CHECKED weft_status weft_texture_create(const weft_texture_desc *desc, weft_texture **out);
// The texture with an id, if anything keeps it alive.
WEFT_CHECKED weft_status weft_texture_find(uint64_t id, weft_texture **out);
WEFT_API void weft_texture_release(weft_texture *texture);

// A texture as kernels and structs have it.
typedef struct weft_texture_value {
    weft_array_field anchor;
    uint64_t id;
    int32_t size[3];
} weft_texture_value;

typedef struct weft_texture_info {
    weft_texture_desc desc; // with no default left open, and without `data`
    const weft_type *type;
    weft_texture_value value;
    // The array of a texture's value: pass it among those of a struct argument, and to weft_array_hold.
    weft_array *anchor;
    // On a GPU: a CUtexObject, and with `surface_access` a CUsurfObject. With mipmaps there is no surface,
    // and no `desc.cuda_array`.
    uint64_t cuda_texture, cuda_surface;
} weft_texture_info;

// Valid as long as `texture`.
WEFT_API const weft_texture_info *weft_texture_describe(const weft_texture *texture);
// Texture1D, Texture2D or Texture3D. NULL, with the error text set, for another `ndim`.
WEFT_API const weft_type *weft_type_texture(int ndim);
// Valid as long as `texture`.
WEFT_API weft_arg weft_arg_texture(const weft_texture *texture);

// These copy all texels, as weft_array_copy does: in stream order, into graphs, and with a tape saving what
// it needs. The other side has the texture's size, channels and scalar, and may be on any device.
WEFT_CHECKED weft_status weft_texture_write(weft_texture *texture, weft_array *source);
WEFT_CHECKED weft_status weft_texture_read(weft_texture *texture, weft_array *dest);
WEFT_CHECKED weft_status weft_texture_copy(weft_texture *dest, weft_texture *source);
// Announces a write that Weft cannot see, as through the surface, so that a tape saves the texels first.
WEFT_CHECKED weft_status weft_texture_mark_write(weft_texture *texture);

#endif
