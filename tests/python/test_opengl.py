"""OpenGL's buffers and textures, in a headless EGL context. A GPU must share them; the CPU copies buffers."""

import ctypes
import gc
from ctypes import byref, c_int, c_size_t, c_ssize_t, c_uint, c_void_p

import numpy as np
import pytest

import weft as wp

PLATFORM_DEVICE, CUDA_DEVICE, OPENGL_API = 0x313F, 0x323A, 0x30A2
ARRAY_BUFFER, DYNAMIC_DRAW = 0x8892, 0x88E8
TEXTURE_2D, RGBA, RGBA8, UNSIGNED_BYTE, MIN_FILTER, NEAREST = 0x0DE1, 0x1908, 0x8058, 0x1401, 0x2801, 0x2600
Buffer = wp.RegisteredGLBuffer


@wp.kernel
def double(x: wp.array[wp.vec3]):
    x[wp.tid()] *= 2.0


class OpenGL:
    def __init__(self):
        self.find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
        self.find.restype = c_void_p

    def __call__(self, name, *arguments, result=c_uint):
        address = self.find(name.encode())
        return address and ctypes.CFUNCTYPE(result)(address)(*arguments)

    def open(self, device):
        """Makes a context current, on the GPU itself if `device` is one."""
        found, count, ordinal = (c_void_p * 16)(), c_int(), c_ssize_t(-1)
        self("eglQueryDevicesEXT", 16, found, byref(count))
        for each in map(c_void_p, found[: count.value]):
            is_gpu = self("eglQueryDeviceAttribEXT", each, CUDA_DEVICE, byref(ordinal))
            if device.is_cuda and not (is_gpu and ordinal.value == device.ordinal):
                continue
            self.display = c_void_p(
                self("eglGetPlatformDisplayEXT", PLATFORM_DEVICE, each, None, result=c_void_p)
            )
            if self("eglInitialize", self.display, None, None) and self("eglBindAPI", OPENGL_API):
                self.context = c_void_p(
                    self("eglCreateContext", self.display, None, None, None, result=c_void_p)
                )
                if self.context and self("eglMakeCurrent", self.display, None, None, self.context):
                    return True
        return False

    def close(self):
        self("eglMakeCurrent", self.display, None, None, None)
        self("eglDestroyContext", self.display, self.context)

    def make_buffer(self, values):
        """It stays bound, for `read`."""
        name = c_uint()
        self("glGenBuffers", 1, byref(name))
        self("glBindBuffer", ARRAY_BUFFER, name)
        self("glBufferData", ARRAY_BUFFER, c_size_t(values.nbytes), values.ctypes, DYNAMIC_DRAW)
        return name

    def read(self, like):
        values = np.empty_like(like)
        self("glGetBufferSubData", ARRAY_BUFFER, c_size_t(0), c_size_t(values.nbytes), values.ctypes)
        return values


@pytest.fixture
def gl(device):
    try:
        opened = OpenGL()
    except OSError:
        pytest.skip("needs libEGL")
    if not opened.open(device):
        pytest.skip(f"needs an EGL device for {device}")
    yield opened
    gc.collect()  # buffers are unregistered while their context is current
    wp.synchronize()
    opened.close()


VALUES = np.arange(300, dtype=np.float32).reshape(100, 3)


def test_a_kernel_changes_the_buffer(device, gl):
    buffer = Buffer(gl.make_buffer(VALUES), fallback_to_copy=device.is_cpu)
    assert buffer.copies == device.is_cpu
    for count in (100, 40):
        wp.launch(double, count, [buffer.map(wp.vec3, (count,))])
        buffer.unmap()
    np.testing.assert_array_equal(gl.read(VALUES), np.vstack([4 * VALUES[:40], 2 * VALUES[40:]]))


def test_read_only_and_write_discard(gl):
    name = gl.make_buffer(VALUES)
    reader = Buffer(name.value, flags=Buffer.READ_ONLY)
    mapped = reader.map(wp.vec3, 100)
    np.testing.assert_array_equal(mapped.numpy(), VALUES)
    with pytest.raises(RuntimeError, match="read-only"):
        mapped.zero_()
    reader.unmap()
    del reader, mapped
    writer = Buffer(name, flags=Buffer.WRITE_DISCARD)
    writer.map(float, (100, 3)).fill_(5.0)
    del writer  # which unmaps it
    assert (gl.read(VALUES) == 5).all()


def test_mistakes_leave_the_buffer_usable(gl):
    buffer = Buffer(gl.make_buffer(VALUES))
    with pytest.raises(ValueError, match="buffer has"):
        buffer.map(wp.vec3, 1 << 20)
    with wp.ScopedCapture(), pytest.raises(RuntimeError, match="capture"):
        buffer.map(wp.vec3, 100)
    mapped = buffer.map(wp.vec3, 100)
    with pytest.raises(RuntimeError, match="mapped already"):
        buffer.map(wp.vec3, 100)
    np.testing.assert_array_equal(mapped.numpy(), VALUES)
    buffer.unmap()
    buffer.unmap()
    with pytest.raises(RuntimeError, match="buffer 999"):
        Buffer(999)
    with pytest.raises(ValueError, match="access"):
        Buffer(1, flags=3)


def test_without_a_context(cpu):
    with pytest.raises(RuntimeError, match="OpenGL"):
        Buffer(1)
    with pytest.raises(RuntimeError, match="CPU"):
        Buffer(1, fallback_to_copy=False)


@wp.kernel
def first_texel(texture: wp.Texture2D, out: wp.array[wp.vec4]):
    out[0] = wp.texture_sample(texture, 0.0, 0.0, dtype=wp.vec4)


def test_a_texture_is_sampled_and_replaced(device, gl):
    pixels, name = np.arange(3 * 8 * 4, dtype=np.uint8).reshape(3, 8, 4), c_uint()
    gl("glGenTextures", 1, byref(name))
    gl("glBindTexture", TEXTURE_2D, name)
    gl("glTexParameteri", TEXTURE_2D, MIN_FILTER, NEAREST)
    gl("glTexImage2D", TEXTURE_2D, 0, RGBA8, 8, 3, 0, RGBA, UNSIGNED_BYTE, pixels.ctypes)
    if device.is_cpu:
        with pytest.raises(RuntimeError, match="OpenGL texture"):
            wp.GLTextureResource(name, TEXTURE_2D)
        return
    shared, out = wp.GLTextureResource(name, TEXTURE_2D), wp.zeros(1, wp.vec4)
    texture = shared.map()
    assert (texture.width, texture.height, texture.num_channels, texture.dtype) == (8, 3, 4, wp.uint8)
    wp.launch(first_texel, 1, [texture, out])
    np.testing.assert_allclose(out.numpy()[0], pixels[0, 0] / 255, atol=1e-4)
    texture.copy_from(wp.array(255 - pixels, wp.vec4ub))
    shared.unmap()
    found = np.empty_like(pixels)
    gl("glGetTexImage", TEXTURE_2D, 0, RGBA, UNSIGNED_BYTE, found.ctypes)
    np.testing.assert_array_equal(found, 255 - pixels)
    with pytest.raises(RuntimeError, match="unmapped"):
        wp.launch(first_texel, 1, [texture, out])
