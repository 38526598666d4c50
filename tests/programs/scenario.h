// What the test programs share. A comment of the form `line: NAME` lets a test look up a line's number.
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB (1L << 20)
#define KEEP __attribute__((noinline)) static

// Ends the program with a message, so that a test sees which of its own checks failed.
#define CHECK(condition) ((condition) ? (void)0 : (dprintf(2, "failed: %s\n", #condition), _exit(99)))

// Keeps the compiler from removing an allocation, or making its call a jump.
static inline void* escape(void* block) {
  __asm__ volatile("" : : "r"(block) : "memory");
  return block;
}

static inline void* touched(void* block, size_t size) { return escape(memset(block, 1, size)); }

static inline int is(const char* scenario, const char* name) { return strcmp(scenario, name) == 0; }

// Writes the pid to ready.N. Allocates nothing.
static inline void announce(int number) {
  char text[32];
  char draft[32];
  snprintf(draft, sizeof draft, "draft.%d", number);
  const int file = open(draft, O_WRONLY | O_CREAT, 0644);
  CHECK(write(file, text, snprintf(text, sizeof text, "%d", getpid())) > 0);
  close(file);
  snprintf(text, sizeof text, "ready.%d", number);
  rename(draft, text);
}

// Then waits until the test makes the file `go`.
static inline void announce_and_wait(int number) {
  announce(number);
  for (int waited_ms = 0; access("go", F_OK) != 0; waited_ms += 5) {
    CHECK(waited_ms < 200000);
    usleep(5000);
  }
}

struct Scenario {
  const char* name;
  void (*run)(char** arguments);
};

#define SCENARIO(name) \
  { #name, name }

// Runs the scenario that the first argument names.
#define SCENARIO_MAIN(...)                                              \
  int main(int argc, char** argv) {                                     \
    static const struct Scenario all[] = {__VA_ARGS__};                 \
    for (size_t i = 0; argc > 1 && i < sizeof all / sizeof *all; ++i) { \
      if (!is(argv[1], all[i].name)) continue;                          \
      all[i].run(argv + 2);                                             \
      return 0;                                                         \
    }                                                                   \
    return 98;                                                          \
  }
