// Arrays that stand for a GPU's images.
//
// Such an array has addresses of its own, at which there is no memory. It can only be copied, and only whole.
// That is enough for queues, graphs and tapes to order, keep, save and restore an image as they do any array.
#ifndef WEFT_RUNTIME_ARRAYS_IMAGES_H
#define WEFT_RUNTIME_ARRAYS_IMAGES_H

#include "runtime/arrays/array.h"

// An array of `word_count` uint32. It takes over the reference to `image`, also on failure.
weft_status image_array_create(device_image *image, int64_t word_count, weft_array **out);
// Fails for an image that OpenGL has lent, if that has it back or work is being captured.
weft_status image_check_use(const device_image *image);
// For array_copy_values, where either side stands for an image.
weft_status image_array_copy(const weft_array *dest, const weft_array *source);

#endif
