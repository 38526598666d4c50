// One log buffer is made a little longer at each step.
#include "suite.h"

static void run_step(int step) {
  static char* log;
  const size_t size = (step + 1) * 24 * KIB;
  log = touched(realloc(log, size), size);  // the leak
}
