// Only the ranks that send first lose their buffer.
#include "suite.h"

static void run_step(int step) {
  (void)step;
  void* packed = touched(malloc(32 * KIB), 32 * KIB);  // the leak
  if (rank % 2 == 1) free(packed);
}
