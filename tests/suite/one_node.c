// The ranks on the host node2 take a path that leaks.
#include "suite.h"

static void run_step(int step) {
  (void)step;
  char host[64];
  gethostname(host, sizeof host);
  void* staged = touched(malloc(48 * KIB), 48 * KIB);  // the leak
  if (strcmp(host, "node2") != 0) free(staged);
}
