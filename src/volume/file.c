// NanoVDB files. A file is segments, each a header, a record and a name for each grid, and then the grids. A
// compressed grid is chunks that start with their size. A file may also be grids as they lie in memory.
#include "volume/codecs.h"
#include "volume/nanovdb.h"

typedef struct segment_header {
    char magic[8];
    uint32_t version;
    uint16_t grid_count, codec;
} segment_header;

typedef struct grid_record {
    uint64_t size_bytes, stored_bytes, name_key, voxel_count;
    uint32_t type, grid_class;
    double world_bounds[6];
    vdb_bounds bounds;
    double voxel_size[3];
    uint32_t name_bytes, node_counts[4], active_slot_counts[3];
    uint16_t codec, feature_count;
    uint32_t version;
} grid_record;

_Static_assert(sizeof(grid_record) == 176, "the record of a grid");

// Room for `more` bytes after the end of `b`, or NULL.
static char *reserve(blob *b, size_t more) {
    char *data = realloc(b->data, b->size_bytes + more + 1);
    if (data) b->data = data;
    return data ? data + b->size_bytes : NULL;
}

// Stores do not keep a checksum right, so it goes.
static void number_grids(char *grids, size_t size_bytes, unsigned count) {
    for (size_t at = 0, index = 0; at < size_bytes; index++) {
        vdb_header *h = (vdb_header *)(grids + at);
        h->grid_index = (unsigned)index;
        h->grid_count = count;
        h->checksum = VDB_NO_CHECKSUM;
        at += h->size_bytes;
    }
}

// ---- Reading

typedef struct reader {
    const char *at, *end;
} reader;

static size_t left(const reader *r) { return (size_t)(r->end - r->at); }

// `out` may be NULL.
static weft_status take(reader *r, size_t size_bytes, void *out) {
    if (size_bytes > left(r)) return VDB_DAMAGED("it ends at least %zu bytes early", size_bytes - left(r));
    if (out) memcpy(out, r->at, size_bytes);
    r->at += size_bytes;
    return WEFT_OK;
}

static weft_status decode_chunks(reader *r, weft_codec codec, char *out, size_t size_bytes) {
    for (size_t done = 0, part; done < size_bytes; done += part) {
        uint64_t length;
        WEFT_TRY(take(r, sizeof length, &length));
        const char *chunk = r->at;
        WEFT_TRY(take(r, length, NULL));
        part = codec == WEFT_CODEC_ZIP ? size_bytes : blosc_decoded_bytes(chunk, length);
        if (!part || part > size_bytes - done) return VDB_DAMAGED("a chunk does not fit its grid");
        WEFT_TRY((codec == WEFT_CODEC_ZIP ? zip_decode : blosc_decode)(chunk, length, out + done, part));
    }
    return WEFT_OK;
}

static weft_status read_grid(reader *r, weft_codec codec, size_t size_bytes, blob *grids) {
    if (size_bytes > left(r) * (codec ? CODEC_MOST_GROWTH : 1))
        return VDB_DAMAGED("it ends early: %zu bytes cannot hold a grid of %zu", left(r), size_bytes);
    char *grid = reserve(grids, size_bytes);
    if (!grid) return OUT_OF_MEMORY();
    WEFT_TRY(codec ? decode_chunks(r, codec, grid, size_bytes) : take(r, size_bytes, grid));
    const vdb_header *h = (const vdb_header *)grid;
    WEFT_TRY(vdb_check_header(h, size_bytes));
    if (h->size_bytes != size_bytes)
        return VDB_DAMAGED("a grid of %llu bytes is listed with %zu", h->size_bytes, size_bytes);
    grids->size_bytes += size_bytes;
    return WEFT_OK;
}

static weft_status take_record(reader *r, grid_record *out) {
    WEFT_TRY(take(r, sizeof *out, out));
    return take(r, out->name_bytes, NULL);
}

static weft_status read_segment(reader *r, blob *grids, unsigned *count) {
    segment_header s;
    WEFT_TRY(take(r, sizeof s, &s));
    if (memcmp(s.magic, "NanoVDB0", 8) != 0 && memcmp(s.magic, "NanoVDB2", 8) != 0)
        return FAIL(WEFT_IO_ERROR, "expected a NanoVDB file, but found %s",
                    memcmp(s.magic, " BDV", 4) == 0 ? "one of OpenVDB; convert it with nanovdb_convert"
                                                    : "bytes that do not start with \"NanoVDB\"");
    if (s.version >> 21 != 32)
        return FAIL(WEFT_IO_ERROR, "expected a file of NanoVDB 32, but found version %u", s.version >> 21);
    if (s.codec > WEFT_CODEC_BLOSC) return VDB_DAMAGED("%u is not the code of a codec", s.codec);
    reader records = *r;
    grid_record record;
    for (int i = 0; i < s.grid_count; i++) WEFT_TRY(take_record(r, &record));
    for (int i = 0; i < s.grid_count; i++) {
        WEFT_TRY(take_record(&records, &record));
        WEFT_TRY(read_grid(r, s.codec, record.size_bytes, grids));
    }
    *count += s.grid_count;
    return WEFT_OK;
}

// Older versions start a grid and a segment alike. A segment then has its first grid's size where a grid has
// its version and flags, and its stored size where a grid has its number and the count.
static bool starts_with_grid(const reader *r, vdb_header *out) {
    if (left(r) < sizeof *out) return false;
    memcpy(out, r->at, sizeof *out);
    return memcmp(out->magic, "NanoVDB1", 8) == 0 ||
           (memcmp(out->magic, "NanoVDB0", 8) == 0 && out->version >> 21 == 32 &&
            out->grid_index < out->grid_count);
}

weft_status vdb_file_decode(const char *bytes, size_t size_bytes, blob *out) {
    if (is_lfs_pointer(bytes, size_bytes))
        return FAIL(WEFT_IO_ERROR, "expected a NanoVDB file, but " LFS_ADVICE);
    reader r = {bytes, bytes + size_bytes};
    unsigned count = 0;
    do {
        vdb_header h;
        bool is_bare = starts_with_grid(&r, &h);
        WEFT_TRY(is_bare ? read_grid(&r, WEFT_CODEC_NONE, h.size_bytes, out) : read_segment(&r, out, &count));
        count += is_bare;
    } while (left(&r));
    if (!count) return FAIL(WEFT_IO_ERROR, "the NanoVDB file has no grids");
    number_grids(out->data, out->size_bytes, count);
    return WEFT_OK;
}

// ---- Writing

static weft_status put(blob *file, const void *data, size_t size_bytes) {
    char *at = reserve(file, size_bytes);
    if (!at) return OUT_OF_MEMORY();
    memcpy(at, data, size_bytes);
    file->size_bytes += size_bytes;
    return WEFT_OK;
}

// Readers compare this before the name, when they look for a grid.
static uint64_t name_key(const char *name, size_t length) {
    uint64_t key = 0;
    for (size_t i = 0; i < length; i++) key = key * 67 + (uint8_t)name[i] + (key >> 56);
    return key;
}

static weft_status put_record(blob *file, const char *grid, weft_codec codec) {
    const vdb_header *h = (const vdb_header *)grid;
    size_t length;
    const char *name = vdb_name(grid, &length);
    grid_record record = {h->size_bytes,
                          0,
                          name_key(name, length),
                          h->voxel_count,
                          h->type,
                          h->grid_class,
                          .bounds =
                              ((const vdb_root *)(grid + VDB_TREE + h->level_offsets[VDB_ROOT]))->bounds,
                          .name_bytes = (uint32_t)length + 1,
                          .node_counts[VDB_ROOT] = 1,
                          .codec = (uint16_t)codec,
                          .feature_count = (uint16_t)h->feature_count,
                          .version = h->version};
    memcpy(record.world_bounds, h->world_bounds, sizeof h->world_bounds);
    memcpy(record.voxel_size, h->voxel_size, sizeof h->voxel_size);
    memcpy(record.node_counts, h->node_counts, sizeof h->node_counts);
    memcpy(record.active_slot_counts, h->active_slot_counts, sizeof h->active_slot_counts);
    WEFT_TRY(put(file, &record, sizeof record));
    WEFT_TRY(put(file, name, length));
    return put(file, "", 1);
}

static weft_status put_grid(blob *file, const char *grid, size_t size_bytes, weft_codec codec) {
    if (!codec) return put(file, grid, size_bytes);
    for (size_t done = 0, part, length; done < size_bytes; done += part) {
        part = codec == WEFT_CODEC_ZIP ? size_bytes
                                       : (size_t)min_i64(BLOSC_MOST_BYTES, (int64_t)(size_bytes - done));
        char *at = reserve(file, 8 + codec_bound(part));
        if (!at) return OUT_OF_MEMORY();
        WEFT_TRY((codec == WEFT_CODEC_ZIP ? zip_encode : blosc_encode)(grid + done, part, at + 8, &length));
        memcpy(at, &(uint64_t){length}, 8);
        file->size_bytes += 8 + length;
    }
    return WEFT_OK;
}

weft_status vdb_file_encode(char *grids, size_t size_bytes, weft_codec codec, blob *out) {
    const vdb_header *first = (const vdb_header *)grids;
    segment_header s = {{'N', 'a', 'n', 'o', 'V', 'D', 'B', '0'}, first->version, 0, (uint16_t)codec};
    WEFT_TRY(put(out, &s, sizeof s));
    size_t end = 0;
    do {
        vdb_summary summary;
        if (s.grid_count++ == UINT16_MAX) return FAIL(WEFT_MISMATCH, "a file holds at most 65535 grids");
        WEFT_TRY(vdb_check(grids + end, size_bytes - end, &summary));
        WEFT_TRY(put_record(out, grids + end, codec));
        end += ((const vdb_header *)(grids + end))->size_bytes;
    } while (s.grid_count < first->grid_count && end < size_bytes);
    memcpy(out->data, &s, sizeof s);
    number_grids(grids, end, s.grid_count);

    size_t record_at = sizeof s;
    for (size_t at = 0; at < end;) {
        grid_record record;
        size_t before = out->size_bytes;
        memcpy(&record, out->data + record_at, sizeof record);
        WEFT_TRY(put_grid(out, grids + at, record.size_bytes, codec));
        record.stored_bytes = out->size_bytes - before;
        memcpy(out->data + record_at, &record, sizeof record);
        record_at += sizeof record + record.name_bytes;
        at += record.size_bytes;
    }
    return WEFT_OK;
}
