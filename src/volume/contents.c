// A volume's tiles, voxels and values, as arrays.
#include "runtime/kernels/kernel.h"
#include "volume/volume.h"

#include <inttypes.h>

static weft_status list(const char *name, weft_volume *volume, volume_stage stage, int64_t count,
                        weft_array *out) {
    WEFT_TRY(volume_check_triples(out, WEFT_INT32, "vec3i, or n by 3 of int32"));
    if (out->info.shape[0] < count)
        return FAIL(WEFT_MISMATCH, "expected room for %" PRId64 " coordinates, but the array has %" PRId64,
                    count, out->info.shape[0]);
    ROUTINE(r, name, volume->info.device, .reads = {volume->info.bytes}, .writes = {out});
    stage_arguments a = volume->plan;
    a.out = out->info.data;
    a.out_count = count;
    return stage_run(&r, stage, &a);
}

weft_status weft_volume_tiles(weft_volume *volume, weft_array *out) {
    REQUIRE(volume);
    REQUIRE(out);
    return list("volume_tiles", volume, STAGE_list_tiles, volume->info.counts.tiles, out);
}

weft_status weft_volume_voxels(weft_volume *volume, weft_array *out) {
    REQUIRE(volume);
    REQUIRE(out);
    return list("volume_voxels", volume, STAGE_list_voxels, volume->info.counts.voxels, out);
}

static weft_status copy_box(weft_volume *volume, const int32_t origin[3], weft_array *dense, bool writes) {
    REQUIRE(volume);
    REQUIRE(origin);
    REQUIRE(dense);
    const weft_volume_info *v = &volume->info;
    const weft_array_info *d = &dense->info;
    if (!v->type) return FAIL(WEFT_MISMATCH, "a volume of type %s has no values to copy", v->type_name);
    if (d->type != v->type || d->ndim != 3 || d->device != v->device)
        return FAIL(WEFT_MISMATCH,
                    "expected a three-dimensional array of %s on %s, but found %s with shape %s on %s",
                    v->type->name, v->device->info.alias, d->type->name,
                    describe_shape(d->ndim, d->shape).chars, d->device->info.alias);
    const weft_type *types[] = {weft_type_scalar(WEFT_UINT64), weft_type_vector(WEFT_INT32, 3),
                                weft_type_array(d->type, 3)};
    weft_arg args[] = {weft_arg_value(types[0], &v->id), weft_arg_value(types[1], origin),
                       weft_arg_array(dense)};
    weft_launch_desc launch = {
        .device = v->device, .ndim = 3, .args = args, .arg_count = 3, .skip_tape = true};
    memcpy(launch.dim, d->shape, sizeof launch.dim);
    WEFT_TRY(library_kernel(writes ? KERNEL_VOLUME_WRITE : KERNEL_VOLUME_READ, &launch.kernel));
    WEFT_TRY(weft_kernel_specialize(launch.kernel, types, launch.arg_count, &launch.kernel));
    return weft_launch(&launch);
}

weft_status weft_volume_read(weft_volume *volume, const int32_t origin[3], weft_array *dense) {
    return copy_box(volume, origin, dense, false);
}

weft_status weft_volume_write(weft_volume *volume, const int32_t origin[3], weft_array *dense) {
    return copy_box(volume, origin, dense, true);
}
