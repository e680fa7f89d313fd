"""From one program to source text and native kernels."""
