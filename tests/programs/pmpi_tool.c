// Another PMPI tool, which must see the same calls with memtrace as without.
#include <mpi.h>
#include <stdio.h>

int MPI_Init(int* argc, char*** argv) {
  puts("tool: init");
  return PMPI_Init(argc, argv);
}

int MPI_Finalize(void) {
  puts("tool: finalize");
  return PMPI_Finalize();
}
