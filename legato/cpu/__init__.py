"""Runs neural networks on the CPU, without PyTorch and without a compiler on the machine.

A model describes its network on a `graph.Graph`. `program.Program` lays that out in memory and runs it with
`kernels`, which LLVM compiles at start-up for the processor at hand. `cores.Cores` shares out the threads.
"""
