"""The objects that kernels query or sample, mesh files, and level sets."""
