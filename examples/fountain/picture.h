// Draws dots, and saves them as a PNG file with no library.
#ifndef FOUNTAIN_PICTURE_H
#define FOUNTAIN_PICTURE_H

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

#endif
