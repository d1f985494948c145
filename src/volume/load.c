// Volumes from files and from memory, and back to files.
#include "runtime/arrays/copy.h"
#include "volume/volume.h"

// Takes over the memory of `grids`, which on the CPU becomes the volume's.
static weft_status upload(blob grids, weft_device *device, weft_volume **out) {
    weft_array *host, *bytes = NULL;
    weft_device *cpu;
    weft_status status = weft_device_get("cpu", &cpu);
    if (status == WEFT_OK && !device) status = weft_device_get(NULL, &device);
    if (status != WEFT_OK) {
        free(grids.data);
        return status;
    }
    WEFT_TRY(weft_array_wrap(
        &(weft_array_desc){weft_type_scalar(WEFT_UINT8), cpu, .shape = {(int64_t)grids.size_bytes}},
        &(weft_foreign_memory){grids.data, .release = free, .owner = grids.data}, &host));
    if (device != cpu) status = volume_bytes_create(device, grids.size_bytes, false, &bytes);
    if (bytes) status = weft_array_write(bytes, grids.data, grids.size_bytes);
    if (status == WEFT_OK) status = volume_from_grid(bytes ? bytes : host, grids.data, grids.size_bytes, out);
    weft_array_release(bytes);
    weft_array_release(host);
    return status;
}

// So that no grid of a file that loads is damaged.
static weft_status check_later_grids(blob grids) {
    for (size_t at = 0; (at += ((const vdb_header *)(grids.data + at))->size_bytes) < grids.size_bytes;) {
        weft_status status = vdb_check(grids.data + at, grids.size_bytes - at, &(vdb_summary){0});
        if (status != WEFT_UNIMPLEMENTED) WEFT_TRY(status);
    }
    return WEFT_OK;
}

weft_status weft_volume_decode(const void *bytes, size_t size_bytes, weft_device *device, weft_volume **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(bytes || !size_bytes);
    blob grids = {0};
    weft_status status = vdb_file_decode(bytes ? bytes : "", size_bytes, &grids);
    if (status == WEFT_OK) status = check_later_grids(grids);
    if (status == WEFT_OK) return upload(grids, device, out);
    free(grids.data);
    return status;
}

weft_status weft_volume_load(const char *path, weft_device *device, weft_volume **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(path);
    blob file;
    WEFT_TRY(file_read(path, &file));
    weft_status status = weft_volume_decode(file.data, file.size_bytes, device, out);
    if (status != WEFT_OK) error_annotate("in %s", path);
    free(file.data);
    return status;
}

// ---- Memory

static weft_status download(const weft_array *bytes, size_t size_bytes, char **out) {
    *out = malloc(size_bytes + 1);
    return *out ? volume_peek(bytes->info.device, bytes->info.data, size_bytes, *out) : OUT_OF_MEMORY();
}

static weft_status peek_grid_size(weft_device *device, const void *address, size_t room_bytes, size_t *out) {
    vdb_header h = {0};
    if (room_bytes >= sizeof h) WEFT_TRY(volume_peek(device, address, sizeof h, &h));
    *out = h.size_bytes;
    return vdb_check_header(&h, room_bytes);
}

// Releases `bytes`, an array of uint8, once `status` has made it.
static weft_status share(weft_status status, weft_array *bytes, weft_volume **out) {
    size_t size_bytes = 0;
    char *copy = NULL;
    if (status == WEFT_OK && (uintptr_t)bytes->info.data % 8)
        status =
            FAIL(WEFT_INVALID_ARGUMENT, "a grid must start at a multiple of 8 bytes, unless it is copied");
    if (status == WEFT_OK && bytes->info.read_only)
        status = FAIL(WEFT_MISMATCH, "a volume cannot share read-only memory, since kernels may store to it");
    if (status == WEFT_OK)
        status = peek_grid_size(bytes->info.device, bytes->info.data, (size_t)bytes->info.size, &size_bytes);
    if (status == WEFT_OK && !device_is_host(bytes->info.device)) status = download(bytes, size_bytes, &copy);
    if (status == WEFT_OK) status = volume_from_grid(bytes, copy ? copy : bytes->info.data, size_bytes, out);
    free(copy);
    weft_array_release(bytes);
    return status;
}

weft_status weft_volume_from_bytes(weft_array *bytes, bool copy, weft_volume **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(bytes);
    if (!bytes->info.is_contiguous)
        return FAIL(WEFT_MISMATCH, "expected a contiguous array with the bytes of a grid");
    size_t size_bytes = (size_t)bytes->info.size * bytes->info.type->size_bytes;
    if (!size_bytes) return VDB_DAMAGED("it is empty");
    weft_array *flat, *own = NULL;
    WEFT_TRY(volume_bytes_view(bytes, 0, weft_type_scalar(WEFT_UINT8), (int64_t)size_bytes, &flat));
    if (!copy) return share(WEFT_OK, flat, out);
    weft_status status = volume_bytes_create(bytes->info.device, size_bytes, false, &own);
    if (status == WEFT_OK) status = array_copy_values(own, flat);
    weft_array_release(flat);
    return share(status, own, out);
}

weft_status weft_volume_from_address(void *address, size_t size_bytes, weft_device *device,
                                     weft_volume **out) {
    REQUIRE(out);
    *out = NULL;
    if (!address) return FAIL(WEFT_MISMATCH, "expected the address of a grid, but found 0");
    if (!device) WEFT_TRY(weft_device_get(NULL, &device));
    if (!size_bytes) WEFT_TRY(peek_grid_size(device, address, INT64_MAX, &size_bytes));
    weft_array *bytes = NULL;
    weft_status status = wrap_bytes(device, address, size_bytes, &bytes);
    return share(status, bytes, out);
}

weft_status weft_volume_next_grid(weft_volume *volume, weft_volume **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(volume);
    const weft_volume_info *v = &volume->info;
    int64_t rest = v->bytes->info.size - (int64_t)v->size_bytes;
    if (v->grid_index + 1 >= v->grid_count || !rest) return WEFT_OK;
    weft_array *bytes = NULL;
    weft_status status = volume_bytes_view(v->bytes, v->size_bytes, v->bytes->info.type, rest, &bytes);
    return share(status, bytes, out);
}

// ---- Saving

weft_status weft_volume_save(weft_volume *volume, const char *path, weft_codec codec) {
    REQUIRE(volume);
    REQUIRE(path);
    if ((unsigned)codec > WEFT_CODEC_BLOSC)
        return FAIL(WEFT_INVALID_ARGUMENT, "%d is not a codec", (int)codec);
    if (volume->info.grid_index)
        return FAIL(WEFT_MISMATCH, "this is grid %d of a sequence; save the first, which writes them all",
                    volume->info.grid_index);
    size_t size_bytes = (size_t)volume->info.bytes->info.size;
    char *grids = NULL;
    blob file = {0};
    weft_status status = download(volume->info.bytes, size_bytes, &grids);
    if (status == WEFT_OK) status = vdb_file_encode(grids, size_bytes, codec, &file);
    if (status == WEFT_OK) status = file_write(path, file.data, file.size_bytes);
    free(grids);
    free(file.data);
    return status;
}
