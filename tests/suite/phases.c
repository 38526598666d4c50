// Five phases each have a workspace of their own size, and the last is the largest.
#include "suite.h"

static void run_step(int step) {
  static const long sizes[] = {8 * MIB, 24 * MIB, 16 * MIB, 40 * MIB, 64 * MIB};
  static void* workspace;
  if (step % 50 != 0) return;
  free(workspace);
  workspace = touched(malloc(sizes[step / 50]), sizes[step / 50]);
}
