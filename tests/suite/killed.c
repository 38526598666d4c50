// Rank 2 leaks until it is killed, and the launcher ends the rest.
#include <signal.h>

#include "suite.h"

static void run_step(int step) {
  if (rank != 2) return;
  touched(malloc(256 * KIB), 256 * KIB);  // the leak
  if (step == kSteps - 15) raise(SIGKILL);
}
