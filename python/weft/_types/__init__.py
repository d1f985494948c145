"""The types of the kernel language as Python classes, and as annotations."""
