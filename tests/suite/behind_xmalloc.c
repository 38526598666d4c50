// Three callers share one wrapper, and one of them leaks.
#include "suite.h"

KEEP void* xmalloc(size_t size) { return touched(malloc(size), size); }

static void run_step(int step) {
  if (step == 0) xmalloc(64 * MIB);
  free(xmalloc(2 * MIB));
  touched(xmalloc(20 * KIB), 1);  // the leak
}
