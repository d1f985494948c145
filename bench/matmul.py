"""Times matmul beside the library that it calls.

The CPU's reference is NumPy, whose OpenBLAS Weft shares; a GPU's is PyTorch, which calls cuBLAS.
Set WEFT_OPENBLAS or WEFT_CUBLAS to `none` to time Weft's own kernels.
"""

import numpy as np
from common import parse_options, seconds, wp

DEVICE = wp.get_device(parse_options(__doc__).device)
SIDE = 4096 if DEVICE.is_cuda else 1536
# type, batch, side, whether `b` is transposed, allow_tf32x3_arith
CASES = [
    (np.float32, 1, SIDE, False, False),
    (np.float32, 1, SIDE, True, False),
    (np.float64, 1, SIDE, False, False),
    (np.float32, 1, 512, False, False),
    (np.float32, 256, 128, False, False),
    (np.float32, 20000, 8, False, False),
]
if DEVICE.is_cuda:
    import torch

    CASES += [
        (np.float16, 1, SIDE, False, False),
        (np.float32, 1, SIDE, False, True),
        (np.float32, 1, 2048, False, True),
    ]


def best_times(*calls):
    """Seconds for each call. They take turns, so that a change of clock speed reaches all."""
    repeats = 5 if DEVICE.is_cuda else 1
    return np.min([[seconds(call, repeats) for call in calls] for _ in range(9)], axis=0)


def compare(dtype, batch, side, transposed, tf32x3):
    values = np.random.default_rng(0).random((3, batch, side, side), np.float32).astype(dtype) - dtype(0.5)
    a, b, d = (wp.array(x, device=DEVICE) for x in values)
    b = b.transpose((0, 2, 1)) if transposed else b
    x, y, z = (wp.to_torch(m) if DEVICE.is_cuda else m.numpy() for m in (a, b, d))
    library = torch.matmul if DEVICE.is_cuda else np.matmul
    theirs, ours = best_times(
        lambda: library(x, y, out=z), lambda: wp.batched_matmul(a, b, None, d, allow_tf32x3_arith=tf32x3)
    )
    exact = a.numpy()[0, :8].astype(float) @ b.numpy()[0].astype(float)
    error = np.abs(d.numpy()[0, :8] - exact).max() / np.abs(exact).max()
    name = f"{dtype.__name__} {batch} x {side}^3{' transposed' * transposed}{' tf32x3' * tf32x3}"
    rate = 2e-9 * batch * side**3 / ours
    print(f"{name:32}{ours * 1e6:10.1f}{theirs * 1e6:12.1f}{theirs / ours:8.2f}{rate:10.0f}{error:10.1e}")


print(f"{DEVICE.name:32}{'Weft µs':>10}{'library µs':>12}{'ratio':>8}{'GFLOP/s':>10}{'error':>10}")
for case in CASES:
    compare(*case)
