"""Tensors in the stand-in for PyTorch's cache of device memory. Usage: tensors.py CACHE SCENARIO"""
import ctypes
import os
import sys
import time

MIB, GIB = 1 << 20, 1 << 30
if sys.argv[2] == "profiled":
    import torch
cache = ctypes.CDLL(sys.argv[1])
cache.new_tensor.argtypes, cache.new_tensor.restype = (ctypes.c_size_t, ctypes.c_size_t), ctypes.c_void_p
cache.delete_tensor.argtypes = (ctypes.c_void_p,)


def weights(size: int = 100 * MIB, limit: int = 64 * GIB) -> int:
    return cache.new_tensor(size, limit)  # line: weights


def activations(size: int = 300 * MIB, limit: int = 64 * GIB) -> int:
    return cache.new_tensor(size, limit)  # line: activations


def known() -> None:
    weights()
    for _ in range(3):
        cache.delete_tensor(activations())


def counted() -> None:
    known()
    print(ctypes.c_long.in_dll(cache, "reports").value)


def profiled() -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profiler:
        known()
    print([event.device_memory_usage for event in profiler.events() if event.name == "[memory]"])


def leaks() -> None:
    while not os.path.exists("go"):
        cache.delete_tensor(activations(MIB))
        if not weights(8 * MIB):
            break
        time.sleep(0.05)


def run_out(frees: bool, limit: int = 64 * GIB) -> None:
    """Each segment is left half full, or full. Then all is freed, as an exception would have it."""
    kept = [weights(GIB // 2), activations(GIB // 2)]
    while len(kept) < 2 * min(15, limit // GIB):
        kept += [weights(GIB // 2), activations(GIB // 2)]
    while frees and len(kept) > min(15, limit // GIB):
        cache.delete_tensor(kept.pop(2 * (len(kept) - min(15, limit // GIB)) - 1))
    assert not activations(GIB, limit)
    for block in kept:
        cache.delete_tensor(block)
    sys.exit(1)


def fragmented() -> None:
    run_out(True)


def full() -> None:
    run_out(False)


def limited() -> None:
    run_out(True, 4 * GIB)


globals()[sys.argv[2]]()
