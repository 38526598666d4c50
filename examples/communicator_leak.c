// A solver takes a private communicator at each call, and never frees it. MPI runs out of them long before memory.
#include <mpi.h>
#include <unistd.h>

static double solve(double residual) {
  MPI_Comm own;
  MPI_Comm_dup(MPI_COMM_WORLD, &own);  // the leak
  MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, own);
  usleep(10000);
  return residual * 0.99;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  double residual = 1;
  for (int step = 0; step < 450; ++step) residual = solve(residual);
  return MPI_Finalize();
}
