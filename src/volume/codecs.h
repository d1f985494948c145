// The compression in NanoVDB files. A decoder fills its output exactly, or fails.
#ifndef WEFT_VOLUME_CODECS_H
#define WEFT_VOLUME_CODECS_H

#include "base/base.h"

// No input grows by more than this factor when it is decoded.
enum { CODEC_MOST_GROWTH = 1100 };

// The room that either encoder needs.
static inline size_t codec_bound(size_t size_bytes) { return size_bytes + size_bytes / 128 + 64; }

// ---- zip.c: a zlib stream, through the system's library

weft_status zip_decode(const char *in, size_t in_bytes, char *out, size_t out_bytes);
weft_status zip_encode(const char *in, size_t in_bytes, char *out, size_t *out_bytes);

// ---- blosc.c: one chunk of Blosc 1

enum { BLOSC_MOST_BYTES = 1 << 30 }; // NanoVDB starts a new chunk after this many

// What a chunk claims to hold; 0 if it is too short to say.
size_t blosc_decoded_bytes(const char *in, size_t in_bytes);
weft_status blosc_decode(const char *in, size_t in_bytes, char *out, size_t out_bytes);
weft_status blosc_encode(const char *in, size_t in_bytes, char *out, size_t *out_bytes);

#endif
