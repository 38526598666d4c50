// Programs of which memtrace misses a part, and their healthy twins. Usage: gapped SCENARIO
#include <memtrace.h>

#include "scenario.h"

KEEP void hold(long mib) {
  for (long i = 0; i < 16 * mib; ++i) touched(malloc(MIB / 16), MIB / 16);
}

// Usage: gapped paused MIB. It takes that much in its pause, and 32 MiB on each side of it.
static void paused(char** arguments) {
  hold(32);
  memtrace_pause();
  hold(strtol(arguments[0], NULL, 10));
  announce(1);
  for (int waited_ms = 0; access("resume", F_OK) != 0; waited_ms += 5) {
    CHECK(waited_ms < 200000);
    usleep(5000);
  }
  memtrace_resume();
  hold(32);
  announce_and_wait(0);
}

static void brief_pause(char** arguments) {
  (void)arguments;
  usleep(1200000);
  memtrace_pause();
  hold(8);
  memtrace_resume();
  announce_and_wait(0);
}

// NOLINTNEXTLINE(misc-no-recursion): each path is a stack of its own
KEEP void branch(int depth) {
  if (depth == 0) {
    escape(malloc(64));
    return;
  }
  branch(depth - 1);
  branch(depth - 1);
  escape(NULL);
}

static void many_stacks(char** arguments) {
  (void)arguments;
  branch(14);
  announce_and_wait(0);
}

static void calm(char** arguments) {
  (void)arguments;
  memtrace_mark("before");
  hold(4);
  memtrace_mark("held");
  memtrace_mark("after");
  announce_and_wait(0);
}

SCENARIO_MAIN(SCENARIO(paused), SCENARIO(brief_pause), SCENARIO(many_stacks), SCENARIO(calm))
