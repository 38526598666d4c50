// 200 MiB of functions that never run, with their unwind tables, as in PyTorch's libraries. Link it without a build id.
#include "scenario.h"

#ifndef FUNCTIONS
#define FUNCTIONS "204800"
#endif

__asm__(".text\n.rept " FUNCTIONS "\n.cfi_startproc\n.skip 1024\n.cfi_endproc\n.endr\n");

KEEP void hold_a_block(void) { escape(malloc(MIB)); }  // line: hold

// With an argument, it goes on allocating until the test makes the file `go`.
int main(int argc, char** argv) {
  (void)argv;
  hold_a_block();
  announce(0);
  for (int turn = 0; argc > 1 && turn < 20000 && access("go", F_OK) != 0; ++turn) {
    free(escape(malloc(MIB)));
    usleep(5000);
  }
  return 0;
}
