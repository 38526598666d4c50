// Rank 1 begins to leak when three fifths of the run are over.
#include "suite.h"

static void run_step(int step) {
  void* refined = touched(malloc(128 * KIB), 128 * KIB);  // the leak
  if (rank != 1 || step < kSteps * 3 / 5) free(refined);
}
