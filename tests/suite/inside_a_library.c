// A file in memory is opened at each step, and never closed.
#include <stdio.h>

#include "suite.h"

static void run_step(int step) {
  (void)step;
  for (int i = 0; i < 4; ++i) touched(fmemopen(NULL, 8 * KIB, "w+"), 0);  // the leak
}
