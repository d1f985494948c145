"""Kernels and functions: their definitions, their modules, and Python as the compiler's host."""
