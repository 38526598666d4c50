// Rank 2 leaks until the file `go` exists. Meanwhile no rank waits in MPI, where some would spin.
#include <mpi.h>

#include "scenario.h"

KEEP void drip(void) { touched(malloc(20000), 20000); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, sum = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (announce(rank); access("go", F_OK) != 0; usleep(10000)) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_free(&info);
    if (rank == 2) drip();
  }
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("sum %d\n", sum);
  return MPI_Finalize();
}
