// Usage: heaps MIB WORDS POINTERS. Fills that many MiB with blocks of that many words. It then answers the first of two
// lines of input with 0, and the second with the longest that it has stood still between them, in ns.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

static void* volatile newest;

// Each begins with a pointer to the one before. The rest is numbers, or more such pointers.
static void fill(size_t total, size_t words, size_t pointers) {
  for (size_t made = 0; made < total; made += (words + 1) * sizeof(void*)) {
    union Word {
      void* pointer;
      double number;
    }* block = malloc(words * sizeof *block);
    for (size_t i = 0; i < pointers; ++i) block[i].pointer = newest;
    for (size_t i = pointers; i < words; ++i) block[i].number = (double)(made + i) / 3;
    newest = block;
  }
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  fill(strtoul(argv[1], NULL, 10) << 20, strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    puts("0");
    fflush(stdout);
    long longest = 0;
    struct pollfd input = {0, POLLIN, 0};
    for (long last = now_ns(), now = 0, done = 0; !done; last = now) {
      done = poll(&input, 1, 1);
      now = now_ns();
      if (now - last > longest) longest = now - last;
    }
    if (fgets(line, sizeof line, stdin) == NULL) break;
    printf("%ld\n", longest);
    fflush(stdout);
  }
  return 0;
}
