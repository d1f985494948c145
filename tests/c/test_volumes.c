// Volumes through the C API, and the reader on damaged files.
#include "harness.h"

#include <unistd.h>

static const int32_t VOXELS[3][3] = {{9, 0, 1}, {0, 3, 0}, {9, 0, 0}};

static weft_volume *build(weft_device *device, weft_volume_desc desc) {
    weft_volume_points points = {make_array(device, "vec3i", 3, VOXELS)};
    weft_volume *volume;
    desc.voxel_size[0] = desc.voxel_size[1] = desc.voxel_size[2] = 0.5;
    OK(weft_volume_create(&desc, &points, &volume));
    weft_array_release(points.points);
    return volume;
}

static void values_are_written_and_sampled(weft_device *device) {
    weft_kernel *sample = make_kernel("@wp.kernel\n"
                                      "def k(v: wp.uint64, out: wp.array[float]):\n"
                                      "    p = wp.volume_world_to_index(v, wp.vec3(3.75, 0.0, -0.25))\n"
                                      "    out[0] = wp.volume_sample_f(v, p, wp.Volume.LINEAR)\n");
    weft_volume *volume = build(device, (weft_volume_desc){weft_type_named("float32"), &(float){1}});
    weft_array *flat = make_array(device, "float32", 2, (float[]){4, 6}), *dense;
    OK(weft_array_reshape(flat, 3, (int64_t[]){2, 1, 1}, &dense));
    OK(weft_volume_write(volume, (int32_t[]){7, 0, 0}, dense));
    FAILS(weft_volume_write(volume, (int32_t[]){7, 0, 0}, flat), WEFT_MISMATCH, "three-dimensional");
    OK(LAUNCH(sample, device, 1, VALUE("uint64", uint64_t, weft_volume_describe(volume)->id), ARRAY(flat)));
    float found[2];
    OK(weft_array_read(flat, found, sizeof found));
    CHECK(found[0] == 3);
    weft_array_release(dense);
    weft_array_release(flat);
    weft_volume_release(volume);
    weft_kernel_release(sample);
}

static void a_rebuild_reports_what_does_not_fit(weft_device *device) {
    weft_volume *volume =
        build(device, (weft_volume_desc){.by_voxels = true, .rebuildable = true, .capacity = {3, 2, 1, 1}});
    weft_array *voxels = make_array(device, "vec3i", 3, NULL),
               *status = make_array(device, "uint32", 1, NULL);
    int32_t found[3][3];
    OK(weft_volume_voxels(volume, voxels));
    OK(weft_array_read(voxels, found, sizeof found));
    CHECK(!memcmp(found, (int32_t[]){0, 3, 0, 9, 0, 0, 9, 0, 1}, sizeof found));

    OK(weft_array_write(voxels, (int32_t[]){0, 0, 0, 8, 0, 0, 16, 0, 0}, sizeof found));
    OK(weft_volume_rebuild(volume, &(weft_volume_points){voxels, .status = status}));
    uint32_t bits;
    weft_volume_counts counts;
    OK(weft_array_read(status, &bits, sizeof bits));
    OK(weft_volume_count(volume, &counts));
    CHECK(bits == WEFT_VOLUME_TOO_MANY_TILES && counts.voxels == 2 && counts.tiles == 2);
    weft_array_release(status);
    weft_array_release(voxels);
    weft_volume_release(volume);
}

// ---- Damage

static size_t random_below(size_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(state >> 33) % limit;
}

static char *saved_bytes(weft_volume *volume, weft_codec codec, size_t *out_size) {
    enum { MOST_BYTES = 1 << 20 };
    char path[] = "/tmp/weft-volume-XXXXXX", *bytes = malloc(MOST_BYTES);
    CHECK(bytes && close(mkstemp(path)) == 0);
    OK(weft_volume_save(volume, path, codec));
    weft_volume *loaded;
    OK(weft_volume_load(path, NULL, &loaded));
    CHECK(weft_volume_describe(loaded)->counts.tiles == 2);
    weft_volume_release(loaded);
    FILE *file = fopen(path, "rb");
    CHECK(file);
    *out_size = fread(bytes, 1, MOST_BYTES, file);
    CHECK(fclose(file) == 0 && unlink(path) == 0);
    return bytes;
}

// Whatever loads can be listed. Returns whether it did load.
static bool try_file(const char *bytes, size_t size_bytes, size_t damaged_at) {
    char *copy = malloc(size_bytes);
    CHECK(copy);
    memcpy(copy, bytes, size_bytes);
    if (damaged_at < size_bytes) copy[damaged_at] = (char)(copy[damaged_at] ^ 1 << random_below(8));
    weft_volume *volume;
    bool loads = weft_volume_decode(copy, size_bytes, the_cpu(), &volume) == WEFT_OK;
    free(copy);
    CHECK(loads == (volume != NULL));
    if (!loads) return false;
    weft_array *voxels = make_array(the_cpu(), "vec3i", weft_volume_describe(volume)->counts.voxels, NULL);
    OK(weft_volume_voxels(volume, voxels));
    weft_array_release(voxels);
    weft_volume_release(volume);
    return true;
}

static void damaged_files_are_refused_or_safe(void) {
    weft_volume *volume = build(the_cpu(), (weft_volume_desc){.by_voxels = true});
    for (int codec = WEFT_CODEC_NONE; codec <= WEFT_CODEC_BLOSC; codec++) {
        size_t size, refused = 0;
        char *bytes = saved_bytes(volume, (weft_codec)codec, &size);
        CHECK(try_file(bytes, size, size));
        for (int i = 0; i < 50; i++) CHECK(!try_file(bytes, 1 + random_below(size - 1), size));
        // Without compression, the headers are at the start and the leaves at the end.
        for (int i = 0; i < 500; i++) {
            size_t at = codec ? random_below(size) : (size - 192 + random_below(1300)) % size;
            refused += !try_file(bytes, size, at);
        }
        CHECK(refused > 50);
        free(bytes);
    }
    weft_volume_release(volume);
}

int main(void) {
    on_each_device(values_are_written_and_sampled);
    on_each_device(a_rebuild_reports_what_does_not_fit);
    damaged_files_are_refused_or_safe();
}
