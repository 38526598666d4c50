// A cache has a bound, but the run ends long before it is reached.
#include "suite.h"

static void run_step(int step) {
  (void)step;
  static void* cache[20000];
  for (int i = 0; i < 20; ++i) {
    void** entry = &cache[rand() % 20000];
    if (*entry == NULL) *entry = touched(malloc(4 * KIB), 4 * KIB);  // the leak
  }
}
