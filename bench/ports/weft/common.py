import functools

from common import wp

synchronize = wp.synchronize


def start(device):
    wp.set_device(device)
    return wp.__version__


def graphed(action):
    """A step that replays `action`, which it captures on its first call."""

    @functools.cache
    def graph():
        with wp.ScopedCapture() as capture:
            action()
        return capture.graph

    return lambda: wp.capture_launch(graph())
