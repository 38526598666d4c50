// Allocates without rest. For each line of input, prints the longest that it has stood still since the line before, in
// ns.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

static void* volatile block;

int main(void) {
  char line[32];
  do {
    long longest = 0;
    struct pollfd input = {0, POLLIN, 0};
    for (long last = now_ns(), now = 0; poll(&input, 1, 0) == 0; last = now) {
      for (int i = 0; i < 100; ++i) free(block = malloc(100));
      now = now_ns();
      if (now - last > longest) longest = now - last;
    }
    printf("%ld\n", longest);
    fflush(stdout);
  } while (fgets(line, sizeof line, stdin) != NULL);
  return 0;
}
