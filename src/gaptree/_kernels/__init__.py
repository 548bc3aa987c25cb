"""Cython kernels, and the threads and instruction set they run on."""
