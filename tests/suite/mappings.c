// Rank 3 maps a scratch area at each step, and never unmaps it.
#include <sys/mman.h>

#include "suite.h"

static void run_step(int step) {
  (void)step;
  void* scratch = mmap(NULL, 128 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // the leak
  touched(scratch, 128 * KIB);
  if (rank != 3) munmap(scratch, 128 * KIB);
}
