// A large fixed table hides a term that grows as the square of the number of particles. Usage: pair_table PARTICLES
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void* volatile kept;

static void* xmalloc(size_t size) {
  void* block = malloc(size);
  if (block == NULL) MPI_Abort(MPI_COMM_WORLD, 1);
  return block == NULL ? NULL : memset(block, 1, size);
}

static void read_potentials(void) { kept = xmalloc(64L << 20); }
static void place_particles(size_t count) { kept = xmalloc(count * 512); }
static void list_pairs(size_t count) { kept = xmalloc(count * count * sizeof(float)); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000;
  read_potentials();
  place_particles(count);
  list_pairs(count);
  usleep(300000);
  return MPI_Finalize();
}
