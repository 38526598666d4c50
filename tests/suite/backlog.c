// Rank 0 sends messages that rank 1 never receives.
#include "suite.h"

static void run_step(int step) {
  static char message[2000];
  for (int i = 0; rank == 0 && i < 40; ++i) MPI_Send(message, sizeof message, MPI_CHAR, 1, 7, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &step, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
}
