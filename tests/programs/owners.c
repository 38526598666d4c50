// Programs whose memory is not in live blocks of malloc's. Those that grow do so for 5 s. Usage: owners SCENARIO
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "scenario.h"

enum { kSteps = 200, kStepUs = 25000, kPage = 4096, kWorkers = 3 };

char grid[100 * MIB];

// By the clock, so that a busy machine does not stretch the run.
static void end_step(int step) {
  static __thread struct timespec began;
  if (step == 0) clock_gettime(CLOCK_MONOTONIC, &began);
  const long ns = began.tv_nsec + (step + 1L) * kStepUs * 1000;
  const struct timespec due = {began.tv_sec + ns / 1000000000, ns % 1000000000};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

static void visit_slowly(volatile char* table, long size, int writes) {
  for (int step = 0; step < kSteps; end_step(step++)) {
    for (long at = size / kSteps * step; at < size / kSteps * (step + 1); at += kPage) {
      const char count = table[at];
      if (writes) table[at] = (char)(count + 1);
    }
  }
}

// Usage: owners forked (workers | parent | nobody), which says who writes to the table.
static void forked(char** arguments) {
  char* table = touched(malloc(50 * MIB), 50 * MIB);  // line: table
  for (int worker = 0; worker < kWorkers; ++worker) {
    if (fork() != 0) continue;
    visit_slowly(table, 50 * MIB, is(arguments[0], "workers"));
    usleep(400000);
    _exit(0);
  }
  visit_slowly(table, 50 * MIB, is(arguments[0], "parent"));
  while (wait(NULL) > 0) {
  }
}

static const char* batch(const char* folder, int number) {
  static char name[256];
  snprintf(name, sizeof name, "%s/batch-%d", folder, number);
  return name;
}

static void write_batch(int file) { CHECK(write(file, grid, MIB / 2) == MIB / 2); }

// Usage: owners files FOLDER KEPT. It writes 100 MiB, and keeps only so many of the latest files.
static void files(char** arguments) {
  const int kept = (int)strtol(arguments[1], NULL, 10);
  for (int step = 0; step < kSteps; end_step(step++)) {
    const int file = open(batch(arguments[0], step), O_WRONLY | O_CREAT, 0600);
    write_batch(file);
    close(file);
    unlink(batch(arguments[0], step - kept));
  }
  usleep(300000);
  for (int step = 0; step < kSteps; ++step) unlink(batch(arguments[0], step));
}

static void nameless_file(char** arguments) {
  (void)arguments;
  const int file = (int)syscall(SYS_memfd_create, "journal", 0);
  for (int step = 0; step < kSteps; end_step(step++)) write_batch(file);
  usleep(300000);
}

// Each round's freed blocks are fenced in by small ones that stay, and the next round's are too large for the holes.
static void* fragment(void* unused) {
  void* work[12];
  for (int step = 0; step < kSteps; end_step(step++)) {
    const size_t size = 40000 + 100 * step;
    for (int i = 0; i < 12; ++i) work[i] = touched(malloc(size), size);
    for (int i = 0; i < 12; ++i) escape(realloc(work[i], 24));  // line: pin
  }
  return unused;
}

static void pinned_heap(char** arguments) { fragment(arguments); }

static void pinned_arena(char** arguments) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, fragment, arguments) == 0 && pthread_join(thread, NULL) == 0);
}

static void* serve(void* waits) {
  // It lies in the thread's stack. Of its other pages, glibc gives most back when the thread ends.
  static __thread char request[256 << 10];
  touched(request, sizeof request);
  if (waits != NULL) pause();
  return NULL;
}

// Usage: owners threads (unjoined | waiting | joined)
static void threads(char** arguments) {
  for (int step = 0; step < kSteps; end_step(step++)) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, is(arguments[0], "waiting") ? grid : NULL) != 0) exit(1);  // line: thread
    if (is(arguments[0], "joined")) pthread_join(thread, NULL);
  }
}

KEEP char* reserve(long size) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  return escape(mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0));  // line: reserve
}

static void beside_a_reservation(char** arguments) {
  reserve(8192 * MIB);
  threads(arguments);
}

static void filled_reservation(char** arguments) {
  (void)arguments;
  visit_slowly(reserve(8192 * MIB), 100 * MIB, 1);
}

static void filled_array(char** arguments) {
  (void)arguments;
  visit_slowly(grid, sizeof grid, 1);
}

// A static array, and the mapped file `train.bin` of 80 MiB.
static void unallocated(char** arguments) {
  (void)arguments;
  touched(grid, sizeof grid);
  const volatile char* data = mmap(NULL, 80 * MIB, PROT_READ, MAP_SHARED, open("train.bin", O_RDONLY), 0);
  for (long at = 0; at < 80 * MIB; at += kPage) (void)data[at];
  announce_and_wait(0);
}

KEEP void hold_heap(long size) { touched(malloc(size), size); }

// Usage: owners sparse RESERVED TOUCHED, in MiB, beside 20 MiB of heap.
static void sparse(char** arguments) {
  hold_heap(20 * MIB);
  touched(reserve(strtol(arguments[0], NULL, 10) * MIB), strtol(arguments[1], NULL, 10) * MIB);
  announce_and_wait(0);
}

static void filled_at_the_end(char** arguments) {
  (void)arguments;
  char* pages = reserve(96 * MIB);
  touched(pages, 16 * MIB);
  announce_and_wait(0);
  touched(pages, 96 * MIB);
}

// One page in each 2 MiB, so that each needs a page table of its own.
static void scattered(char** arguments) {
  (void)arguments;
  char* pages = reserve(16384 * MIB);
  madvise(pages, 16384 * MIB, MADV_NOHUGEPAGE);
  for (long at = 0; at < 16384 * MIB; at += 2 * MIB) pages[at] = 1;
  announce_and_wait(0);
}

// Usage: owners mapped_file FILE
static void mapped_file(char** arguments) {
  announce_and_wait(0);
  const int file = open(arguments[0], O_RDWR | O_CREAT, 0600);
  CHECK(ftruncate(file, 60 * MIB) == 0);
  munmap(touched(mmap(NULL, 60 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), 60 * MIB), 60 * MIB);
  announce(1);
  while (access("end", F_OK) != 0) usleep(5000);
}

// Usage: mpirun -n 2 owners outliving FILE. Both map its 60 MiB, and rank 1 outlives rank 0 by a second.
static void outliving(char** arguments) {
  const int rank = is(getenv("OMPI_COMM_WORLD_RANK"), "1");
  const int file = open(arguments[0], O_RDWR | O_CREAT, 0600);
  CHECK(ftruncate(file, 60 * MIB) == 0);
  touched(mmap(NULL, 60 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), 60 * MIB);
  announce_and_wait(rank);
  hold_heap(40 * MIB);
  while (access("end", F_OK) != 0) usleep(5000);
  sleep(rank);
}

SCENARIO_MAIN(SCENARIO(outliving), SCENARIO(forked), SCENARIO(files), SCENARIO(nameless_file), SCENARIO(pinned_heap),
              SCENARIO(pinned_arena), SCENARIO(threads), SCENARIO(beside_a_reservation), SCENARIO(filled_reservation),
              SCENARIO(filled_array), SCENARIO(unallocated), SCENARIO(sparse), SCENARIO(scattered),
              SCENARIO(filled_at_the_end), SCENARIO(mapped_file))
