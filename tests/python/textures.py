"""A reference for samples of textures, in float64, and kernels that take them."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

import weft as wp

WRAP, CLAMP, MIRROR, BORDER = wp.TextureAddressMode
CLOSEST, LINEAR = wp.TextureFilterMode
CLASSES = {1: wp.Texture1D, 2: wp.Texture2D, 3: wp.Texture3D}
POINTS = {1: float, 2: wp.vec2, 3: wp.vec3}
SAMPLES = {1: float, 2: wp.vec2, 4: wp.vec4}


@functools.cache
def sampler(ndim, channels):
    texture_type, point, dtype = CLASSES[ndim], POINTS[ndim], SAMPLES[channels]

    @wp.kernel
    def sample(texture: texture_type, points: wp.array[point], lods: wp.array[float], out: wp.array[dtype]):
        i = wp.tid()
        out[i] = wp.texture_sample(texture, points[i], dtype=dtype, lod=lods[i])

    return sample


def launch_samples(texture, points, lods=None, channels=None):
    """Gives the arrays of points, levels and samples."""
    channels, count = channels or texture.num_channels, len(points)
    points = np.reshape(points, (count, texture.ndim) if texture.ndim > 1 else count)
    arrays = [
        wp.array(points, POINTS[texture.ndim], requires_grad=True),
        wp.array(np.full(count, -1.0) if lods is None else lods, float, requires_grad=True),
        wp.zeros(count, SAMPLES[channels], requires_grad=True),
    ]
    wp.launch(sampler(texture.ndim, channels), count, [texture, *arrays])
    return arrays


def rows(array):
    return array.numpy().reshape(len(array), -1)


def sample(texture, points, lods=None, channels=None):
    return rows(launch_samples(texture, points, lods, channels)[2])


def random_texels(rng, shape, scalar):
    if np.issubdtype(scalar, np.floating):
        return rng.uniform(-1, 1, shape).astype(scalar)
    limits = np.iinfo(scalar)
    return rng.integers(limits.min, limits.max, shape, scalar, endpoint=True)


def halved(texels):
    mean = texels.astype(np.float64)
    for axis, size in enumerate(texels.shape[:-1]):
        if size > 1:
            mean = (mean.take(range(0, size - 1, 2), axis) + mean.take(range(1, size, 2), axis)) / 2
    return (mean if texels.dtype.kind == "f" else np.rint(mean)).astype(texels.dtype)


def as_floats(texels):
    if texels.dtype.kind == "f" or texels.itemsize == 4:
        return texels.astype(np.float64)
    return np.maximum(texels / np.iinfo(texels.dtype).max, -1)


@dataclass
class Reference:
    """`texels` has a last axis for the channels. It extends a level by NumPy's own padding."""

    texels: np.ndarray
    modes: tuple = (CLAMP, CLAMP, CLAMP)
    filter: int = LINEAR
    mip_filter: int = LINEAR
    level_count: int = 1
    normalized: bool = True

    def __post_init__(self):
        self.ndim, self.levels = self.texels.ndim - 1, [self.texels]
        while len(self.levels) < self.level_count:
            self.levels.append(halved(self.levels[-1]))
        self.sizes = [np.array(level.shape[-2::-1]) for level in self.levels]
        self.span = np.ones(self.ndim) if self.normalized else self.sizes[0]

    def make(self):
        return CLASSES[self.ndim](
            self.texels,
            filter_mode=self.filter,
            mip_filter_mode=self.mip_filter,
            address_mode=self.modes[: self.ndim],
            num_mip_levels=self.level_count,
            normalized_coords=self.normalized,
        )

    def points(self, rng, count):
        """Within two widths of the texture, and near no texel's centre or edge in any level."""
        found = np.empty((count, self.ndim), np.float32)
        for axis in range(self.ndim):
            drawn = np.concatenate([rng.uniform(-0.2, 1.2, 4 * count), rng.uniform(-2, 3, 2 * count)])
            clear = np.all([abs(2 * drawn * size[axis] % 1 - 0.5) < 0.46 for size in self.sizes], axis=0)
            found[:, axis] = rng.choice(drawn[clear], count, replace=False) * self.span[axis]
        return found

    def lods(self, rng, count):
        """Near no whole or half level."""
        return (
            (rng.integers(-2, 2 * self.level_count + 1, count) + rng.uniform(0.1, 0.9, count)) / 2
        ).astype(np.float32)

    def sample_level(self, level, points):
        size, padded = self.sizes[level], as_floats(self.levels[level])
        for axis in range(self.ndim):
            widths = [(0, 0)] * padded.ndim
            widths[self.ndim - 1 - axis] = (3 * size[axis],) * 2
            name = {WRAP: "wrap", CLAMP: "edge", MIRROR: "symmetric", BORDER: "constant"}[self.modes[axis]]
            padded = np.pad(padded, widths, name)
        x = (points / self.span + 3) * size
        if self.filter == CLOSEST:
            return padded[tuple(np.floor(x).astype(int).T[::-1])]
        total = 0
        for side in itertools.product((0, 1), repeat=self.ndim):
            index = np.floor(x - 0.5).astype(int) + side
            total += np.prod(1 - abs(x - 0.5 - index), axis=1, keepdims=True) * padded[tuple(index.T[::-1])]
        return total

    def sample(self, points, lods):
        lods = np.clip(lods, 0, self.level_count - 1)
        lods = lods if self.mip_filter == LINEAR else np.floor(lods + 0.5)
        shares = [np.maximum(1 - abs(lods - level), 0)[:, None] for level in range(self.level_count)]
        return sum(share * self.sample_level(level, points) for level, share in enumerate(shares))

    def slopes(self, points, lods):
        """By central differences: (sample, channel, coordinate or lod)."""
        place, step = np.column_stack([points, lods]).astype(np.float64), 1e-6
        columns = []
        for move in step * np.eye(self.ndim + 1):
            ahead, behind = (self.sample(p[:, :-1], p[:, -1]) for p in (place + move, place - move))
            columns.append((ahead - behind) / (2 * step))
        return np.stack(columns, axis=-1)
