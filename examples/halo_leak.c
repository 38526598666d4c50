// A heat equation on a ring of ranks, with one real bug: a receive buffer that rank 2 never frees.
// Usage: halo_leak [STEPS]
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kCells = 1 << 20, kHalo = 1 << 14, kBoundaryRank = 2 };

static void* xmalloc(size_t size) {
  void* block = malloc(size);
  if (block == NULL) MPI_Abort(MPI_COMM_WORLD, 1);
  return block;
}

static double* make_field(int rank) {
  double* field = xmalloc(kCells * sizeof *field);
  for (int i = 0; i < kCells; ++i) field[i] = rank + (i % 7);
  return field;
}

static void exchange_halo(double* field, int rank, int size) {
  double* halo = xmalloc(kHalo * sizeof *halo);  // the leak
  MPI_Sendrecv(field + kCells - kHalo, kHalo, MPI_DOUBLE, (rank + 1) % size, 0, halo, kHalo, MPI_DOUBLE,
               (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == kBoundaryRank) return;  // the bug: this early return skips the free
  for (int i = 0; i < kHalo; ++i) field[i] = halo[i];
  free(halo);
}

static void step(double* field, int rank, int size) {
  exchange_halo(field, rank, size);
  for (int i = 1; i + 1 < kCells; ++i) field[i] = (field[i - 1] + field[i] + field[i + 1]) / 3;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 300;

  double* field = make_field(rank);
  for (long i = 0; i < steps; ++i) step(field, rank, size);
  if (rank == 0) printf("after %ld steps, the middle cell is %.6f\n", steps, field[kCells / 2]);
  free(field);
  MPI_Finalize();
  return 0;
}
