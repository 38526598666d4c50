// Rank 0 loses tiny blocks, while millions of others come and go.
#include "suite.h"

KEEP void work(void) {
  for (int i = 0; i < 100000; ++i) free(touched(malloc(16 + i % 200), 16));
}

static void run_step(int step) {
  (void)step;
  work();
  for (int i = 0; rank == 0 && i < 3000; ++i) touched(malloc(24), 24);  // the leak
}
