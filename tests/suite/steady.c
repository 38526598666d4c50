// Every rank loses a buffer at each step.
#include "suite.h"

static void run_step(int step) {
  (void)step;
  touched(malloc(40 * KIB), 40 * KIB);  // the leak
}
