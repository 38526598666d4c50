// The malloc loops. Usage: loop KIND THREADS BALLAST [BYTES]. The kinds are in `kKinds`.
// For each count on standard input, every thread makes that many malloc/free pairs, 12 frames deep.
// It then prints the nanoseconds that took. BALLAST other blocks stay live throughout.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "clock.h"

enum { kPoolBlocks = 16384, kFrames = 8, kMaxThreads = 64 };

struct Worker {
  _Alignas(64) uint64_t random;
  double elapsed_ns;
  void* pool[kPoolBlocks];
};

static struct Worker workers[kMaxThreads];
static pthread_barrier_t barrier;
static long pairs;
static size_t bytes = 64;
static void (*work)(struct Worker*);

__attribute__((noinline)) static void tight(struct Worker* worker) {
  (void)worker;
  const size_t size = bytes;
  for (long i = pairs; i > 0; --i) {
    char* volatile block = malloc(size);
    free(block);
  }
}

__attribute__((noinline)) static void pool(struct Worker* worker) {
  uint64_t random = worker->random;
  for (long i = pairs; i > 0; --i) {
    random = random * 6364136223846793005U + 1442695040888963407U;
    void** slot = &worker->pool[(random >> 32) % kPoolBlocks];
    free(*slot);
    *slot = malloc(16 + (random >> 54));
  }
  worker->random = random;
}

// Replaces one of 16 blocks of up to twice the size.
__attribute__((noinline)) static void mixed(struct Worker* worker) {
  for (long i = pairs; i > 0; --i) {
    worker->random = worker->random * 6364136223846793005U + 1442695040888963407U;
    void** slot = &worker->pool[worker->random >> 60];
    free(*slot);
    *slot = malloc(bytes + (worker->random >> 20) % bytes);
  }
}

// By 16 bytes at a time, to twice the size, and then again.
__attribute__((noinline)) static void growing(struct Worker* worker) {
  for (long i = pairs; i > 0; --i) {
    worker->random = worker->random < bytes ? worker->random + 16 : 0;
    worker->pool[0] = realloc(worker->pool[0], bytes + worker->random);
  }
}

__attribute__((noinline)) static void mapping(struct Worker* worker) {
  (void)worker;
  for (long i = pairs; i > 0; --i)
    munmap(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes);
}

static const struct {
  const char* name;
  void (*work)(struct Worker*);
} kKinds[] = {{"tight", tight}, {"pool", pool}, {"mixed", mixed}, {"growing", growing}, {"mapping", mapping}};

__attribute__((noinline)) static void descend(struct Worker* worker, int frames) {
  if (frames > 1) {
    descend(worker, frames - 1);
  } else {
    work(worker);
  }
  __asm__ volatile("" ::: "memory");  // keeps the frame
}

static void take_turn(struct Worker* worker) {
  pthread_barrier_wait(&barrier);
  const long began_ns = now_ns();
  descend(worker, kFrames);
  worker->elapsed_ns = (double)(now_ns() - began_ns);
  pthread_barrier_wait(&barrier);
}

static void* keep_taking_turns(void* worker) {
  for (;;) take_turn(worker);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  for (size_t i = 0; i < sizeof kKinds / sizeof *kKinds; ++i) {
    if (strcmp(argv[1], kKinds[i].name) == 0) work = kKinds[i].work;
  }
  if (work == NULL) return 2;
  if (argc > 4) bytes = strtol(argv[4], NULL, 10);
  const long threads = strtol(argv[2], NULL, 10);
  static void* ballast;
  for (long i = strtol(argv[3], NULL, 10); i > 0; --i) {
    void** block = malloc(16 + i % 200);
    *block = ballast;
    ballast = block;
  }
  pthread_barrier_init(&barrier, NULL, threads);
  for (long i = 1; i < threads; ++i) {
    pthread_t thread;
    workers[i].random = i;
    pthread_create(&thread, NULL, keep_taking_turns, &workers[i]);
  }
  for (char line[64]; fgets(line, sizeof line, stdin) != NULL;) {
    pairs = strtol(line, NULL, 10);
    take_turn(&workers[0]);
    double elapsed_ns = 0;
    for (long i = 0; i < threads; ++i) elapsed_ns += workers[i].elapsed_ns / (double)threads;
    printf("%.0f\n", elapsed_ns);
    fflush(stdout);
  }
  return 0;
}
