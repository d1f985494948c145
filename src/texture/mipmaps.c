// Each level of a texture is the one before it, averaged over pairs of texels along each axis that has two.
// An odd last texel is left out.
#include "compiler/ir/ir.h"
#include "texture/texture.h"

#include <math.h>

typedef struct level {
    char *texels;
    int64_t size[3];
} level;

static level level_at(const image_format *f, char *texels, int number) {
    return (level){texels + image_level_start(f, number) * f->texel_bytes,
                   {image_extent(f, number, 0), image_extent(f, number, 1), image_extent(f, number, 2)}};
}

static char *texel_at(const image_format *f, const level *l, int64_t x, int64_t y, int64_t z) {
    return l->texels + ((z * l->size[1] + y) * l->size[0] + x) * f->texel_bytes;
}

static double read_channel(weft_scalar scalar, const char *at) {
    uint64_t bits = scalar_read(scalar, at);
    return scalar_is_float(scalar) ? scalar_to_real(scalar, bits) : (double)(int64_t)bits;
}

static void write_channel(weft_scalar scalar, double mean, char *at) {
    scalar_write(scalar,
                 scalar_is_float(scalar) ? scalar_from_real(scalar, mean)
                                         : scalar_from_int(scalar, (int64_t)nearbyint(mean)),
                 at);
}

static void average(const image_format *f, const level *fine, const int64_t at[3], char *out) {
    size_t channel_bytes = scalar_bytes(f->scalar);
    double sums[4] = {0};
    int count = 0;
    for (int64_t z = 2 * at[2]; z < min_i64(2 * at[2] + 2, fine->size[2]); z++) {
        for (int64_t y = 2 * at[1]; y < min_i64(2 * at[1] + 2, fine->size[1]); y++) {
            for (int64_t x = 2 * at[0]; x < min_i64(2 * at[0] + 2, fine->size[0]); x++, count++) {
                const char *texel = texel_at(f, fine, x, y, z);
                for (int c = 0; c < f->channels; c++)
                    sums[c] += read_channel(f->scalar, texel + c * channel_bytes);
            }
        }
    }
    for (int c = 0; c < f->channels; c++) write_channel(f->scalar, sums[c] / count, out + c * channel_bytes);
}

void make_mipmaps(const image_format *format, char *texels) {
    for (int number = 1; number < format->level_count; number++) {
        level fine = level_at(format, texels, number - 1), coarse = level_at(format, texels, number);
        for (int64_t z = 0; z < coarse.size[2]; z++) {
            for (int64_t y = 0; y < coarse.size[1]; y++) {
                for (int64_t x = 0; x < coarse.size[0]; x++)
                    average(format, &fine, (int64_t[]){x, y, z}, texel_at(format, &coarse, x, y, z));
            }
        }
    }
}
