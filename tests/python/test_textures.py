"""Making textures, copying their texels, and passing them around."""

import pickle

import numpy as np
import pytest
from support import live_bytes
from textures import (
    BORDER,
    CLAMP,
    CLASSES,
    CLOSEST,
    LINEAR,
    MIRROR,
    WRAP,
    launch_samples,
    random_texels,
    sample,
)

import weft as wp

RAMP = np.array([0, 1, 2, 3], np.float32)


def constant(value, **options):
    return wp.Texture2D(np.full((2, 3), value, np.float32), **options)


def texels_of(texture):
    shape = (texture.depth, texture.height, texture.width)[-texture.ndim :]
    found = np.empty((*shape, texture.num_channels), wp.dtype_to_numpy(texture.dtype))
    texture.copy_to(found)
    return found


# ---- Making


def test_a_texture_says_what_it_is(device):
    made = wp.Texture(3, np.zeros((2, 3, 9, 4), np.uint8), address_mode=(WRAP, MIRROR), address_mode_v=BORDER)
    assert type(made) is wp.Texture3D
    assert (made.ndim, made.width, made.height, made.depth, made.num_channels) == (3, 9, 3, 2, 4)
    assert (made.address_mode_u, made.address_mode_v, made.address_mode_w) == (WRAP, BORDER, CLAMP)
    assert (made.dtype, made.device, made.filter_mode, made.normalized_coords) == (
        wp.uint8,
        device,
        LINEAR,
        True,
    )
    assert repr(made) == f"Texture3D(9 by 3 by 2, 4 of uint8, {device})"
    whole = wp.Texture2D(wp.zeros((3, 9), wp.vec2i), num_mip_levels=0)
    assert (whole.num_mip_levels, whole.is_mipmapped, whole.mip_filter_mode) == (4, True, CLOSEST)
    assert whole.id not in (0, made.id)


def test_a_texture_without_data_has_zeros(device):
    found = texels_of(wp.Texture2D(width=5, height=3, num_channels=1, dtype=wp.int8))
    np.testing.assert_array_equal(found, np.zeros((3, 5, 1)))


SIZED = {"width": 4, "height": 4, "num_channels": 1, "dtype": float}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs data, or else its size"),
        (SIZED | {"height": 0}, "height of a texture is 1 to"),
        (SIZED | {"width": -1}, "width of a texture is 1 to"),
        (SIZED | {"width": 1 << 20, "height": 1 << 20}, r"less than 2\^31 texels"),
        (SIZED | {"num_channels": 3}, "1, 2 or 4 channels, not 3"),
        (SIZED | {"dtype": wp.vec2}, "expected a scalar type"),
        (SIZED | {"num_mip_levels": 2}, "needs data to make them from"),
        (SIZED | {"address_mode": 4}, "TextureAddressMode"),
        (SIZED | {"filter_mode": -1}, "TextureFilterMode"),
        (SIZED | {"dtype": int, "filter_mode": LINEAR}, "filter_mode must be CLOSEST"),
        ({"data": np.zeros((4, 4))}, "but found float64"),
        ({"data": np.zeros((0, 4), np.uint8)}, "height of a texture is 1 to"),
        ({"data": RAMP}, "expected texels in 2 dimensions"),
        ({"data": [[1.0]]}, "but found a list"),
        ({"data": RAMP[None], "width": 5}, r"shape \(1, 5\), but its data has float32 in the shape \(1, 4\)"),
        ({"data": RAMP[None], "num_mip_levels": 4}, "1 to 3 levels, not 4"),
        ({"data": RAMP[None], "num_mip_levels": -1}, "or 0 for all"),
        ({"data": RAMP[None], "cuda_array": 256}, "either data or a CUDA array"),
    ],
)
def test_a_bad_description_is_refused(device, options, message):
    with pytest.raises(ValueError, match=message):
        wp.Texture2D(**options)


# ---- Copies


@pytest.mark.parametrize("ndim", [1, 2, 3])
@pytest.mark.parametrize(
    ("scalar", "channels"), [(np.uint8, 1), (np.float16, 2), (np.int32, 4), (np.int8, 4)]
)
def test_texels_go_in_and_out_unchanged(device, ndim, scalar, channels):
    rng, shape = np.random.default_rng(0), (*(3, 5, 7)[-ndim:], channels)
    first, second, third = (random_texels(rng, shape, scalar) for _ in range(3))
    vector = wp.types.vector(channels, wp.dtype_from_numpy(scalar))
    texture, on_cpu = CLASSES[ndim](wp.array(first, vector)), CLASSES[ndim](second, device="cpu")
    other, out = CLASSES[ndim](third), wp.zeros(shape[:-1], vector)
    texture.copy_to(other)
    texture.copy_from(on_cpu)
    np.testing.assert_array_equal(texels_of(other), first)
    texture.copy_to(out)
    np.testing.assert_array_equal(out.numpy(), second)
    texture.copy_from(wp.array(third, device="cpu"))
    texture.copy_to(on_cpu)
    texture.copy_to(texture)
    np.testing.assert_array_equal(texels_of(on_cpu), third)


def test_the_other_side_may_have_any_layout(device):
    wide = wp.array(np.arange(8, dtype=np.float32))
    texture = wp.Texture1D(wide[::2])
    assert texels_of(texture)[:, 0].tolist() == [0, 2, 4, 6]
    texture.copy_to(wide[wp.array([7, 5, 3, 1], int)])
    assert wide.numpy().tolist() == [0, 6, 2, 4, 4, 2, 6, 0]
    texture.copy_from(RAMP[::-1])
    unaligned = np.zeros(17, np.uint8)[1:].view(np.float32)
    texture.copy_to(unaligned)
    assert unaligned.tolist() == [3, 2, 1, 0]
    quad = wp.Texture1D(wide[1:5].reshape((1, 4)))
    assert texels_of(quad).tolist() == [[6, 2, 4, 4]]


def test_a_copy_that_does_not_fit_changes_nothing(device):
    texture = wp.Texture1D(RAMP)
    for source in (RAMP[:3], RAMP.astype(np.int32), np.zeros((4, 2), np.float32), wp.Texture2D(RAMP[None])):
        with pytest.raises(ValueError, match=r"has float32 in the shape \(4,?\), but the source has"):
            texture.copy_from(source)
    with pytest.raises(RuntimeError, match="numbers or vectors"):
        texture.copy_from(wp.zeros(4, wp.quat))
    with pytest.raises(RuntimeError, match="read-only"):
        texture.copy_to(np.broadcast_to(RAMP, 4))
    with pytest.raises(RuntimeError, match="with mipmaps cannot be copied"):
        texture.copy_from(wp.Texture1D(RAMP + 1, num_mip_levels=2))
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(texture)
    np.testing.assert_array_equal(texels_of(texture)[:, 0], RAMP)


# ---- In structs and arrays


@wp.struct
class Material:
    gain: float
    texture: wp.Texture2D


@wp.func
def centre(texture: wp.Texture2D):
    return wp.texture_sample(texture, wp.vec2(0.5), dtype=float)


@wp.kernel
def shade_one(material: Material, out: wp.array[float]):
    out[0] = material.gain * centre(material.texture) + float(
        material.texture.width * material.texture.height
    )


@wp.kernel
def shade_each(materials: wp.array[Material], out: wp.array[float]):
    out[wp.tid()] = materials[wp.tid()].gain * centre(materials[wp.tid()].texture)


@wp.kernel
def slide(textures: wp.array[wp.Texture1D], u: wp.array[float], out: wp.array[float]):
    i = wp.tid()
    texture = textures[i % len(textures)]
    for k in range(3):
        out[i] += float(k + 1) * wp.texture_sample(texture, u[i] + float(k) / 8.0, dtype=float)


@wp.kernel
def store(texture: wp.Texture1D, textures: wp.array[wp.Texture1D]):
    textures[0] = texture


def material_of(gain, texture):
    made = Material()
    made.gain, made.texture = gain, texture
    return made


def shade(kernel, given, count=1):
    out = wp.zeros(count)
    wp.launch(kernel, count, [given, out])
    return out.numpy().tolist()


def test_a_struct_keeps_its_texture(device):
    material = material_of(2, constant(5))
    live_bytes()
    assert shade(shade_one, material) == shade(shade_one, material.to(device)) == [16]
    first = material.texture
    material.texture = None
    assert (material.texture, shade(shade_one, material)) == (None, [0])
    assert texels_of(first).max() == 5
    material.texture = first
    assert material.texture == first
    with pytest.raises(TypeError, match="expected Texture2D for field 'texture', but found Texture1D"):
        material.texture = wp.Texture1D(RAMP)


def test_an_array_keeps_its_textures_and_no_longer(device):
    before = live_bytes()
    materials = wp.clone(wp.array([material_of(2, constant(3)), Material(), material_of(1, constant(7))]))
    live_bytes()
    assert shade(shade_each, materials, 3) == [6, 0, 7]
    assert [m.texture and texels_of(m.texture).max() for m in materials.list()] == [3, None, 7]
    del materials
    assert live_bytes() == before


def test_each_thread_has_a_texture_of_its_own(device):
    ramps = [wp.Texture1D((RAMP * 8 * (i + 1)).astype(t)) for i, t in enumerate([np.float32, np.float16] * 2)]
    textures = wp.array([*ramps, wp.Texture1D(np.full(4, 9, np.int32))], wp.Texture1D)
    assert textures.list()[:4] == ramps
    u, out = wp.full(70, 0.3125, requires_grad=True), wp.zeros(70, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(slide, 70, [textures, u, out])
    tape.backward(grads={out: wp.ones(70)})
    np.testing.assert_allclose(out.numpy(), [68, 136, 204, 272, 54] * 14, 1e-3)
    np.testing.assert_allclose(u.grad.numpy(), [192, 384, 576, 768, 0] * 14, 1e-5)


def test_a_texture_that_only_a_kernel_has_stored_goes_stale(device):
    textures, out = wp.zeros(1, wp.Texture1D), wp.zeros(1)
    wp.launch(store, 1, [wp.Texture1D(RAMP + 1), textures])
    live_bytes()
    wp.launch(slide, 1, [textures, wp.zeros(1), out])
    assert out.numpy() == [0]
    stale = textures.list()[0]
    with pytest.raises(RuntimeError, match="has been destroyed"):
        stale.copy_from(RAMP)
    with pytest.raises(RuntimeError, match="a Texture that has been destroyed"):
        wp.launch(sample_start, 1, [stale, out])


@wp.kernel
def sample_start(texture: wp.Texture1D, out: wp.array[float]):
    out[0] = wp.texture_sample(texture, 0.0, float)


def test_debug_mode_reports_a_missing_texture_in_an_array(device, load):
    module = load("""
        wp.set_module_options({"mode": "debug"})

        @wp.kernel
        def k(textures: wp.array[wp.Texture1D], out: wp.array[float]):
            out[0] = wp.texture_sample(textures[0], 0.5, dtype=float, lod=0.5)
    """)
    assert shade(module.k, wp.array([wp.Texture1D(RAMP, num_mip_levels=0)])) == [1.5]
    with pytest.raises(AssertionError, match="has not been set, or has been destroyed"):
        shade(module.k, wp.zeros(1, wp.Texture1D))


@pytest.mark.parametrize("given", [None, 5, RAMP, "flat"])
def test_a_launch_refuses_what_is_not_its_kind_of_texture(device, given):
    with pytest.raises(RuntimeError, match="argument 'texture': expected Texture1D"):
        shade(sample_start, constant(1) if isinstance(given, str) else given)


def test_a_sample_has_one_of_three_types(load):
    module = load("""
        @wp.kernel
        def k(texture: wp.Texture1D):
            wp.texture_sample(texture, 0.5, dtype=wp.vec3)
    """)
    with pytest.raises(TypeError, match="float, vec2 or vec4"):
        module.k.build()


def test_kernel_code_reads_the_attributes_of_a_texture_from_outside(device):
    outside = wp.Texture1D(RAMP)

    @wp.kernel
    def measure(unused: int, out: wp.array[float]):
        out[0] = float(outside.width + outside.num_mip_levels)

    @wp.kernel
    def capture(out: wp.array[float]):
        out[0] = wp.texture_sample(outside, 0.5, float)

    assert shade(measure, 0) == [5]
    with pytest.raises(TypeError, match="a texture that is not a kernel's argument"):
        capture.build()


# ---- Graphs and tapes


@wp.kernel
def lit(material: Material, uv: wp.array[wp.vec2], out: wp.array[float]):
    out[0] = material.gain * wp.texture_sample(material.texture, uv[0], float)


def test_a_texture_has_no_adjoint_of_its_own(cpu):
    material = material_of(3, wp.Texture2D(RAMP[None]))
    uv, out = wp.full(1, wp.vec2(0.5), requires_grad=True), wp.zeros(1, requires_grad=True)
    assert wp.autograd.gradcheck(
        lit, dim=1, inputs=[material, uv], outputs=[out], eps=1e-2, show_summary=False
    )
    with wp.Tape() as tape:
        wp.launch(lit, 1, [material, uv, out])
    assert tape.gradients[material].texture is None
    for adjoint in (None, material, tape.get_adjoint(material)):
        uv.grad.zero_()
        out.grad.fill_(1)
        wp.launch(lit, 1, [material, uv, out], adj_inputs=[adjoint, uv.grad, out.grad], adjoint=True)
        assert uv.grad.numpy().tolist() == [[12, 0]]


def test_a_graph_keeps_its_textures_and_replays_copies(device):
    source, direct, held = wp.array(RAMP + 1), wp.zeros(1), wp.zeros(1)
    before = live_bytes()
    texture, materials = wp.Texture1D(RAMP), wp.array([material_of(2, constant(3))])
    with wp.ScopedCapture() as capture:
        texture.copy_from(source)
        wp.launch(sample_start, 1, [wp.Texture1D(source), direct])
        wp.launch(shade_each, 1, [materials, held])
        texture.copy_to(source)
    del texture, materials
    live_bytes()
    for first in (4, 9):
        source.fill_(first)
        wp.capture_launch(capture.graph)
        assert (direct.numpy()[0], held.numpy()[0], source.numpy()[3]) == (first, 6, first)
    del capture
    assert live_bytes() == before


def overwrite_by_copy(texture):
    texture.copy_from(5 * RAMP)


def overwrite_by_texture(texture):
    wp.Texture1D(5 * RAMP).copy_to(texture)


def overwrite_by_twin(texture):
    overwrite_by_copy(wp.Texture1D(cuda_array=texture.cuda_array) if texture.device.is_cuda else texture)


@pytest.mark.parametrize("overwrite", [overwrite_by_copy, overwrite_by_texture, overwrite_by_twin])
def test_a_tape_saves_texels_that_are_overwritten(device, overwrite):
    texture = wp.Texture1D(RAMP)
    with wp.Tape() as tape:
        early, _, first = launch_samples(texture, [0.5])
        overwrite(texture)
        late, _, second = launch_samples(texture, [0.5])
    changes = tape.jvp({early: wp.ones(1), late: wp.ones(1)}, [first, second])
    assert (changes[first].numpy()[0], changes[second].numpy()[0]) == (4, 20)
    tape.backward(grads={first: wp.ones(1), second: wp.ones(1)})
    assert (early.grad.numpy()[0], late.grad.numpy()[0]) == (4, 20)
    np.testing.assert_array_equal(texels_of(texture)[:, 0], 5 * RAMP)


def test_a_tape_saves_texels_from_a_graph_and_keeps_the_texture(device):
    texture, source = wp.Texture1D(RAMP), wp.array(5 * RAMP)
    with wp.ScopedCapture() as capture:
        texture.copy_from(source)
    with wp.Tape() as tape:
        at, _, out = launch_samples(texture, [0.5])
        wp.capture_launch(capture.graph)
    tape.launches[0][3].clear()  # the arguments
    del texture, capture
    live_bytes()
    tape.backward(grads={out: wp.ones(1)})
    assert at.grad.numpy() == [4]


@wp.kernel
def drift(texture: wp.Texture1D, x: wp.array[float]):
    x[0] += wp.texture_sample(texture, x[0], float)


def test_a_checkpointed_loop_restores_texels(device):
    rates = [0.01, -0.02, 0.03, 0.015, -0.01, 0.02, 0.01]
    texture, frames = wp.Texture1D(RAMP * rates[0]), [wp.array(RAMP * rate) for rate in rates]
    x = wp.full(1, 0.4, requires_grad=True)

    def step(n):
        wp.launch(drift, 1, [texture, x])
        texture.copy_from(frames[n + 1])

    with wp.Tape() as tape:
        wp.checkpointed_loop(6, step, [x])
    tape.backward(grads={x: wp.ones(1)})
    np.testing.assert_allclose(x.grad.numpy(), np.prod(1 + 4 * np.array(rates[:6])), 1e-5)


@pytest.mark.parametrize("write", [overwrite_by_copy, wp.Texture.mark_write])
def test_a_write_after_the_recording_is_warned_of(device, write):
    texture = wp.Texture1D(RAMP)
    with wp.Tape() as tape:
        out = launch_samples(texture, [0.5])[2]
    write(texture)
    with pytest.warns(UserWarning, match="written since recording ended"):
        tape.backward(grads={out: wp.ones(1)})


@wp.kernel
def sample_end(texture: wp.Texture1D, out: wp.array[float]):
    out[0] = wp.texture_sample(texture, 1.0, float)


def test_a_gradient_that_stops_at_texels_is_warned_of(cpu):
    out = wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(sample_end, 1, [wp.Texture1D(wp.array(RAMP, requires_grad=True)), out])
    with pytest.warns(UserWarning, match="a texture.* the gradient stops there"):
        tape.backward(out)


def test_texels_that_overwrite_an_array_cut_off_its_past(device):
    with wp.Tape() as tape:
        at, _, out = launch_samples(wp.Texture1D(RAMP), [0.5] * 4)
        wp.Texture1D(RAMP).copy_to(out)
    tape.backward(grads={out: wp.ones(4)})
    assert not at.grad.numpy().any()


# ---- On a GPU


@pytest.mark.parametrize("name", ["cuda_array", "cuda_texture", "cuda_surface"])
def test_the_cpu_has_no_cuda_handles(cpu, name):
    with pytest.raises(RuntimeError, match=f"only a texture on a GPU has a {name}"):
        getattr(constant(1, surface_access=True), name)


def test_a_cuda_array_is_shared_and_kept(gpu):
    with wp.ScopedDevice(gpu):
        first = wp.Texture1D(RAMP, surface_access=True)
        second = wp.Texture1D(cuda_array=first.cuda_array, filter_mode=CLOSEST, surface_access=True)
        assert first.id == first.cuda_texture != second.cuda_texture
        assert first.cuda_surface
        assert (second.width, second.dtype, second.cuda_array) == (4, wp.float32, first.cuda_array)
        with pytest.raises(ValueError, match="but its CUDA array has"):
            wp.Texture2D(cuda_array=first.cuda_array)
        first.copy_from(2 * RAMP)
        del first
        live_bytes()
        assert sample(second, [0.6]) == [[4]]


def test_what_a_gpu_cannot_do_is_refused(gpu):
    with wp.ScopedDevice(gpu):
        with pytest.raises(RuntimeError, match="surface_access=True"):
            _ = constant(1).cuda_surface
        with pytest.raises(RuntimeError, match="without mipmaps"):
            _ = constant(1, num_mip_levels=2).cuda_array
        with pytest.raises(ValueError, match="needs normalized coordinates"):
            constant(1, num_mip_levels=2, normalized_coords=False)
        with pytest.raises(RuntimeError, match="none so large"):
            wp.Texture1D(np.zeros(1 << 20, np.uint8))
        assert shade(shade_one, material_of(1, constant(1))) == [7]


def test_a_texture_of_another_device_is_refused(gpu):
    for here, there in ((gpu, "cpu"), ("cpu", gpu)):
        with wp.ScopedDevice(here):
            with pytest.raises(RuntimeError, match="argument 'texture"):
                shade(sample_start, wp.Texture1D(RAMP, device=there))
            with pytest.raises(RuntimeError, match=f"but one is on {there}"):
                shade(shade_each, wp.array([material_of(1, constant(1, device=there))]))
