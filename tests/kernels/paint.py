import weft as wp


@wp.struct
class Brush:
    gain: float
    texture: wp.Texture2D


@wp.kernel
def paint(texture: wp.Texture2D, uv: wp.array[wp.vec2], out: wp.array[float]):
    out[wp.tid()] = wp.texture_sample(texture, uv[wp.tid()], dtype=float)


@wp.kernel
def paint_each(brushes: wp.array[Brush], out: wp.array[float]):
    brush = brushes[wp.tid()]
    out[wp.tid()] = brush.gain * wp.texture_sample(brush.texture, 0.0, 0.0, float) + float(
        brush.texture.width
    )
