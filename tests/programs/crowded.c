// crowded WORKERS STACKS SIZE (free|hold|mark): each worker allocates from that many stacks of its own, 100 frames
// deep. Then the first process leaks 30 MiB in 6 s, through a wrapper.
#include <sys/wait.h>

#include "memtrace.h"
#include "scenario.h"

static size_t size;
static int holds;

KEEP void left(unsigned long path, int depth);
KEEP void right(unsigned long path, int depth);

__attribute__((always_inline)) static inline void descend(unsigned long path, int depth) {
  if (depth > 0) {
    (path & 1 ? left : right)(path >> 1, depth - 1);
    return;
  }
  void* block = escape(malloc(size));
  if (!holds) free(block);
}

// They differ, or the compiler would make them one.
KEEP void left(unsigned long path, int depth) {
  descend(path, depth);
  escape(&size);
}

KEEP void right(unsigned long path, int depth) {
  descend(path, depth);
  escape(&holds);
}

KEEP void* xmalloc(size_t bytes) { return escape(malloc(bytes)); }

KEEP void leak(void) {
  for (int step = 0; step < 300; ++step) {
    touched(xmalloc(100 << 10), 100 << 10);  // line: crowded leak
    usleep(20000);
  }
}

int main(int argc, char** argv) {
  CHECK(argc == 5);
  const long workers = strtol(argv[1], NULL, 10);
  const long stacks = strtol(argv[2], NULL, 10);
  size = strtoul(argv[3], NULL, 10);
  holds = !is(argv[4], "free");
  int done[2];
  CHECK(pipe(done) == 0);
  long worker = workers - 1;
  while (worker > 0 && fork() != 0) --worker;
  for (long path = 0; path < stacks; ++path) {
    left(path * workers + worker, 100);
    if (is(argv[4], "mark") && path % (stacks / 8) == 0) memtrace_mark("step");
  }
  close(done[1]);
  char byte = 0;
  CHECK(read(done[0], &byte, 1) == 0);  // until all are done
  if (worker == 0) {
    leak();
  } else {
    sleep(3);
  }
  while (wait(NULL) > 0) {
  }
}
