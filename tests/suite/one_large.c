// One large block is allocated, filled bit by bit, and never freed.
#include "suite.h"

static void run_step(int step) {
  static char* field;
  if (step == 0) field = malloc(kSteps * 256 * KIB);
  touched(field + step * 256 * KIB, 256 * KIB);
}
