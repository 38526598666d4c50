// One large block is allocated, filled, and never freed. To fill it bit by bit would be growth.
#include "suite.h"

static void run_step(int step) {
  static char* field;
  if (step == 0) field = touched(malloc(kSteps * 256 * KIB), kSteps * 256 * KIB);
  touched(field + step * 256 * KIB, 256 * KIB);
}
