// A solver with named phases. Its transform needs a large scratch array, and its halo exchange leaks.
#include <memtrace.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kMib = 1 << 20 };

static char* volatile last;

static char* filled(size_t size) { return last = memset(malloc(size), 1, size); }

static void transform(void) {
  memtrace_region_push("fft");
  free(filled(120 * kMib));
  memtrace_region_pop();
}

static void exchange(void) {
  memtrace_region_push("halo");
  filled(kMib / 2);
  usleep(100000);
  memtrace_region_pop();
}

static void solve(int steps) {
  memtrace_region_push("solve");
  char* work = filled(40 * kMib);
  for (int step = 0; step < steps; ++step) {
    transform();
    exchange();
  }
  free(work);
  memtrace_region_pop();
}

int main(void) {
  memtrace_region_push("setup");
  char* mesh = filled(200 * kMib);
  memtrace_region_pop();
  solve(40);
  free(mesh);
  return 0;
}
