"""Optimizers."""

from weft.optim._descent import SGD, Adam

__all__ = ["SGD", "Adam"]
