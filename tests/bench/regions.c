// Prints the CPU nanoseconds of one empty region, as the least of several rounds. Usage: regions NAME...
#include <memtrace.h>
#include <stdio.h>
#include <time.h>

static double cpu_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// With several names, they take turns.
int main(int argc, char** argv) {
  enum { kCalls = 1000000, kRounds = 9 };
  double least = 1e18;
  memtrace_region_push("around");
  for (int round = 0; round < kRounds; ++round) {
    const double began = cpu_ns();
    for (int call = 0, name = 1; call < kCalls; ++call, name = name + 1 < argc ? name + 1 : 1) {
      memtrace_region_push(argv[name]);
      memtrace_region_pop();
    }
    const double each = (cpu_ns() - began) / kCalls;
    least = each < least ? each : least;
  }
  memtrace_region_pop();
  printf("%.0f\n", least);
  return 0;
}
