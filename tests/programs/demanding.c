// Programs that ask as much of a profiler as they can, in memory or in time.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "scenario.h"

static long number(const char* text) { return strtol(text, NULL, 10); }

static void (*at_the_bottom)(void);
static void descend(unsigned long path, int depth);

KEEP void left(unsigned long path, int depth) { descend(path, depth), escape(NULL); }
KEEP void right(unsigned long path, int depth) { descend(path, depth), escape(&at_the_bottom); }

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

KEEP void* wrapper(size_t size) { return escape(malloc(size)); }
KEEP void* churns(size_t size) { return escape(wrapper(size)); }
KEEP void* looks_alike(size_t size) { return escape(wrapper(size + 1)); }
KEEP void* spikes(size_t size) { return escape(wrapper(size + 2)); }

// So many rounds of one short-lived block, of which each millionth stays. Late, from the same depth and through the
// same wrapper, one block comes that lasts, and one that is briefly the peak.
static void* churn(void* given) {
  char** arguments = given;
  const long rounds = number(arguments[0]);
  const long size = number(arguments[1]);
  for (long round = 1; round <= rounds; ++round) {
    void* block = churns(size);
    if (round % 1000000 != 500000) free(block);
    if (round == rounds - 2000) looks_alike(MIB - 1);
    if (round == rounds - 1000) free(spikes(MIB - 2));
  }
  return NULL;
}

static void one_thread(char** arguments) { churn(arguments); }

static void two_threads(char** arguments) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, churn, arguments) == 0);
  churn(arguments);
  pthread_join(thread, NULL);
}

KEEP void* grows(void* block, size_t size) { return escape(realloc(block, size)); }

// Then it is freed, or the process is killed with it.
static void growing(char** arguments) {
  void* block = NULL;
  for (long step = 1; step <= number(arguments[0]); ++step) block = grows(block, MIB + step);
  CHECK(grows(block, 1L << 60) == NULL);
  is(arguments[1], "killed") ? (void)raise(SIGKILL) : free(block);
}

static void* _Atomic passed;
static void* free_what_is_passed(void* unused) {
  for (void* block = NULL; block != &passed;) {
    block = atomic_exchange(&passed, NULL);
    if (block != &passed) free(block);
  }
  return unused;
}

// Blocks of any size, many at once, some of which another thread frees. All are freed in the end.
static void scattered(char** arguments) {
  static void* blocks[64];
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, free_what_is_passed, NULL) == 0);
  unsigned long random = 1;
  for (long round = number(arguments[0]); round > 0; --round) {
    random = random * 6364136223846793005U + 1442695040888963407U;
    free(atomic_exchange(&passed, blocks[random >> 58]));
    blocks[random >> 58] = churns((random >> 20) % MIB >> (random >> 50 & 7));
  }
  free(atomic_exchange(&passed, &passed));
  pthread_join(thread, NULL);
  for (int i = 0; i < 64; ++i) free(blocks[i]);
}

SCENARIO_MAIN(SCENARIO(many_stacks), SCENARIO(one_thread), SCENARIO(two_threads), SCENARIO(growing),
              SCENARIO(scattered))
