// A cache with random keys fills fast, then ever more slowly.
#include "suite.h"

static void run_step(int step) {
  (void)step;
  static void* cache[1000];
  for (int i = 0; i < 20; ++i) {
    void** entry = &cache[rand() % 1000];
    if (*entry == NULL) *entry = touched(malloc(32 * KIB), 32 * KIB);
  }
}
