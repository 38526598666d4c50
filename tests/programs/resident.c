// Programs whose resident memory is known by part, and programs that run out of memory. Usage: resident SCENARIO
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "scenario.h"

static char table[48 * MIB];

KEEP void hold_heap(size_t size) { touched(malloc(size), size); }
KEEP void reserve_untouched(void) { touched(malloc(1024 * MIB), 16 * MIB); }
KEEP void hold_small_blocks(void) {
  for (int i = 0; i < 8192; ++i) touched(malloc(4096), 4096);
}
KEEP void* map(size_t size, int flags, int file) {
  void* pages = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);  // line: map
  return escape(pages);
}

// The last block pins the heap, so the allocator cannot give the others back.
KEEP void free_into_allocator(void) {
  static void* blocks[10240];
  for (int i = 0; i < 10240; ++i) blocks[i] = touched(malloc(4096), 4096);
  escape(malloc(4096));
  for (int i = 0; i < 10240; ++i) free(blocks[i]);
}

static void* use_stack(void* ready) {
  char frame[24 * MIB];
  touched(frame, sizeof frame);
  pthread_barrier_wait(ready);
  pause();
  return NULL;
}

static void parts(char** arguments) {
  (void)arguments;
  if (fork() == 0) {
    hold_heap(56 * MIB);
    announce_and_wait(1);
    _exit(0);
  }
  pthread_t thread;
  pthread_attr_t large;
  pthread_barrier_t ready;
  pthread_barrier_init(&ready, NULL, 2);
  pthread_attr_init(&large);
  pthread_attr_setstacksize(&large, 32 * MIB);
  pthread_create(&thread, &large, use_stack, &ready);
  pthread_barrier_wait(&ready);
  touched(table, sizeof table);
  hold_heap(64 * MIB);
  reserve_untouched();
  hold_small_blocks();
  free_into_allocator();
  touched(map(160 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1), 80 * MIB);
  touched(map(36 * MIB, MAP_SHARED | MAP_ANONYMOUS, -1), 36 * MIB);
  const volatile char* input = map(64 * MIB, MAP_PRIVATE, open("input", O_RDONLY));
  for (long i = 0; i < 64 * MIB; i += 4096) (void)input[i];
  announce_and_wait(0);
  wait(NULL);
}

// Their records take about as much room as they do.
static void tiny_blocks(char** arguments) {
  (void)arguments;
  for (int i = 0; i < 700000; ++i) touched(malloc(56), 56);
  announce_and_wait(0);
}

KEEP void spike_once(void) { free(touched(malloc(96 * MIB), 96 * MIB)); }

static void spike(char** arguments) {
  (void)arguments;
  hold_heap(8 * MIB);
  usleep(300000);
  spike_once();
  usleep(300000);
}

// A small parent, whose short-lived grandchild is the large one.
static void grandchild(char** arguments) {
  (void)arguments;
  hold_heap(40 * MIB);
  CHECK(system("\"/proc/$PPID/exe\" hold 120; true") == 0);
}

static void hold(char** arguments) { hold_heap(strtol(arguments[0], NULL, 10) * MIB); }

static void hold_and_wait(char** arguments) {
  hold(arguments);
  announce_and_wait(arguments[1] == NULL ? 0 : (int)strtol(arguments[1], NULL, 10));
}

KEEP void grow_until_refused(size_t size) {
  while (escape(malloc(size)) != NULL) {  // line: refused
  }
}

// It sets its own limit, as `ulimit -v` would.
static void refused(char** arguments) {
  const struct rlimit limit = {400 * MIB, 400 * MIB};
  if (arguments[1] != NULL) setrlimit(RLIMIT_AS, &limit);
  grow_until_refused(strtol(arguments[0], NULL, 10));
  abort();
}

static void mapping_refused(char** arguments) {
  (void)arguments;
  while (map(64 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1) != MAP_FAILED) {
  }
  exit(1);
}

static void too_many_mappings(char** arguments) {
  (void)arguments;
  for (int i = 0; map(4096, (i % 2 == 0 ? MAP_PRIVATE : MAP_SHARED) | MAP_ANONYMOUS, -1) != MAP_FAILED; ++i)
    CHECK(i < 2000000);
  exit(1);
}

static void fill_shm(char** arguments) {
  (void)arguments;
  const int file = open("/dev/shm/window", O_RDWR | O_CREAT, 0600);
  CHECK(ftruncate(file, 256 * MIB) == 0);
  touched(map(256 * MIB, MAP_SHARED, file), 256 * MIB);
}

KEEP void* try_size(long size) { return escape(malloc(size)); }

static void absurd(char** arguments) {
  if (try_size(strtol(arguments[0], NULL, 10)) == NULL && arguments[1] != NULL) raise(SIGSEGV);
}

static void grow(char** arguments) {
  (void)arguments;
  for (int step = 0; step < 2000 && access("go", F_OK) != 0; ++step) {
    hold_heap(MIB / 2);
    usleep(20000);
  }
}

KEEP void take_one(void) { touched(malloc(MIB), MIB); }  // line: take

// Usage: resident burst MIB [PAUSE_US]. It is calm until `go`, takes that much, and stays until `end`.
// The file taken.RANK has a byte for each block that it has been given.
static void burst(char** arguments) {
  const char* rank = getenv("SLURM_PROCID") != NULL ? getenv("SLURM_PROCID") : getenv("OMPI_COMM_WORLD_RANK");
  const int number = rank == NULL ? 0 : (int)strtol(rank, NULL, 10);
  char name[32];
  snprintf(name, sizeof name, "taken.%d", number);
  const int taken = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  hold_heap(8 * MIB);
  announce_and_wait(number);
  for (long left = strtol(arguments[0], NULL, 10); left > 0; --left) {
    take_one();
    CHECK(write(taken, "x", 1) == 1);
    if (arguments[1] != NULL) usleep(strtol(arguments[1], NULL, 10));
  }
  announce(100 + number);
  for (int waited = 0; access("end", F_OK) != 0; ++waited) {
    CHECK(waited < 10000);
    usleep(20000);
  }
}

// Usage: resident huge (transparent | explicit)
static void huge(char** arguments) {
  const int is_explicit = is(arguments[0], "explicit");
  char* pages = map(128 * MIB, MAP_PRIVATE | MAP_ANONYMOUS | (is_explicit ? MAP_HUGETLB : 0), -1);
  CHECK(pages != MAP_FAILED && (is_explicit || madvise(pages, 128 * MIB, MADV_HUGEPAGE) == 0));
  for (long offset = 0; offset < 96 * MIB; offset += MIB) pages[offset] = 1;
  announce_and_wait(0);
}

// Usage: resident scaled N POWER
static void scaled(char** arguments) {
  const long size = strtol(arguments[0], NULL, 10);
  const long power = strtol(arguments[1], NULL, 10);
  hold_small_blocks();
  reserve_untouched();
  hold_heap(power == 1   ? size * 4000
            : power == 2 ? size * size
            : power == 3 ? size * size * size / 32000
                         : size % 3000 * 50000);
  announce_and_wait(0);
}

SCENARIO_MAIN(SCENARIO(parts), SCENARIO(spike), SCENARIO(grandchild), SCENARIO(hold), SCENARIO(hold_and_wait),
              SCENARIO(refused), SCENARIO(mapping_refused), SCENARIO(too_many_mappings), SCENARIO(fill_shm),
              SCENARIO(absurd), SCENARIO(grow), SCENARIO(burst), SCENARIO(huge), SCENARIO(scaled),
              SCENARIO(tiny_blocks))
