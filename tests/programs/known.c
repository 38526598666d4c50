// Programs whose allocations are known. Usage: known SCENARIO [ARGS...]
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "scenario.h"

#define PAGE 4096L

#if !__GLIBC_PREREQ(2, 26)
#define reallocarray(block, count, size) \
  ((count) > SIZE_MAX / (size) ? (errno = ENOMEM, NULL) : realloc(block, (size_t)(count) * (size)))
#endif

KEEP void keep_ten(void) {
  for (int i = 0; i < 10; ++i) escape(malloc(1000));  // line: keep_ten
}
KEEP void churn(long times) {
  for (long i = 0; i < times; ++i) free(escape(malloc(200)));
}
KEEP void spike(void) { free(touched(malloc(64 * MIB), 64 * MIB)); }

static void totals(char** arguments) {
  (void)arguments;
  keep_ten();
  churn(5000);
  spike();
}

static void many_small(char** arguments) { churn(strtol(arguments[0], NULL, 10)); }

KEEP void keep_tiny(long count) {
  for (long i = 0; i < count; ++i) escape(malloc(48));
}
static void many_live(char** arguments) { keep_tiny(strtol(arguments[0], NULL, 10)); }

KEEP void each_function(void) {
  void* block = NULL;
  CHECK(posix_memalign(&block, 64, 1) == 0 && (uintptr_t)block % 64 == 0);
  CHECK((uintptr_t)escape(aligned_alloc(256, 256)) % 256 == 0);
  CHECK((uintptr_t)escape(memalign(512, 2)) % 512 == 0);
  CHECK((uintptr_t)escape(valloc(4)) % PAGE == 0);
  CHECK(*(char*)escape(calloc(4, 4)) == 0);
  escape(reallocarray(NULL, 8, 4));
  escape(malloc(0));  // NOLINT(clang-analyzer-optin.portability.UnixAPI)
}

KEEP void odd_reallocs(void) {
  static volatile size_t too_much = SIZE_MAX / 2 + 2;
  char* block = escape(realloc(NULL, 100));
  block[0] = 'x';
  errno = 0;
  CHECK(escape(realloc(escape(block), too_much)) == NULL && errno == ENOMEM);
  CHECK(escape(reallocarray(escape(block), too_much, 2)) == NULL && errno == ENOMEM);
  CHECK(escape(calloc(too_much, 2)) == NULL && block[0] == 'x');
  CHECK(posix_memalign((void**)&block, 3, 8) == EINVAL);
  CHECK(escape(realloc(escape(malloc(7)), 0)) == NULL);  // NOLINT(clang-analyzer-optin.portability.UnixAPI)
  escape(realloc(escape(malloc(30)), 3000));
  free(escape(NULL));
}

KEEP void page_rounded(void) { CHECK((uintptr_t)escape(pvalloc(8)) % PAGE == 0); }

static void functions(char** arguments) {
  (void)arguments;
  each_function();
}

static void glibc_edges(char** arguments) {
  (void)arguments;
  odd_reallocs();
  page_rounded();
}

// Blocks pass between threads, so one thread is often handed the address that another is freeing.
static void* _Atomic mailbox[8];

KEEP void* trade_blocks(void* number) {
  for (long i = 0; i < 50000; ++i) free(atomic_exchange(&mailbox[(i + (long)number) % 8], malloc(100 + i % 2 * 900)));
  return NULL;
}

static void threads(char** arguments) {
  (void)arguments;
  pthread_t workers[4];
  for (long i = 0; i < 4; ++i) pthread_create(&workers[i], NULL, trade_blocks, (void*)i);
  for (int i = 0; i < 4; ++i) pthread_join(workers[i], NULL);
  for (int i = 0; i < 8; ++i) free(mailbox[i]);
}

#define MAP(address, pages, flags) \
  escape(mmap(address, (pages)*PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0))

KEEP char* map_hundred(void) { return MAP(NULL, 100, 0); }
KEEP void map_over(char* address) { MAP(address, 5, MAP_FIXED); }
KEEP char* map_to_move(void) { return MAP(NULL, 2, 0); }
KEEP void move_mapping(char* old) { CHECK(escape(mremap(old, 2 * PAGE, 30 * PAGE - 1, MREMAP_MAYMOVE)) != MAP_FAILED); }

static void mappings(char** arguments) {
  (void)arguments;
  char* base = map_hundred();
  munmap(base + 10 * PAGE, 20 * PAGE);
  map_over(base + 50 * PAGE);
  const int file = open("/proc/self/exe", O_RDONLY);
  CHECK(mmap(base + 99 * PAGE, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) != MAP_FAILED);
  CHECK(munmap(base + 1, PAGE) == -1 && errno == EINVAL);
  CHECK(mremap(base, PAGE, 8 * PAGE, 0) == MAP_FAILED);
  move_mapping(map_to_move());
}

KEEP void hold_in_parent(void) { touched(malloc(40 * MIB), 40 * MIB); }
KEEP void hold_in_child(void) { touched(malloc(20 * MIB), 20 * MIB); }

static void forked_child(char** arguments) {
  (void)arguments;
  hold_in_parent();
  if (fork() == 0) {
    hold_in_child();
    announce_and_wait(0);
    _exit(5);
  }
  wait(NULL);
}

KEEP void hold_before_exec(void) { escape(malloc(5 * MIB)); }

static void exec_self(char** arguments) {
  (void)arguments;
  hold_before_exec();
  execl("/proc/self/exe", "known", "totals", NULL);
  CHECK(0);
}

KEEP void first_stage(void) { touched(malloc(16 * MIB), 16 * MIB); }
KEEP void second_stage(void) { touched(malloc(32 * MIB), 32 * MIB); }

static void stages(char** arguments) {
  (void)arguments;
  first_stage();
  announce_and_wait(0);
  second_stage();
}

static void private_heap(char** arguments) {
  (void)arguments;
  touched(sbrk(80 * MIB), 80 * MIB);
}

KEEP void recurse(int depth) {
  if (depth == 0) escape(malloc(777));
  if (depth > 0) recurse(depth - 1);
  escape(NULL);
}

static void deep(char** arguments) {
  (void)arguments;
  recurse(1000);
}

__attribute__((noreturn)) KEEP void never_returns(void) {
  escape(malloc(888));
  exit(0);
}
KEEP void ends_in_call(void) { never_returns(); }  // line: last_call

static void last_call(char** arguments) {
  (void)arguments;
  ends_in_call();
}

// Each bit of `path` chooses one of two calls, so each path is a stack of its own.
KEEP void branch(long path, int depth) {
  if (depth == 0) {
    escape(malloc(24));
  } else if (path % 2 == 0) {
    branch(path / 2, depth - 1);
    __asm__ volatile("nop");
  } else {
    branch(path / 2, depth - 1);
    __asm__ volatile("nop; nop");
  }
}
static void many_stacks(char** arguments) {
  for (long path = 0; path < atol(arguments[0]); ++path) branch(path, 21);
}

// Two paths reach `in_the_end` at one depth, and each leaves the other's return addresses where they were.
KEEP void in_the_end(void) { free(escape(malloc(40))); }
KEEP void stretches(const char* down_to) {
  escape(__builtin_alloca((size_t)((const char*)__builtin_frame_address(0) - down_to)));
  in_the_end();
  __asm__ volatile("nop");
}
KEEP void by_short_way(const char* down_to) {
  stretches(down_to);
  __asm__ volatile("nop");
}
KEEP void by_long_way(const char* down_to) {
  char room[1024];
  escape(room);
  stretches(down_to);
  __asm__ volatile("nop");
}
static void look_alikes(char** arguments) {
  (void)arguments;
  void (*volatile ways[])(const char*) = {by_short_way, by_long_way, by_long_way};
  for (int step = 0; step < 300000; ++step) ways[step % 3]((const char*)__builtin_frame_address(0) - 8192);
}

static pthread_barrier_t all_alive;
KEEP void* hold_in_thread(void* unused) {
  for (int step = 0; step < 100; ++step) escape(malloc(1000));
  pthread_barrier_wait(&all_alive);
  return unused;
}
static void many_threads(char** arguments) {
  const int count = atoi(arguments[0]);
  static pthread_t threads[4096];
  pthread_barrier_init(&all_alive, NULL, count);
  for (int each = 0; each < count; ++each) CHECK(pthread_create(&threads[each], NULL, hold_in_thread, NULL) == 0);
  for (int each = 0; each < count; ++each) pthread_join(threads[each], NULL);
}

SCENARIO_MAIN(SCENARIO(totals), SCENARIO(many_small), SCENARIO(many_live), SCENARIO(functions), SCENARIO(glibc_edges),
              SCENARIO(threads), SCENARIO(mappings), SCENARIO(forked_child), SCENARIO(exec_self), SCENARIO(stages),
              SCENARIO(private_heap), SCENARIO(deep), SCENARIO(last_call), SCENARIO(look_alikes), SCENARIO(many_stacks),
              SCENARIO(many_threads))
