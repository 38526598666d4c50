// Rank 5 skips a free that the others make.
#include "suite.h"

static void run_step(int step) {
  (void)step;
  void* halo = touched(malloc(64 * KIB), 64 * KIB);  // the leak
  if (rank != 5) free(halo);
}
