// Draws dots and fields, and saves them as a PNG file with no library.
#ifndef EXAMPLES_PICTURE_H
#define EXAMPLES_PICTURE_H

#include <stdbool.h>

typedef struct colour {
    unsigned char red, green, blue;
} colour;

typedef struct picture {
    int width, height; // a row is under 64 KiB
    colour *pixels;
} picture;

void picture_dot(picture *p, float x, float y, float radius, colour c, float opacity);
bool picture_save(const picture *p, const char *path);

// Saves a square of `size` by `size` values, which are `stride` floats apart, as `offset + gain * value` on a
// ramp from night blue (0) through teal to white (1).
bool picture_save_field(const float *values, int size, int stride, float offset, float gain,
                        const char *path);

#endif
