// A threaded MPI job that allocates hard and checks its own floating-point results, until the file `go` exists.
// Rank 1 also leaks. Usage: mpi_soak [THREADS]
#include <math.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>

#include "scenario.h"

static atomic_int stops;
static double expected;

KEEP double integrate(void) {
  double sum = 0;
  for (int i = 0; i < 2000; ++i) {
    const size_t count = 1 + i % 97 + (i % 500 == 0 ? 70000 : 0);
    double* terms = escape(i % 3 == 0 ? calloc(count, sizeof *terms) : malloc(count * sizeof *terms));
    for (size_t k = 0; k < count % 100; ++k) terms[k] = sqrt((double)(i + k)) / 3;
    terms = escape(realloc(terms, (count + 40) * sizeof *terms));
    for (size_t k = 0; k < count % 100; ++k) sum += terms[k] * 1.0000001;
    free(terms);
  }
  return sum;
}

static void* work(void* unused) {
  while (!stops) CHECK(integrate() == expected);
  return unused;
}

KEEP void lose_a_halo(void) { touched(malloc(4000), 4000); }  // line: halo

int main(int argc, char** argv) {
  int provided = 0, rank = 0, size = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  expected = integrate();
  pthread_t threads[8];
  const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], NULL, work, NULL);
  announce(rank);
  for (double sums[2] = {0, 0}; sums[1] == 0; usleep(count == 0 ? 2000 : 0)) {
    MPI_Request request;
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_DOUBLE, &pair);
    MPI_Type_free(&pair);
    sums[0] = integrate() == expected;
    sums[1] = access("go", F_OK) == 0;
    MPI_Iallreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sums[0] == size);
    if (rank == 1) lose_a_halo();
  }
  stops = 1;
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  if (rank == 0) puts("unharmed");
  return MPI_Finalize();
}
