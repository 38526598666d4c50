"""Holds known blocks in functions whose names mean something to other programs. Rank 2 leaks.

Usage: oddly_named.py [STEPS]. With no number, it leaks until the file `go` is there.
"""
import ctypes
import os
import sys
import time
import types

NAMES = ["</script><b>", "=cmd|' /C calc'!A0", 'a;-b,"c" #1\n\x1b[31m', "größe_测试"]
MIB = 1 << 20


def hold(size):
    return bytearray(b"x") * size


def keep_halo(kept):
    kept.append(bytearray(b"x") * (64 << 10))


def mark(name):
    ctypes.CDLL(None).memtrace_call(1, name.encode(), ctypes.c_size_t(0))


def main(rank, steps):
    kept = [
        types.FunctionType(hold.__code__.replace(co_name=name, co_qualname=name), {})((4 - place) * MIB)
        for place, name in enumerate(NAMES)
    ]
    mark(NAMES[0])
    for _ in range(steps or 10_000):
        if os.path.exists("go"):
            break
        if rank == 2:
            keep_halo(kept)
        time.sleep(0.01)
    mark("done")
    os._exit(0)  # with all of it still held


if __name__ == "__main__":
    main(int(os.environ.get("OMPI_COMM_WORLD_RANK", 0)), int(sys.argv[1]) if sys.argv[1:] else None)
