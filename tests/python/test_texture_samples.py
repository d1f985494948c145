"""Samples of textures and their derivatives, against NumPy."""

import dataclasses

import numpy as np
import pytest
from textures import (
    BORDER,
    CLAMP,
    CLOSEST,
    LINEAR,
    MIRROR,
    WRAP,
    Reference,
    as_floats,
    launch_samples,
    random_texels,
    rows,
    sample,
)

import weft as wp

SCALARS = [np.float32, np.float16, np.uint8, np.int8, np.uint16, np.int16, np.int32, np.uint32]
FORMS = [(ndim, channels) for ndim in (1, 2, 3) for channels in (1, 2, 4)]


def random_cases(device, ndim, channels):
    """Gives a texture, and the reference for what this device makes of it."""
    rng = np.random.default_rng(10 * ndim + channels)
    for scalar in SCALARS * 4:
        shape = rng.integers(1, 10, ndim)
        can_blend = scalar not in (np.int32, np.uint32)
        level_count = int(rng.integers(1, int(shape.max()).bit_length() + 1))
        reference = Reference(
            random_texels(rng, (*shape, channels), scalar),
            modes=tuple(map(wp.TextureAddressMode, rng.integers(4, size=3))),
            filter=LINEAR if can_blend and rng.random() < 0.75 else CLOSEST,
            mip_filter=LINEAR if can_blend and rng.random() < 0.75 else CLOSEST,
            level_count=level_count,
            normalized=rng.random() < 0.6 or (device.is_cuda and level_count > 1),
        )
        texture = reference.make()
        if device.is_cuda and not reference.normalized:
            modes = tuple(mode if mode == BORDER else CLAMP for mode in reference.modes)
            reference = dataclasses.replace(reference, modes=modes)
        yield texture, reference, reference.points(rng, 45), reference.lods(rng, 45)


@pytest.mark.parametrize(("ndim", "channels"), FORMS)
def test_samples_of_random_textures(device, ndim, channels):
    for texture, reference, points, lods in random_cases(device, ndim, channels):
        # A GPU has 8 bits for each weight, and neighbours differ by up to 2.
        blends = (ndim if reference.filter == LINEAR else 0) + (reference.mip_filter == LINEAR)
        error = 1e-4 + 2 * blends / 256 if device.is_cuda else 2e-5
        expected = reference.sample(points, lods)
        np.testing.assert_allclose(
            sample(texture, points, lods), expected, 1e-6, error, err_msg=str(reference)
        )


@pytest.mark.parametrize(("ndim", "channels"), [(1, 1), (1, 4), (2, 2), (2, 4), (3, 1), (3, 4)])
def test_derivatives_of_random_textures(device, ndim, channels):
    rng, moving = np.random.default_rng(1), np.zeros(ndim + 1)
    for texture, reference, points, lods in random_cases(device, ndim, channels):
        slopes = reference.slopes(points, lods)
        moving += abs(slopes).sum(axis=(0, 1))
        with wp.Tape() as tape:
            at, level, out = launch_samples(texture, points, lods)
        seed, move = rng.uniform(-1, 1, (45, channels)), rng.uniform(-1, 1, (45, ndim + 1))
        moves = {at: wp.array(move[:, :-1].squeeze(), at.dtype), level: wp.array(move[:, -1], float)}
        change = tape.jvp(moves, [out])[out]
        tape.backward(grads={out: wp.array(seed.squeeze(), out.dtype)})
        found = np.column_stack([rows(at.grad), level.grad.numpy()])
        options = {"atol": 3e-3 if device.is_cuda else 3e-4, "err_msg": str(reference)}
        np.testing.assert_allclose(found, np.einsum("nc,nca->na", seed, slopes), **options)
        np.testing.assert_allclose(rows(change), np.einsum("nca,na->nc", slopes, move), **options)
    assert moving.min() > 10


@pytest.mark.parametrize("scalar", [np.float16, np.uint8, np.int8, np.uint16, np.int16])
def test_every_value_of_a_narrow_format(device, scalar):
    width = np.dtype(scalar).itemsize
    texels = np.arange(256**width, dtype=f"u{width}").view(scalar).reshape(-1, 4)
    texture = wp.Texture1D(texels, filter_mode=CLOSEST, normalized_coords=False)
    with np.errstate(invalid="ignore"):
        expected = as_floats(texels).astype(np.float32)
    found = sample(texture, np.arange(len(texels)) + 0.5)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 if device.is_cuda else 0)


@pytest.mark.parametrize("scalar", [np.int32, np.uint32])
def test_wide_integers_are_converted_whatever_float_their_bits_are(device, scalar):
    texels = np.array([0, 1, 0x7F800000, 0x7FC00001, 0x80000000, 0xFFFFFFFF], np.uint32).view(scalar)
    found = sample(wp.Texture1D(texels), (np.arange(6) + 0.5) / 6)
    np.testing.assert_array_equal(found[:, 0], texels.astype(np.float32))


def test_missing_channels_are_zeros_and_extra_ones_are_dropped(device):
    pair = wp.Texture1D(np.array([[3, 4]], np.float32))
    assert sample(pair, [0.5], channels=4).tolist() == [[3, 4, 0, 0]]
    assert sample(pair, [0.5], channels=1).tolist() == [[3]]


def test_half_a_level_rounds_up_and_a_whole_one_slopes_to_the_next(device):
    texels = np.array([0, 8, 16, 40], np.float32)  # then 4, 28; then 16
    rounded = wp.Texture1D(texels, filter_mode=CLOSEST, mip_filter_mode=CLOSEST, num_mip_levels=0)
    assert sample(rounded, [0.1] * 4, [0.49, 0.5, 1.5, np.nan])[:, 0].tolist() == [0, 4, 16, 0]
    with wp.Tape() as tape:
        blended = wp.Texture1D(texels, filter_mode=CLOSEST, num_mip_levels=0)
        _, lods, out = launch_samples(blended, [0.1] * 5, [-0.5, 0, 1, 2, 3])
    tape.backward(grads={out: wp.ones(5)})
    assert lods.grad.numpy().tolist() == [0, 4, 12, 0, 0]


def test_a_large_common_part_costs_the_slopes_no_digits(device):
    texels = np.array([0, 16, 32, 64], np.float32) + np.float32(1e8)
    with wp.Tape() as tape:
        at, lods, out = launch_samples(wp.Texture1D(texels, num_mip_levels=2), [0.4375], [0.5])
    tape.backward(grads={out: wp.ones(1)})
    assert (at.grad.numpy()[0], lods.grad.numpy()[0]) == (72, 3)


@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("mode", [WRAP, CLAMP, MIRROR, BORDER])
def test_far_coordinates_stay_exact_and_wild_ones_stay_inside(cpu, mode, normalized):
    texels = np.arange(1, 8, dtype=np.float32)
    texture = wp.Texture1D(texels, address_mode=mode, normalized_coords=normalized, filter_mode=CLOSEST)
    points = np.array([-1e-30, 1e6 + 0.25, -1e6 - 0.25, 2.0**24 + 2, 3e9, -3e9, 1e30, -3e38], np.float32)
    expected = []
    for point in points.tolist():
        top, bottom = point.as_integer_ratio()
        i = top * (7 if normalized else 1) // bottom
        index = {WRAP: i % 7, MIRROR: min(i % 14, 13 - i % 14), CLAMP: min(max(i, 0), 6), BORDER: i}[mode]
        expected.append(index + 1 if 0 <= index < 7 else 0)
    assert sample(texture, points)[:, 0].tolist() == expected
    blended = wp.Texture1D(texels, address_mode=mode, normalized_coords=normalized, num_mip_levels=0)
    wild = sample(blended, [np.nan, np.inf, -np.inf, 0.5], [0.5, np.inf, -np.inf, np.nan])
    assert ((wild >= 0) & (wild <= 7)).all()


@wp.kernel
def separate(flat: wp.Texture2D, solid: wp.Texture3D, p: wp.array[wp.vec3], loss: wp.array[float]):
    q = p[wp.tid()]
    loss[0] += wp.texture_sample(flat, q.x, q.y, dtype=float) + wp.texture_sample(solid, q.x, q.y, q.z, float)


def test_second_derivatives_are_the_mixed_ones(device):
    z, y, x = np.indices((4, 4, 4), np.float32) + 0.5
    flat = wp.Texture2D(2 * x[0] * y[0], normalized_coords=False)
    solid = wp.Texture3D(x * y * z, normalized_coords=False)
    p, loss = wp.array([(1.25, 2.0, 2.75)], wp.vec3, requires_grad=True), wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(separate, 1, [flat, solid, p, loss])
    np.testing.assert_allclose(loss.numpy(), 1.25 * 2 * 4.75, 1e-5)
    product = tape.hvp(loss, {p: wp.array([(1, 0, 0)], wp.vec3)})[p]
    np.testing.assert_allclose(product.numpy(), [[0, 4.75, 2]], 1e-5)


@wp.kernel
def march(density: wp.Texture3D, starts: wp.array[wp.vec3], steps: int, light: wp.array[float]):
    i = wp.tid()
    left = float(1.0)
    for k in range(steps):
        left *= 1.0 - wp.texture_sample(density, starts[i] + wp.vec3(0.0, 0.0, float(k) / 8.0), dtype=float)
    light[i] = left


def test_a_ray_through_a_volume(device):
    rng = np.random.default_rng(2)
    reference = Reference(rng.uniform(0, 0.2, (8, 5, 6, 1)).astype(np.float32))
    points = reference.points(rng, 37).clip(-0.2, 1.2) - np.float32([0, 0, 0.5])
    starts, light = wp.array(points, wp.vec3, requires_grad=True), wp.zeros(37, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(march, 37, [reference.make(), starts, 8, light])
    tape.backward(grads={light: wp.ones(37)})

    def left(at):
        return np.prod(
            [1 - reference.sample(at + np.array([0, 0, k / 8]), np.zeros(37))[:, 0] for k in range(8)], 0
        )

    slopes = [(left(points + move) - left(points - move)) / 2e-6 for move in 1e-6 * np.eye(3)]
    error = 1e-2 if device.is_cuda else 1e-4
    np.testing.assert_allclose(light.numpy(), left(points), atol=error)
    np.testing.assert_allclose(starts.grad.numpy(), np.transpose(slopes), atol=error)


@pytest.mark.parametrize("volume_samples", [0, 3])
def test_so_many_samples_that_they_stay_calls(device, volume_samples):
    @wp.kernel
    def many(texture: wp.Texture2D, volume: wp.uint64, uv: wp.array[wp.vec2], out: wp.array[float]):
        p, total = uv[wp.tid()], 0.0
        for i in range(12):
            for j in range(12):
                total += wp.texture_sample(texture, p + wp.vec2(float(i), float(j)), float)
        for k in range(volume_samples):
            total += wp.volume_sample_f(volume, wp.vec3(p.x, p.y, float(k)), wp.Volume.LINEAR)
        out[wp.tid()] = total

    y, x = np.indices((14, 14), np.float32) + 0.5
    texture = wp.Texture2D(2 * x + 3 * y, normalized_coords=False)
    volume = wp.Volume.load_from_numpy(np.indices((4, 4, 4), np.float32)[0])
    u = 0.75 + np.arange(11) / 8
    uv, out = (
        wp.array([(each, 1.25) for each in u], wp.vec2, requires_grad=True),
        wp.zeros(11, requires_grad=True),
    )
    with wp.Tape() as tape:
        wp.launch(many, 11, [texture, volume.id, uv, out])
    np.testing.assert_allclose(out.numpy(), 144 * (2 * (u + 5.5) + 3 * 6.75) + volume_samples * u, 1e-6)
    tape.backward(grads={out: wp.ones(11)})
    np.testing.assert_allclose(uv.grad.numpy(), [[144 * 2 + volume_samples, 144 * 3]] * 11, 1e-6)
    assert many.listing().count("\n") < 10_000


def test_a_gpu_takes_one_instruction_for_a_sample_and_the_cpu_keeps_its_lanes():
    entry = march.listing("source", 90).partition("weft_main")[2]
    assert entry.count(" = sample(") == 1
    assert "*(const" not in entry.partition("for (")[2]
    lanes = "#define LANES 1\n"
    assert (lanes in march.listing()) == (lanes in doubled.listing())


@wp.kernel
def doubled(x: wp.array[float]):
    x[wp.tid()] *= 2.0
