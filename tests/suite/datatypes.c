// A datatype is built for each exchange, and never freed.
#include "suite.h"

static void run_step(int step) {
  for (int face = 0; face < 6; ++face) {
    MPI_Datatype column;
    MPI_Type_vector(step + 1, 1, 64, MPI_DOUBLE, &column);  // the leak
    MPI_Type_commit(&column);
  }
}
