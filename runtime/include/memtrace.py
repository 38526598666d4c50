"""The calls of memtrace.h, for Python. Copy this file beside your script, or put its folder in PYTHONPATH.

Without memtrace the calls do nothing.

    with memtrace.region("solve"):
        ...
"""
import contextlib
import ctypes
from typing import Callable, Iterator, Optional

_MARK, _PAUSE, _RESUME, _REGION_PUSH, _REGION_POP = 1, 2, 3, 7, 8
_process = ctypes.PyDLL(None)  # which keeps the GIL, as each call is brief
_found: Optional[Callable[[int, Optional[bytes], int], None]] = None
_misses = 0


def _dispatch(what: int, name: Optional[str], retry_after: int) -> None:
    """memtrace may attach at any time, so its absence is not remembered for good: only for `retry_after` calls."""
    global _found, _misses
    if _found is None:
        _misses += 1
        if (_misses - 1) % retry_after != 0 or not hasattr(_process, "memtrace_call"):
            return
        call = _process.memtrace_call
        call.argtypes, call.restype = (ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t), None
        _found = call
    _found(what, None if name is None else str(name).encode(errors="replace"), 0)


def region_push(name: str) -> None:
    """Begins a phase on this thread, inside those that it has open."""
    _dispatch(_REGION_PUSH, name, 64)


def region_pop() -> None:
    """Ends the last that this thread began."""
    _dispatch(_REGION_POP, None, 64)


@contextlib.contextmanager
def region(name: str) -> Iterator[None]:
    """A phase, as a `with` statement or a function's decorator."""
    region_push(name)
    try:
        yield
    finally:
        region_pop()


def mark(name: str) -> None:
    """Keeps what every call path holds now, for `memtrace diff --marks A:B`."""
    _dispatch(_MARK, name, 1)


def pause() -> None:
    """Until `resume`, the process's new allocations are not recorded."""
    _dispatch(_PAUSE, None, 1)


def resume() -> None:
    _dispatch(_RESUME, None, 1)


# As C and Fortran spell them.
memtrace_region_push, memtrace_region_pop = region_push, region_pop
