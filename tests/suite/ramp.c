// A mesh is read in for three fifths of the run, and then only used.
#include "suite.h"

static void run_step(int step) {
  if (step < kSteps * 3 / 5) touched(malloc(256 * KIB), 256 * KIB);
}
