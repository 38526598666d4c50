// A large set of small blocks is replaced all the time, so it is only ever sampled.
#include "suite.h"

static void run_step(int step) {
  enum { kBlocks = 100000 };
  static void* blocks[kBlocks];
  for (int i = 0; i < (step == 0 ? kBlocks : 30000); ++i) {
    void** block = &blocks[step == 0 ? i : rand() % kBlocks];
    free(*block);
    *block = touched(malloc(100), 8);
  }
}
