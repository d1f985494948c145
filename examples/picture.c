#include "picture.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned char mix(unsigned char from, unsigned char to, float share) {
    return (unsigned char)lroundf((float)from + share * (float)(to - from));
}

void picture_dot(picture *p, float x, float y, float radius, colour c, float opacity) {
    if (!(fabsf(x) < 1e6f && fabsf(y) < 1e6f)) return;
    for (int row = (int)(y - radius - 1); row <= (int)(y + radius + 1); row++) {
        for (int column = (int)(x - radius - 1); column <= (int)(x + radius + 1); column++) {
            float share = opacity * fminf(1, radius + 0.5f - hypotf((float)column - x, (float)row - y));
            if (share <= 0 || row < 0 || row >= p->height || column < 0 || column >= p->width) continue;
            colour *old = &p->pixels[row * p->width + column];
            *old = (colour){mix(old->red, c.red, share), mix(old->green, c.green, share),
                            mix(old->blue, c.blue, share)};
        }
    }
}

// A PNG chunk ends in the CRC-32 of its name and contents.
typedef struct writer {
    FILE *file;
    uint32_t crc;
} writer;

static void put(writer *w, const void *data, size_t count) {
    fwrite(data, 1, count, w->file);
    for (size_t i = 0; i < count; i++) {
        w->crc ^= ((const unsigned char *)data)[i];
        for (int bit = 0; bit < 8; bit++) w->crc = w->crc >> 1 ^ (w->crc & 1 ? 0xEDB88320u : 0);
    }
}

static void put_number(writer *w, uint32_t n) { put(w, (unsigned char[]){n >> 24, n >> 16, n >> 8, n}, 4); }

static void begin_chunk(writer *w, const char *name, uint32_t length) {
    put_number(w, length);
    w->crc = ~0u;
    put(w, name, 4);
}

// The pixels are a zlib stream with one uncompressed block for each row, and an Adler-32 sum.
bool picture_save(const picture *p, const char *path) {
    writer w = {fopen(path, "wb"), 0};
    if (!w.file) return false;
    put(&w, "\x89PNG\r\n\x1a\n", 8);
    begin_chunk(&w, "IHDR", 13);
    put_number(&w, (uint32_t)p->width);
    put_number(&w, (uint32_t)p->height);
    put(&w, "\x08\x02\0\0\0", 5);
    put_number(&w, ~w.crc);

    uint32_t row_bytes = 1 + 3 * (uint32_t)p->width, low = 1, high = 0;
    begin_chunk(&w, "IDAT", 6 + (uint32_t)p->height * (5 + row_bytes));
    put(&w, "\x78\x01", 2);
    for (int row = 0; row < p->height; row++) {
        const unsigned char *bytes = (const unsigned char *)&p->pixels[(size_t)row * (size_t)p->width];
        put(&w,
            (unsigned char[]){row == p->height - 1, row_bytes, row_bytes >> 8, ~row_bytes, ~row_bytes >> 8,
                              0},
            6);
        put(&w, bytes, row_bytes - 1);
        for (uint32_t i = 0; i < row_bytes; i++) {
            low = (low + (i ? bytes[i - 1] : 0)) % 65521;
            high = (high + low) % 65521;
        }
    }
    put_number(&w, high << 16 | low);
    put_number(&w, ~w.crc);
    begin_chunk(&w, "IEND", 0);
    put_number(&w, ~w.crc);
    bool written = !ferror(w.file);
    return fclose(w.file) == 0 && written;
}

static unsigned char ramp(float value, float power) {
    return (unsigned char)lroundf(255 * (powf(fminf(fmaxf(value, 0), 1), power) * 0.92f + 0.06f));
}

bool picture_save_field(const float *values, int size, int stride, float offset, float gain,
                        const char *path) {
    size_t count = (size_t)size * (size_t)size;
    picture p = {size, size, calloc(count, sizeof(colour))};
    if (!p.pixels) return false;
    for (size_t k = 0; k < count; k++) {
        float value = offset + gain * values[k * (size_t)stride];
        p.pixels[k] = (colour){ramp(value, 2.2f), ramp(value, 1), ramp(value, 0.6f)};
    }
    bool saved = picture_save(&p, path);
    free(p.pixels);
    return saved;
}
