"""Conversions for other libraries, other processes and OpenGL."""
