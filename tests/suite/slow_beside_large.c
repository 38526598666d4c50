// 2 MiB leak over the run, beside 256 MiB that are held and 32 MiB that come and go.
#include "suite.h"

static void run_step(int step) {
  for (int i = 0; step == 0 && i < 256; ++i) touched(malloc(MIB), MIB);
  if (step % 10 == 0) free(touched(malloc(32 * MIB), 32 * MIB));
  touched(malloc(8 * KIB), 8 * KIB);  // the leak
}
