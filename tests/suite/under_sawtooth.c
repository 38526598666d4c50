// The line that fills a buffer which is emptied now and then also loses a tenth of it.
#include "suite.h"

static void run_step(int step) {
  static void* held[10];
  held[step % 10] = touched(malloc(400 * KIB), 400 * KIB);  // the leak
  for (int i = 1; step % 10 == 9 && i < 10; ++i) free(held[i]);
}
