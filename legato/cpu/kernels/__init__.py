"""Machine code for the processor at hand, written as LLVM IR with explicit vectors.

A kernel is compiled once in a process, for all voices: weights and sizes are its arguments.
"""
