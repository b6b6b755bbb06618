"""Gives back to the system the memory that only the loading of a model needed."""

import ctypes
import mmap
import platform
import sys

import psutil


def trim_heap() -> None:
    """glibc would keep what has been freed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def unmap_compiler() -> None:
    """Drops the pages of LLVM's own code, some 60 MB. If it is needed again, it is read from its file."""
    if sys.platform != "linux":
        return
    for area in psutil.Process().memory_maps(grouped=False):
        # Only an area that is wholly as the file has it: the loader has written to others.
        if "libllvmlite" in area.path and "w" not in area.perms and not area.anonymous and not area.swap:
            start, stop = (int(address, 16) for address in area.addr.split("-"))
            ctypes.CDLL(None).madvise(
                ctypes.c_void_p(start), ctypes.c_size_t(stop - start), mmap.MADV_DONTNEED
            )
