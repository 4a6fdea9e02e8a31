"""Compiling and launching kernels, and moving their arrays."""
