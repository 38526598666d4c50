// A list grows all through the run, and is tidily freed at its end.
#include "suite.h"

static void run_step(int step) {
  static void** list;
  for (int i = 0; i < 40; ++i) {
    void** node = touched(malloc(1000), 1000);  // the leak
    *node = list;
    list = node;
  }
  for (void** next = NULL; step == kSteps - 1 && list != NULL; list = next) {
    next = *list;
    free(list);
  }
}
