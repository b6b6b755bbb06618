"""Fused operations. Each is an `Op` with a PyTorch form and a Triton form, and `choose_kernels` picks one.

The Triton source lies in `triton/`, and is imported at its first launch: nothing else here needs Triton.
"""
