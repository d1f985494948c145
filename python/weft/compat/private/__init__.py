"""The few names of `warp._src` that libraries import."""

from weft.compat.private import context as context, types as types
