"""Compiled kernels: arithmetic on arrays, without the GIL. Callers check the input."""
