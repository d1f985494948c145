"""The workloads in PyTorch's tensor operations, which `torch.compile` fuses if BENCH_COMPILE is set.

SPH is left out: PyTorch has no search for neighbours.
"""

import functools
import os

import numpy as np
import torch
import workloads as w
from torch.nn.functional import pad

COMPILE = bool(os.environ.get("BENCH_COMPILE"))
synchronize = torch.cuda.synchronize


def start(device):
    global target
    target = torch.device(device)
    torch.cuda.set_device(target.index or 0)
    torch.zeros(1, device=target)
    return torch.__version__


def tensors(*arrays):
    return [torch.from_numpy(array).to(target) for array in arrays]


def fused(function):
    return torch.compile(function, dynamic=False) if COMPILE else function


def calling(function, *arguments, graphed=False):
    """The step of a function that returns its result. A graph of it is captured in the first step."""
    result = None

    def call():
        nonlocal result
        result = function(*arguments)

    @functools.cache
    def graph():
        made, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            call()
        with torch.cuda.graph(made, stream=side):
            call()
        return made

    def read():
        parts = result if isinstance(result, tuple) else [result]
        return torch.cat([part.flatten() for part in parts]).cpu().numpy()

    return (lambda: graph().replay()) if graphed else call, read


def launch(a, b):
    return calling(fused(lambda a, b: a * b), *tensors(a, b))


def stream(a, b):
    return calling(fused(lambda a, b: torch.lerp(a, b, w.SHARE)), *tensors(a, b))


def wave(before, now):
    @fused
    def ripple(before, now):
        wide = pad(now[None], (1, 1, 1, 1), mode="replicate")[0]
        around = wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]
        return 2 * now - before + w.COURANT * (around - 4 * now)

    return calling(ripple, *tensors(before, now))


def march(shape):
    @fused
    def advance(x, y, z, t):
        for _ in range(4):
            level = (
                (x * t).sin() * (y * t).cos() + (y * t).sin() * (z * t).cos() + (z * t).sin() * (x * t).cos()
            )
            distance = 0.3 * (level + 1.2)
            t = torch.where(distance < w.MARCH_HIT, t, t + distance)
        return t

    def trace():
        u, v = (torch.arange(length, device=target) / length for length in shape)
        z = (u[:, None] ** 2 + v**2 + 1).rsqrt()
        x, y, t = u[:, None] * z, v * z, torch.zeros_like(z)
        for _ in range(w.MARCH_STEPS // 4):
            t = advance(x, y, z, t)
        return t

    return calling(trace, graphed=True)


def gravity(bodies):
    @fused
    def attract(own, bodies):
        d = [bodies[axis] - own[axis, :, None] for axis in range(3)]
        square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + w.SOFTENING
        strength = bodies[3] / (square * square.sqrt())
        return torch.stack([(part * strength).sum(1) for part in d], dim=1)

    def in_blocks(bodies):  # all pairs at once would not fit in memory
        return torch.cat([attract(own, bodies) for own in bodies.split(4096, dim=1)])

    return calling(in_blocks, *tensors(bodies.T.copy()))


def scatter(points):
    @fused
    def deposit(points):
        x, y = (points * (w.DENSITY_SIDE - 2)).unbind(1)
        cell, fx, fy = x.int() * w.DENSITY_SIDE + y.int(), x - x.floor(), y - y.floor()
        density = points.new_zeros(w.DENSITY_SIDE**2)
        for i, wx in enumerate((1 - fx, fx)):
            for j, wy in enumerate((1 - fy, fy)):
                density.index_add_(0, cell + (i * w.DENSITY_SIDE + j), wx * wy)
        return density

    return calling(deposit, *tensors(points))


def gradient(x, fit):
    @fused
    def misfit(x, fit):
        return (fit[0] + fit[1] * x + fit[2] * x * x - x.sqrt()).square().sum(dtype=torch.float64)

    x, fit = tensors(x, fit)
    fit.requires_grad_()
    return calling(lambda: torch.autograd.grad(misfit(x, fit), fit))


def mpm(x, v, affine, strain, shape):
    nodes, one, down = tensors(w.lattice(3, 3, 3), np.eye(3, dtype=np.float32), np.float32([0, w.MPM_DT, 0]))
    strides, free = tensors(
        np.int32([shape[1] * shape[2], shape[2], 1]), w.lattice(*shape)[:, 1:2] >= w.MPM_WALL
    )

    @fused
    def transfer(x, v, affine, s):
        base = (x - 0.5).floor()
        d = nodes - (x - base)[:, None]
        weight = torch.where(nodes == 1, 0.75 - d * d, 0.5 * (1.5 - d.abs()) ** 2).prod(2, keepdim=True)
        index = ((base[:, None] + nodes).int() * strides).sum(2)
        volume = (s[:, 0] * torch.linalg.cross(s[:, 1], s[:, 2])).sum(1)[:, None, None]
        stress = w.MPM_MU * ((s[:, :, None] * s[:, None]).sum(3) - one) + w.MPM_LAMBDA * volume.log() * one
        momentum = v[:, None] + ((affine - 4 * w.MPM_DT * stress)[:, None] * d[:, :, None]).sum(3)
        shares = weight * pad(momentum, (0, 1), value=1.0)
        grid = x.new_zeros(len(free), 4).index_add_(0, index.flatten(), shares.flatten(0, 1))
        flow = torch.where(free & (grid[:, 3:] > 0), grid[:, :3] / grid[:, 3:] - down, 0.0)
        shares = weight * flow[index]
        return shares.sum(1), 4 * (shares[..., None] * d[:, :, None]).sum(1)

    return calling(transfer, *tensors(x, v, affine, strain))


def pressure(u, v):
    @fused
    def relax(p, source):
        return pad(0.25 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - source), (1, 1, 1, 1))

    def solve(u, v):
        source, p = u[2:, 1:-1] - u[1:-1, 1:-1] + v[1:-1, 2:] - v[1:-1, 1:-1], torch.zeros_like(u)
        for _ in range(w.SWEEPS):
            p = relax(p, source)
        return torch.stack([(u - p)[1:-1, 1:-1] + p[:-2, 1:-1], (v - p)[1:-1, 1:-1] + p[1:-1, :-2]], dim=2)

    return calling(solve, *tensors(u, v), graphed=True)


def cloth(x, v, springs, rest, mobility):
    x, v, a, b, rest = tensors(x, v, *springs.T.copy(), rest[:, None])
    mobility, down = tensors(mobility[:, None], np.float32([0, 0, 1]))

    @fused
    def advance(x, v):
        d = x.index_select(0, b) - x.index_select(0, a)
        length = d.norm(dim=1, keepdim=True)
        along = d / length
        speed = ((v.index_select(0, b) - v.index_select(0, a)) * along).sum(1, keepdim=True)
        f = along * (w.CLOTH_STIFFNESS * (length - rest) + w.CLOTH_DAMPING * speed)
        force = torch.zeros_like(x).index_add_(0, a, f).index_add_(0, b, f, alpha=-1)
        v = mobility * (v + w.CLOTH_DT * (force - down))
        return x + w.CLOTH_DT * v, v

    def differentiate():
        state = first = x.detach().requires_grad_(), v.detach().requires_grad_()
        for _ in range(w.CLOTH_STEPS):
            state = advance(*state)
        return torch.autograd.grad(0.5 * state[1].square().sum(), first[1])

    return calling(differentiate, graphed=True)
