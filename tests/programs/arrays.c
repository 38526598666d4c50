// Large arrays whose names, contents and places are known.
#define _GNU_SOURCE
#include <linux/mempolicy.h>
#include <malloc.h>
#include <mpi.h>
#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "scenario.h"

char* table;
char* field;
char* nearly;
char* zeros;
char* sparse;
char* parting;
char* reserved;
char* aligned;
char* last_leaked;
char* buffers;
char* mixed;
char coefficients[2 * MIB];

static int rank;
static int size;

static void start_mpi(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static char* filled(char* block, size_t bytes, int seed) {
  for (size_t i = 0; i < bytes; ++i) block[i] = (char)(i % 251 + seed);
  return escape(block);
}

KEEP char* make_array(size_t bytes, int seed) { return filled(malloc(bytes), bytes, seed); }  // line: make array

KEEP void names(char** arguments) {
  (void)arguments;
  table = make_array(6 * MIB, 1);
  field = make_array(4 * MIB, 2);
  escape(make_array(2 * MIB, 3));
  aligned = (char*)(((uintptr_t)touched(malloc(3 * MIB), 3 * MIB) + 64) & ~(uintptr_t)63);  // line: aligned
  for (volatile int i = 0; i < 5; ++i) last_leaked = touched(malloc(MIB), MIB);             // line: leaked
  announce_and_wait(0);
}

// `parting` is alike until the file `part` is there.
KEEP void replicas(char** arguments) {
  (void)arguments;
  start_mpi();
  // So that a block begins at another place in its page on each rank.
  mallopt(M_MMAP_MAX, 0);
  escape(malloc(200000 + 48 * rank));
  table = make_array(6 * MIB, 1);
  field = make_array(6 * MIB, 2 + rank);
  nearly = make_array(5 * MIB, 1);
  nearly[2 * MIB + 50000] = (char)rank;
  parting = make_array(3 * MIB, 1);
  zeros = escape(memset(escape(malloc(4 * MIB)), 0, 4 * MIB));
  sparse = escape(memset(escape(malloc(MIB)), 0, MIB));
  sparse[MIB / 2] = 1;
  reserved = escape(mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  filled(coefficients, sizeof coefficients, 7);
  for (int waited_ms = 0; access("part", F_OK) != 0 && waited_ms < 200000; waited_ms += 5) usleep(5000);
  filled(parting, 3 * MIB, 10 + rank);
  announce_and_wait(rank);
  MPI_Finalize();
}

// On n ranks, each needs 24 MiB + 96 MiB / n + 2 MiB * n. The argument is how many MiB more the first part has.
KEEP void scaling(char** arguments) {
  start_mpi();
  const size_t whole = (24 + atol(arguments[0])) * MIB;
  const size_t share = 96 * MIB / size;
  table = touched(malloc(whole), whole), field = touched(malloc(share), share);  // line: stays and shrinks
  buffers = touched(malloc(2 * MIB * size), 2 * MIB * size);                     // line: grows
  MPI_Barrier(MPI_COMM_WORLD);
  announce_and_wait(rank);
  MPI_Finalize();
}

static void move_to(int core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  CHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
}

// For a machine whose cores 0 and 1 are on its nodes 0 and 1. It ends up on the core that the argument names.
KEEP void numa(char** arguments) {
  const int home = atoi(arguments[0]);
  move_to(1 - home);
  table = touched(malloc(48 * MIB), 48 * MIB);  // line: remote
  move_to(home);
  field = touched(malloc(32 * MIB), 32 * MIB);
  mixed = mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const unsigned long both = 3;
  CHECK(madvise(mixed, 16 * MIB, MADV_NOHUGEPAGE) == 0);
  CHECK(syscall(SYS_mbind, mixed, 16 * MIB, MPOL_INTERLEAVE, &both, 3, 0) == 0);
  touched(mixed, 16 * MIB);
  announce_and_wait(home);
}

SCENARIO_MAIN(SCENARIO(names), SCENARIO(replicas), SCENARIO(scaling), SCENARIO(numa))
