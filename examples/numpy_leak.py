"""Three lines multiply arrays: a table, a temporary, and a leak on rank 1. Their native stacks are the same."""
import time

import numpy
from mpi4py import MPI

snapshots: list[numpy.ndarray] = []


def make_table(field: numpy.ndarray) -> list[numpy.ndarray]:
    return [field * weight for weight in range(200)]


def relax(field: numpy.ndarray) -> float:
    return float((field * 0.5).sum())


def remember(field: numpy.ndarray, step: int) -> None:
    snapshots.append(field * step)  # the leak


def main() -> None:
    world = MPI.COMM_WORLD
    field = numpy.ones(16384)
    table = make_table(field)
    for step in range(250):
        world.allreduce(relax(table[step % len(table)]))
        if world.rank == 1:
            remember(field, step)
        time.sleep(0.02)


if __name__ == "__main__":
    main()
