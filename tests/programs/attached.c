// Programs to attach to. Each writes ready.0, runs until the file `go` exists, and checks that it came to no harm.
// Usage: attached SCENARIO
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>

#include "scenario.h"

static int goes_on(void) { return access("go", F_OK) != 0; }

static double seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

KEEP void keep_a_block(void) { touched(malloc(50000), 50000); }  // line: keep
KEEP void map_a_page(void) { escape(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)); }
KEEP void* hold_early(void) { return touched(malloc(100000), 100000); }

// It also frees blocks from before the attach, and loads a library when the file `load` appears.
static void leak(char** arguments) {
  static void* early[400];
  for (int i = 0; i < 400; ++i) early[i] = hold_early();
  announce(0);
  void (*plugin)(void) = NULL;
  for (int step = 0; goes_on() && step < 12000; ++step) {
    keep_a_block();
    if (step < 400 && step % 4 == 0) free(early[step]);
    if (step > 50) map_a_page();
    if (plugin == NULL && access("load", F_OK) == 0) plugin = dlsym(dlopen(arguments[0], RTLD_LAZY), "plugin_allocate");
    if (plugin != NULL) plugin();
    usleep(10000);
  }
}

// The oldest block is replaced, through a pointer to free from before the attach.
static void saved_free(char** arguments) {
  (void)arguments;
  void (*volatile release)(void*) = free;
  announce(0);
  while (goes_on()) {
    release(escape(malloc(3000)));
    usleep(1000);
  }
}

static void turnover(char** arguments) {
  (void)arguments;
  static void* cache[2000];
  for (int i = 0; i < 2000; ++i) cache[i] = hold_early();
  announce(0);
  for (int step = 0; goes_on(); ++step) {
    free(cache[step % 2000]);
    cache[step % 2000] = hold_early();
    usleep(10000);
  }
}

static void in_read(char** arguments) {
  (void)arguments;
  char byte = 0;
  announce(0);
  CHECK(read(0, &byte, 1) == 1 && byte == 'x');
}

// One sleep, which must neither fail nor start over.
static void in_sleep(char** arguments) {
  const struct timespec time = {strtol(arguments[0], NULL, 10), 0};
  announce(0);
  const double began = seconds();
  CHECK(nanosleep(&time, NULL) == 0);
  printf("%f\n", seconds() - began);
}

// The first signal must end its pause, also one that comes while memtrace has borrowed the thread.
static void ignore(int number) { (void)number; }
static void in_pause(char** arguments) {
  (void)arguments;
  signal(SIGUSR1, ignore);
  announce(0);
  CHECK(pause() == -1 && errno == EINTR);
}

static void in_epoll(char** arguments) {
  (void)arguments;
  struct epoll_event event = {.events = EPOLLIN};
  const int set = epoll_create1(0);
  epoll_ctl(set, EPOLL_CTL_ADD, 0, &event);
  announce(0);
  CHECK(epoll_wait(set, &event, 1, -1) == 1);
}

#if defined(__x86_64__)
static unsigned long spin_and_find_wrong_bits(void) {
  unsigned long wrong = 0;
  __asm__ volatile(
      "sub $256, %%rsp; movq $77, -8(%%rsp); movq $88, -128(%%rsp);"
      "vpcmpeqd %%ymm0, %%ymm0, %%ymm0; vmovdqa %%ymm0, %%ymm1; vmovdqa %%ymm0, %%ymm15; mov $99, %%r11;"
      "mov $300000000, %%rcx; 1: dec %%rcx; jnz 1b;"
      "vpand %%ymm1, %%ymm0, %%ymm0; vpand %%ymm15, %%ymm0, %%ymm0; vpmovmskb %%ymm0, %k0; not %k0;"
      "xor $99, %%r11; or %%r11, %0; xorq $77, -8(%%rsp); or -8(%%rsp), %0; xorq $88, -128(%%rsp); or -128(%%rsp), "
      "%0;"
      "add $256, %%rsp; vzeroupper"
      : "=&r"(wrong)
      :
      : "rcx", "r11", "xmm0", "xmm1", "xmm15", "cc", "memory");
  return wrong;
}
#else
// Each vector register is as long as the processor's, and SVE is taken to be there.
static unsigned long spin_and_find_wrong_bits(void) {
  unsigned long wrong = 0;
  __asm__ volatile(
      ".arch_extension sve; ptrue p1.b; index z0.b, #1, #3; index z31.b, #1, #3; mov x7, #77; mov x16, #99;"
      "mov x9, #0x4000000; 1: subs x9, x9, #1; b.ne 1b;"
      "ptrue p0.b; index z1.b, #1, #3; cmpeq p2.b, p1/z, z0.b, z1.b; cmpeq p2.b, p2/z, z31.b, z1.b;"
      "cntp %0, p0, p2.b; decb %0; sub x7, x7, #77; orr %0, %0, x7; sub x16, x16, #99; orr %0, %0, x16"
      : "=&r"(wrong)
      :
      : "x7", "x9", "x16", "v0", "v1", "v31", "cc", "memory");
  return wrong;
}
#endif

static volatile sig_atomic_t signals;
static void count_signal(int number) { (void)number, ++signals; }

// Holds known values in vector registers, the red zone and errno, with a signal pending, while it spins.
static void registers(char** arguments) {
  (void)arguments;
  sigset_t blocked, after;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  signal(SIGUSR1, count_signal);
  sigprocmask(SIG_BLOCK, &blocked, NULL);
  raise(SIGUSR1);
  announce(0);
  while (goes_on()) {
    errno = 4242;
    CHECK(spin_and_find_wrong_bits() == 0 && errno == 4242 && signals == 0);
    keep_a_block();
  }
  sigprocmask(SIG_UNBLOCK, &blocked, &after);
  CHECK(signals == 1 && sigismember(&after, SIGUSR1) && !sigismember(&after, SIGTERM));
}

static int wait_inside_loader(struct dl_phdr_info* module, size_t size, void* data) {
  (void)module, (void)size, (void)data;
  announce_and_wait(0);
  return 1;
}

static void in_loader(char** arguments) {
  (void)arguments;
  dl_iterate_phdr(wait_inside_loader, NULL);
}

static void* wait_for_ever(void* unused) {
  while (unused == NULL) pause();
  return unused;
}

// A second thread makes libc take its locks.
static void in_malloc(char** arguments) {
  (void)arguments;
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 32 << 10);
  pthread_create(&thread, &small, wait_for_ever, NULL);
  announce(0);
  while (goes_on()) {
    for (int i = 0; i < 100000; ++i) free(escape(malloc(2000 + i % 50000)));
  }
}

static void* look_up(const char* name) { return dlsym(RTLD_DEFAULT, name); }

// Writes the names that dlsym finds in the injected library, once it finds malloc there.
static void lookups(char** names) {
  const void* real_malloc = look_up("malloc");
  announce(0);
  while (look_up("malloc") == real_malloc) usleep(1000);
  announce_and_wait(1);
  for (Dl_info found; *names != NULL; ++names) {
    if (dladdr(look_up(*names), &found) && strstr(found.dli_fname, "libmemtrace-attach")) puts(*names);
  }
}

SCENARIO_MAIN(SCENARIO(lookups), SCENARIO(leak), SCENARIO(saved_free), SCENARIO(turnover), SCENARIO(in_read),
              SCENARIO(in_sleep), SCENARIO(in_pause), SCENARIO(in_epoll), SCENARIO(registers), SCENARIO(in_loader),
              SCENARIO(in_malloc))
