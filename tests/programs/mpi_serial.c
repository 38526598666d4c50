// An MPI of one rank, such as codes bring along for serial builds. memtrace has no shim for it.
// With AS_PROGRAM, it is a program that calls that MPI.
#ifdef AS_PROGRAM
#include "scenario.h"

int MPI_Init(int* argc, char*** argv);
int MPI_Finalize(void);

int main(int argc, char** argv) {
  CHECK(MPI_Init(&argc, &argv) == 0);
  touched(malloc(MIB), MIB);
  return MPI_Finalize();
}
#else
int MPI_Init(int* argc, char*** argv) { return argc == 0 || argv == 0; }
int MPI_Finalize(void) { return 0; }
int PMPI_Comm_rank(int comm, int* rank) { return *rank = comm; }
#endif
