// A checkpoint, five times in the run, leaves its buffers behind.
#include "suite.h"

static void run_step(int step) {
  for (int field = 0; step % 48 == 30 && field < 8; ++field) touched(malloc(256 * KIB), 256 * KIB);  // the leak
}
