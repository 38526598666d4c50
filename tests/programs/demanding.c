// Programs that ask as much of a profiler as they can, in memory or in time.
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#include "scenario.h"

static long number(const char* text) { return strtol(text, NULL, 10); }

static void (*at_the_bottom)(void);
static void descend(unsigned long path, int depth);

__attribute__((noipa)) static void left(unsigned long path, int depth) { descend(path, depth), escape(NULL); }
__attribute__((noipa)) static void right(unsigned long path, int depth) { descend(path, depth), escape(NULL); }

__attribute__((always_inline)) static inline void descend(unsigned long path, int depth) {
  depth == 0 ? at_the_bottom() : (path & 1 ? left : right)(path >> 1, depth - 1);
}

KEEP void hold_nothing(void) { free(escape(malloc(600 << 10))), escape(NULL); }
KEEP void map_nothing(void) {
  munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096), escape(NULL);
}
KEEP void leak_late(void) { touched(malloc(600 << 10), 600 << 10); }  // line: leak_late

// Allocates and frees from so many stacks, 100 frames deep, and then leaks from a new one that is 40 deep.
static void many_stacks(char** arguments) {
  at_the_bottom = is(arguments[1], "mappings") ? map_nothing : hold_nothing;
  for (long path = number(arguments[0]); path > 0; --path) left(path, 100);
  at_the_bottom = leak_late;
  for (volatile int step = 0; step < 50; ++step) right(0x5555, 40);
}

SCENARIO_MAIN(SCENARIO(many_stacks))
