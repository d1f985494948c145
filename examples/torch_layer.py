"""A kernel as a PyTorch layer: it paints Gaussian blobs, and PyTorch's Adam fits them to an image.

The picture has the first blobs, the fitted ones, and the image.
"""

import torch
from common import at_least, options_parser, progress, save_picture

import weft as wp


@wp.kernel
def paint(
    centres: wp.array[wp.vec2],
    shapes: wp.array[wp.mat22],
    colours: wp.array[wp.vec3],
    image: wp.array2d[wp.vec3],
):
    row, column = wp.tid()
    pixel = wp.vec2(float(column), float(row)) * (2.0 / float(image.shape[0] - 1)) - wp.vec2(1.0)
    total = wp.vec3()
    for k in range(len(centres)):
        total += colours[k] * wp.exp(-wp.length_sq(shapes[k] * (pixel - centres[k])))
    image[row, column] = total


@wp.torch_op
def painted(size: int, centres: wp.array[wp.vec2], shapes: wp.array[wp.mat22], colours: wp.array[wp.vec3]):
    image = wp.empty((size, size), dtype=wp.vec3)
    wp.launch(paint, image.shape, [centres, shapes, colours], [image])
    return image


class Blobs(torch.nn.Module):
    def __init__(self, count):
        super().__init__()
        self.centres = torch.nn.Parameter(1.6 * torch.rand(count, 2) - 0.8)
        self.shapes = torch.nn.Parameter(torch.eye(2).repeat(count, 1, 1) * count**0.5)
        self.colours = torch.nn.Parameter(0.5 * torch.rand(count, 3))

    def forward(self, size):
        return painted(size, self.centres, self.shapes, self.colours)


def flower(size):
    y, x = torch.meshgrid(*2 * [torch.linspace(-1, 1, size)], indexing="ij")
    radius, angle = torch.hypot(x, y)[..., None], torch.atan2(y, x)[..., None]
    petals = torch.sigmoid(30 * (0.62 + 0.28 * torch.cos(7 * angle) - radius))
    petals = petals * torch.lerp(torch.tensor([0.5, 0.1, 0.7]), torch.tensor([1.0, 0.5, 0.6]), radius)
    return torch.lerp(petals, torch.tensor([1.0, 0.8, 0.1]), torch.sigmoid(40 * (0.2 - radius)))


def main():
    parser = options_parser(__doc__, 160, "pixels along a side")
    parser.add_argument("--blobs", type=at_least(1), default=64, help="how many")
    parser.add_argument("--iterations", type=at_least(1), default=300, help="steps of gradient descent")
    options = parser.parse_args()
    torch.manual_seed(0)
    device = wp.device_to_torch(wp.get_device(options.device))
    layer, target = Blobs(options.blobs).to(device), flower(options.size).to(device)
    adam = torch.optim.Adam(
        [{"params": [layer.centres, layer.colours]}, {"params": layer.shapes, "lr": 0.2}], 0.02
    )
    first, losses = layer(options.size), []
    for _ in progress(options.iterations, lambda: f"loss {losses[-1]:.2e}"):
        adam.zero_grad()
        loss = torch.nn.functional.mse_loss(layer(options.size), target)
        loss.backward()
        adam.step()
        losses.append(loss.item())
    save_picture(options.out, torch.hstack([first, layer(options.size), target]).detach().cpu().numpy())


if __name__ == "__main__":
    main()
