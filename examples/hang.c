// Rank 2 waits for a message with a tag that nobody sends, so the others wait for rank 2. It gives up after a minute.
#include <mpi.h>
#include <unistd.h>

enum { kHaloTag = 1, kOldHaloTag = 2 };

__attribute__((noinline)) static void exchange_halo(int rank, int size) {
  int halo = rank;
  MPI_Send(&halo, 1, MPI_INT, (rank + 1) % size, kHaloTag, MPI_COMM_WORLD);
  MPI_Recv(&halo, 1, MPI_INT, MPI_ANY_SOURCE, rank == 2 ? kOldHaloTag : kHaloTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  alarm(60);
  exchange_halo(rank, size);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
