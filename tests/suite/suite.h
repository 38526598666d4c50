// What the suite's programs share: each takes kSteps steps of 20 ms, in time with its other ranks.
// score.py holds the truth about each. A comment that ends in `the leak` marks the line to be named.
#pragma once

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB 1024L
#define MIB (1024 * KIB)
#define KEEP __attribute__((noinline)) static

enum { kSteps = 250 };
static int rank;

static inline void* touched(void* block, size_t size) {
  memset(block, 1, size);
  __asm__ volatile("" : : "r"(block) : "memory");
  return block;
}

static void run_step(int step);

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  srand(rank + 1);
  for (int step = 0; step < kSteps; ++step) {
    run_step(step);
    usleep(20000);
    if (step % 10 == 0) MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
