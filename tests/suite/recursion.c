// A tree walk leaks a little at each of a thousand call paths.
#include "suite.h"

KEEP void descend(int depth) {
  if (depth == 0) {
    touched(malloc(48), 48);  // the leak
    return;
  }
  descend(depth - 1);
  touched(&depth, 0);
  descend(depth - 1);
  touched(&depth, 0);
}

static void run_step(int step) {
  (void)step;
  descend(10);
}
