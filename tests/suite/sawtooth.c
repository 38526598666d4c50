// Output is gathered for 65 steps, then written and freed. The run ends near the top of a tooth.
#include "suite.h"

static void run_step(int step) {
  static void* gathered[65];
  gathered[step % 65] = touched(malloc(256 * KIB), 256 * KIB);
  for (int i = 0; step % 65 == 64 && i < 65; ++i) free(gathered[i]);
}
