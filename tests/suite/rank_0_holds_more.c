// Rank 0 keeps the whole result, and the others their own part.
#include "suite.h"

static void run_step(int step) {
  if (step == 0) touched(malloc(4 * MIB), 4 * MIB);
  if (step == 5 && rank == 0) touched(malloc(96 * MIB), 96 * MIB);
}
