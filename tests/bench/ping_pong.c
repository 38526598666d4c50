// Two ranks exchange 8 bytes by MPI_Irecv, MPI_Isend and MPI_Waitall. Prints the time of one exchange through MPI's
// names, as a ratio to that through MPI's own code, which no profiler can wrap. The two ways take turns.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

enum { kTurns = 1001, kExchanges = 2000 };

struct Calls {
  __typeof__(&MPI_Irecv) receive;
  __typeof__(&MPI_Isend) send;
  __typeof__(&MPI_Waitall) wait;
};

static struct Calls look_up(void) {
  return (struct Calls){dlsym(RTLD_DEFAULT, "MPI_Irecv"), dlsym(RTLD_DEFAULT, "MPI_Isend"),
                        dlsym(RTLD_DEFAULT, "MPI_Waitall")};
}

__attribute__((noinline)) static double exchange(const struct Calls* calls, int peer) {
  const long began = now_ns();
  for (long sent = 0, received = 0; sent < kExchanges; ++sent) {
    MPI_Request requests[2];
    calls->receive(&received, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &requests[0]);
    calls->send(&sent, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &requests[1]);
    calls->wait(2, requests, MPI_STATUSES_IGNORE);
  }
  return (double)(now_ns() - began) / kExchanges;
}

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int argc, char** argv) {
  const struct Calls bare = look_up();  // memtrace wraps them at MPI_Init
  MPI_Init(&argc, &argv);
  const struct Calls wrapped = look_up();
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  static double ratios[kTurns];
  static double times[kTurns];
  for (int turn = 0; turn < kTurns; ++turn) {
    times[turn] = exchange(&bare, 1 - rank);
    ratios[turn] = exchange(&wrapped, 1 - rank) / times[turn];
  }
  qsort(ratios, kTurns, sizeof *ratios, compare);
  qsort(times, kTurns, sizeof *times, compare);
  if (rank == 0) printf("%f %f %d\n", ratios[kTurns / 2], times[kTurns / 2], bare.send != wrapped.send);
  return MPI_Finalize();
}
