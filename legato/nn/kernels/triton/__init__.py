"""The source of the Triton kernels, which `launch` finds by name.

Kernels load in the tensors' dtype and compute in float32. A size that varies from call to call is in the grid
or in `do_not_specialize`, so that no new size compiles a kernel while turns wait.
"""
