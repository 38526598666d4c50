// Rank 1 posts receives that it never waits for.
#include "suite.h"

static void run_step(int step) {
  static int inbox;
  for (int i = 0; i < 8 && rank < 2; ++i) {
    MPI_Request request;
    if (rank == 0) MPI_Send(&step, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Irecv(&inbox, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);  // the leak
  }
}
