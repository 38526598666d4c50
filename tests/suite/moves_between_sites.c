// Each step turns an input block into an output block of the same size.
#include "suite.h"

KEEP void* read_input(void) { return touched(malloc(128 * KIB), 128 * KIB); }

static void run_step(int step) {
  static void* blocks[kSteps];
  for (int i = 0; step == 0 && i < kSteps; ++i) blocks[i] = read_input();
  free(blocks[step]);
  blocks[step] = touched(malloc(128 * KIB), 128 * KIB);
}
