"""Small Python objects are kept in a list. They live in the interpreter's arenas, not in the heap."""
import time

from mpi4py import MPI

history = []
for step in range(250):
    history.append([(step, float(cell)) for cell in range(800)])  # the leak
    time.sleep(0.02)
    if step % 10 == 0:
        MPI.COMM_WORLD.Barrier()
