// Blosc 1 chunks. Few systems have the library, and the format is small: a header, the start of each block,
// and the blocks. A block's bytes may be grouped by their place in an element, and each group is a stream of
// its own.
#include "volume/codecs.h"

typedef struct chunk_header {
    uint8_t version, codec_version, flags, element_bytes;
    uint32_t decoded_bytes, block_bytes, encoded_bytes;
} chunk_header;

enum { SHUFFLED = 1, STORED = 2, BIT_SHUFFLED = 4, UNSPLIT = 16, CODEC_SHIFT = 5 };
enum { BLOSCLZ, LZ4, SNAPPY, ZLIB, ZSTD };

static weft_status damaged(void) { return FAIL(WEFT_IO_ERROR, "Blosc data is damaged"); }

static uint32_t load_u32(const void *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

// Reads `in` as a matrix, row by row. Bytes after its end stay where they are.
static void transpose_bytes(const char *in, char *out, size_t size_bytes, size_t rows, size_t columns) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++)
            out[column * rows + row] = in[row * columns + column];
    }
    memcpy(out + rows * columns, in + rows * columns, size_bytes - rows * columns);
}

// ---- Decoding

typedef struct stream {
    const uint8_t *in, *in_end;
    char *start, *out, *out_end;
    bool has_failed;
} stream;

static size_t next_byte(stream *s) {
    s->has_failed |= s->in == s->in_end;
    return s->has_failed ? 0 : *s->in++;
}

// A length that has its largest value goes on in the bytes that follow, up to one that is not 255.
static size_t full_length(stream *s, size_t length, size_t largest) {
    for (size_t more = length == largest ? 255 : 0; more == 255; length += more) more = next_byte(s);
    return length;
}

static void copy_literals(stream *s, size_t count) {
    s->has_failed |= count > (size_t)(s->in_end - s->in) || count > (size_t)(s->out_end - s->out);
    if (s->has_failed) return;
    memcpy(s->out, s->in, count);
    s->in += count;
    s->out += count;
}

static void copy_match(stream *s, size_t distance, size_t count) {
    s->has_failed |=
        !distance || distance > (size_t)(s->out - s->start) || count > (size_t)(s->out_end - s->out);
    if (s->has_failed) return;
    // A match may reach into what it writes, so the part that can be copied at once doubles.
    const char *from = s->out - distance;
    for (char *end = s->out + count; s->out < end;) {
        size_t part = (size_t)min_i64(s->out - from, end - s->out);
        memcpy(s->out, from, part);
        s->out += part;
    }
}

static void decode_lz4(stream *s) {
    while (!s->has_failed) {
        size_t token = next_byte(s);
        copy_literals(s, full_length(s, token >> 4, 15));
        if (s->in == s->in_end) return;
        size_t distance = next_byte(s);
        distance |= next_byte(s) << 8;
        copy_match(s, distance, full_length(s, token & 15, 15) + 4);
    }
}

static void decode_blosclz(stream *s) {
    enum { FAR = 8191 };
    for (size_t token = next_byte(s) & 31; !s->has_failed; token = next_byte(s)) {
        if (token < 32) {
            copy_literals(s, token + 1);
        } else {
            size_t count = full_length(s, token >> 5, 7) + 2, distance = (token & 31) << 8 | next_byte(s);
            if (distance == FAR) {
                distance += next_byte(s) << 8;
                distance += next_byte(s);
            }
            copy_match(s, distance + 1, count);
        }
        if (s->in == s->in_end) return;
    }
}

static weft_status decode_stream(int codec, const char *in, size_t in_bytes, char *out, size_t out_bytes) {
    stream s = {(const uint8_t *)in, (const uint8_t *)in + in_bytes, out, out, out + out_bytes};
    if (in_bytes == out_bytes)
        copy_literals(&s, in_bytes);
    else if (codec == ZLIB)
        return zip_decode(in, in_bytes, out, out_bytes);
    else if (codec == LZ4)
        decode_lz4(&s);
    else
        decode_blosclz(&s);
    return s.has_failed || s.out != s.out_end ? damaged() : WEFT_OK;
}

static weft_status decode_block(const chunk_header *h, const char *in, size_t at, char *out,
                                size_t size_bytes) {
    bool is_split = !(h->flags & UNSPLIT) && size_bytes == h->block_bytes && h->element_bytes <= 16 &&
                    size_bytes / h->element_bytes >= 128;
    size_t streams = is_split ? h->element_bytes : 1, each = size_bytes / streams;
    if (size_bytes % streams) return damaged();
    for (size_t i = 0; i < streams; i++) {
        if (at + 4 > h->encoded_bytes) return damaged();
        size_t length = load_u32(in + at);
        if (length > h->encoded_bytes - at - 4) return damaged();
        WEFT_TRY(decode_stream(h->flags >> CODEC_SHIFT, in + at + 4, length, out + i * each, each));
        at += 4 + length;
    }
    return WEFT_OK;
}

size_t blosc_decoded_bytes(const char *in, size_t in_bytes) {
    return in_bytes < sizeof(chunk_header) ? 0 : load_u32(in + offsetof(chunk_header, decoded_bytes));
}

weft_status blosc_decode(const char *in, size_t in_bytes, char *out, size_t out_bytes) {
    chunk_header h;
    if (in_bytes < sizeof h) return damaged();
    memcpy(&h, in, sizeof h);
    if (h.version != 2 || h.decoded_bytes != out_bytes || h.encoded_bytes > in_bytes || !h.block_bytes ||
        !h.element_bytes)
        return damaged();
    if (h.flags & STORED) {
        if (h.encoded_bytes != sizeof h + out_bytes) return damaged();
        memcpy(out, in + sizeof h, out_bytes);
        return WEFT_OK;
    }
    int codec = h.flags >> CODEC_SHIFT;
    const char *unread = h.flags & BIT_SHUFFLED ? "a shuffle of bits" : NULL;
    if (codec == SNAPPY) unread = "Snappy";
    if (codec >= ZSTD) unread = "Zstandard";
    if (unread)
        return FAIL(WEFT_UNIMPLEMENTED, "Weft reads Blosc data with LZ4, BloscLZ or zlib, but this uses %s",
                    unread);
    size_t blocks = (out_bytes + h.block_bytes - 1) / h.block_bytes;
    if (h.block_bytes > out_bytes || sizeof h + 4 * blocks > h.encoded_bytes) return damaged();
    char *shuffled = h.flags & SHUFFLED ? malloc(h.block_bytes) : NULL;
    weft_status status = h.flags & SHUFFLED && !shuffled ? OUT_OF_MEMORY() : WEFT_OK;
    for (size_t i = 0; i < blocks && status == WEFT_OK; i++) {
        char *block = out + i * h.block_bytes;
        size_t size = (size_t)min_i64(h.block_bytes, out + out_bytes - block);
        status = decode_block(&h, in, load_u32(in + sizeof h + 4 * i), shuffled ? shuffled : block, size);
        if (shuffled && status == WEFT_OK)
            transpose_bytes(shuffled, block, size, h.element_bytes, size / h.element_bytes);
    }
    free(shuffled);
    return status;
}

// ---- Encoding, with LZ4 on shuffled words

enum { BLOCK_BYTES = 1 << 18, HASH_BITS = 13 };

static char *put_length(char *out, size_t length) {
    if (length < 15) return out;
    for (length -= 15; length >= 255; length -= 255) *out++ = (char)255;
    *out++ = (char)length;
    return out;
}

static char *put_literals(char *out, const char *literals, size_t count, size_t match_length) {
    *out++ = (char)(min_i64((int64_t)count, 15) << 4 | min_i64((int64_t)match_length, 15));
    out = put_length(out, count);
    memcpy(out, literals, count);
    return out + count;
}

// Takes the first match that it finds. LZ4 lets none start in the last 12 bytes, or reach into the last 5.
static size_t encode_lz4(const char *in, size_t size_bytes, char *start) {
    uint32_t latest[1 << HASH_BITS] = {0};
    char *out = start;
    size_t done = 0;
    for (size_t at = 1; at + 12 < size_bytes;) {
        uint32_t word = load_u32(in + at), *seen = &latest[word * 2654435761u >> (32 - HASH_BITS)];
        size_t from = *seen, distance = at - from, length = 4;
        *seen = (uint32_t)at;
        if (distance > UINT16_MAX || load_u32(in + from) != word) {
            at += 1 + (at - done) / 64;
            continue;
        }
        while (at + length + 5 < size_bytes && in[from + length] == in[at + length]) length++;
        out = put_literals(out, in + done, at - done, length - 4);
        *out++ = (char)distance;
        *out++ = (char)(distance >> 8);
        out = put_length(out, length - 4);
        done = at += length;
    }
    return (size_t)(put_literals(out, in + done, size_bytes - done, 0) - start);
}

weft_status blosc_encode(const char *in, size_t in_bytes, char *out, size_t *out_bytes) {
    chunk_header h = {2,
                      1,
                      SHUFFLED | UNSPLIT | LZ4 << CODEC_SHIFT,
                      4,
                      (uint32_t)in_bytes,
                      (uint32_t)min_i64(BLOCK_BYTES, (int64_t)in_bytes)};
    char *shuffled = malloc(BLOCK_BYTES);
    if (!shuffled) return OUT_OF_MEMORY();
    size_t blocks = (in_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES;
    uint32_t at = (uint32_t)(sizeof h + 4 * blocks);
    for (size_t i = 0; i < blocks; i++) {
        uint32_t size = (uint32_t)min_i64(BLOCK_BYTES, (int64_t)(in_bytes - i * BLOCK_BYTES));
        transpose_bytes(in + i * BLOCK_BYTES, shuffled, size, size / 4, 4);
        uint32_t length = (uint32_t)encode_lz4(shuffled, size, out + at + 4);
        if (length >= size) memcpy(out + at + 4, shuffled, length = size);
        memcpy(out + sizeof h + 4 * i, &at, 4);
        memcpy(out + at, &length, 4);
        at += 4 + length;
    }
    free(shuffled);
    *out_bytes = h.encoded_bytes = at;
    memcpy(out, &h, sizeof h);
    return WEFT_OK;
}
