"""Tuning glibc's heap for work on a CPU, where each large temporary would be faulted in anew."""

import ctypes
import mmap

_M_MXFAST, _M_TRIM_THRESHOLD, _M_MMAP_MAX = 1, -1, -4
_libc = ctypes.CDLL(None)
_libc.malloc.restype = ctypes.c_void_p


def reuse_freed_memory() -> None:
    _libc.mallopt(_M_TRIM_THRESHOLD, -1)
    _libc.mallopt(_M_MMAP_MAX, 0)
    _libc.mallopt(_M_MXFAST, 0)  # The crumbs in fast bins keep large blocks from merging.


def return_freed_memory() -> None:
    _libc.malloc_trim(0)


def use_huge_pages(size: int) -> None:
    """For the next `size` bytes that the heap grows by. None is taken until it is used."""
    if block := _libc.malloc(ctypes.c_size_t(size)):
        start = ctypes.c_void_p(block - block % mmap.PAGESIZE)
        _libc.madvise(start, ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
        _libc.free(ctypes.c_void_p(block))
