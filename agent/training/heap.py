"""Tuning glibc's heap for training on a CPU, where page faults otherwise take a third of a step."""

import ctypes
import mmap

_M_MXFAST, _M_TRIM_THRESHOLD, _M_MMAP_MAX = 1, -1, -4


def prepare_heap(size: int) -> None:
    """Have freed blocks reused, and the next `size` bytes served from huge pages."""
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_MXFAST, 0)  # The crumbs in fast bins keep large blocks from merging.
    libc.malloc.restype = ctypes.c_void_p
    if block := libc.malloc(ctypes.c_size_t(size)):
        start = ctypes.c_void_p(block - block % mmap.PAGESIZE)
        libc.madvise(start, ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))
