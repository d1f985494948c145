// The parts of a texture.
#ifndef WEFT_TEXTURE_TEXTURE_H
#define WEFT_TEXTURE_TEXTURE_H

#include "runtime/arrays/images.h"
#include "runtime/objects/object.h"

typedef struct texture_object {
    object object;
    weft_texture_desc desc; // as in weft_texture_info
    image_format format;
    weft_array *words;        // all levels, one after the other; on a GPU it stands for the image
    image_samplers *samplers; // NULL on the CPU
    atomic_bool is_complete;  // another thread can find it by its id before that
} texture_object;

// The anchor holds the object, which therefore cannot hold the anchor.
struct weft_texture {
    weft_texture_info info;
    texture_object *object;
};

// ---- format.c

// Fills in the defaults, and checks that the options go together.
weft_status texture_resolve(const weft_texture_desc *given, weft_texture_desc *out, image_format *out_format);
// The format of a texture of `ndim` dimensions with the array's texels.
weft_status format_of_array(const weft_array *array, int ndim, image_format *out);
// Fails unless they have the same size, channels and scalar. `name` says what the second belongs to.
weft_status formats_match(const image_format *own, const image_format *other, const char *name);

// ---- descriptor.c

weft_status texture_publish(texture_object *t);

// ---- copies.c

// Gives a new texture its texels, in all levels: those of `data`, or zeros.
weft_status texture_fill(texture_object *t, weft_array *data);

// ---- mipmaps.c

// `texels` has the first level, and room for the others.
void make_mipmaps(const image_format *format, char *texels);

#endif
