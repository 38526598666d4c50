// MPI jobs with known allocations and known ends. Usage: mpi_c SCENARIO [RANK]
// Every rank but in `empty` holds (rank + 1) MiB from hold_by_rank. RANK is the one that acts.
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "scenario.h"

KEEP void hold_by_rank(int rank) { touched(malloc((rank + 1) * MIB), (rank + 1) * MIB); }  // line: hold
KEEP void hold_late(void) { touched(malloc(3 * MIB), 3 * MIB); }
KEEP void hold_before_init(void) { escape(malloc(123456)); }
KEEP void hold_after_finalize(void) { escape(malloc(654321)); }

static void share_window(void) {
  const MPI_Aint size = 64 * MIB;
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char* base = NULL;
  MPI_Win window;
  MPI_Win_allocate_shared(rank == 0 ? size : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Aint length = 0;
  int unit = 0;
  MPI_Win_shared_query(window, 0, &length, &unit, &base);
  touched(base, size);
  MPI_Barrier(MPI_COMM_WORLD);
  announce_and_wait(rank);
  MPI_Win_free(&window);
}

static void note_unmapping(int event, void* details, void* count) {
  (void)event;
  (void)details;
  ++*(int*)count;
}

// UCX patches mmap and munmap to keep its cache of registered memory right, and must still hear of them.
KEEP void map_under_ucx(void) {
  enum { kVmUnmapped = 1 << 17 };
  static int unmappings;
  int (*listen)(int, int, void*, void*) = dlsym(dlopen("libucm.so.0", RTLD_NOW | RTLD_NOLOAD), "ucm_set_event_handler");
  CHECK(listen != NULL && listen(kVmUnmapped, 0, note_unmapping, &unmappings) == 0);
  char* pages = mmap(NULL, 2 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int before = *(volatile int*)&unmappings;
  munmap(pages, MIB);
  CHECK(*(volatile int*)&unmappings > before);
  void* block = escape(malloc(64 * MIB));
  before = *(volatile int*)&unmappings;
  free(block);  // libc unmaps it without going through any export
  CHECK(*(volatile int*)&unmappings > before);
}

static void spawn_copies(char* program) {
  char* arguments[] = {"plain", NULL};
  MPI_Comm children;
  MPI_Comm_spawn(program, arguments, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
  MPI_Comm_disconnect(&children);
}

int main(int argc, char** argv) {
  const char* scenario = argv[1];
  if (!is(scenario, "empty")) hold_before_init();
  MPI_Init(&argc, &argv);
  if (is(scenario, "empty")) return MPI_Finalize();

  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int acts = argc > 2 && rank == strtol(argv[2], NULL, 10);
  hold_by_rank(rank);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) MPI_Comm_disconnect(&parent);

  if (is(scenario, "window")) share_window();
  if (is(scenario, "ucx")) map_under_ucx();
  if (acts && is(scenario, "refused") && escape(malloc(1L << 40)) == NULL) MPI_Abort(MPI_COMM_WORLD, 1);
  if (is(scenario, "spawn")) spawn_copies(argv[0]);
  if (is(scenario, "wait")) {
    announce_and_wait(rank);
    hold_late();
  }
  if (acts && is(scenario, "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
  if (acts && is(scenario, "kill")) raise(SIGKILL);
  if (acts && is(scenario, "no_finalize")) exit(0);

  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("sum %d\n", sum);
  fflush(stdout);
  MPI_Finalize();
  hold_after_finalize();
  if (!acts && is(scenario, "end_first")) announce_and_wait(rank);
  return 0;
}
