// Has a signal arrive at one instruction after another of an allocation, whatever library that instruction is in.
// Usage: interrupted WHAT HOW STRIDE [ROUNDS]. The handler does WHAT, and is installed as HOW says.
// Given ROUNDS, it maps nothing, and allocates that often before each try, and far more often before the first.
// The processor's trap flag counts the instructions. Inside libc no signal is sent, so each handler is legal alone.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

#include "scenario.h"

#if defined(__x86_64__)
enum { kTrapFlag = 0x100, kValue = 4242 };

static const char* what;
static int number = SIGUSR1;
static long rounds = 1;
static volatile long steps_left, sent, handled, in_child;
static uintptr_t libc_start, libc_end;
static char* stack_top;
static sigjmp_buf away;
static sem_t asked, answered;

static int find_libc(struct dl_phdr_info* module, size_t size, void* unused) {
  (void)size, (void)unused;
  for (int i = 0; strstr(module->dlpi_name, "/libc.so") != NULL && i < module->dlpi_phnum; ++i) {
    if ((module->dlpi_phdr[i].p_flags & PF_X) == 0) continue;
    libc_start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
    libc_end = libc_start + module->dlpi_phdr[i].p_memsz;
  }
  return 0;
}

// The signal is blocked in here, so it comes as the trapped instruction is about to run.
static void on_step(int trap, siginfo_t* info, void* context) {
  (void)trap, (void)info;
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const uintptr_t at = registers[REG_RIP];
  if ((at >= libc_start && at < libc_end) || --steps_left > 0) return;
  registers[REG_EFL] &= ~kTrapFlag;
  ++sent;
  pthread_sigqueue(pthread_self(), number, (union sigval){.sival_int = kValue});
}

KEEP void by_other_thread(void) { free(escape(malloc(MIB))); }
KEEP void by_handler(void) { free(escape(malloc(MIB + 1))); }
KEEP void afterwards(void) { escape(malloc(MIB)); }

static void* answer(void* unused) {
  while (sem_wait(&asked) == 0) {
    by_other_thread();
    sem_post(&answered);
  }
  return unused;
}

static void wait_for_other_thread(void) {
  sem_post(&asked);
  CHECK(sem_wait(&answered) == 0);
}

KEEP void use_stack(void) {
  volatile char buffer[400 << 10];
  for (long at = sizeof buffer - 1; at >= 0; at -= 2048) buffer[at] = 1;
}

static void on_signal(int given) {
  CHECK(given == number);
  CHECK((uintptr_t)stack_top - (uintptr_t)__builtin_frame_address(0) < MIB);  // where a collector would scan
  ++handled;
  if (is(what, "exit")) exit(0);
  if (is(what, "jump")) siglongjmp(away, 1);
  if (is(what, "block")) wait_for_other_thread();
  if (is(what, "allocate")) by_handler();
  if (is(what, "frame")) use_stack();
  if (is(what, "fork")) in_child = fork() == 0;
}

static void on_signal_with_info(int given, siginfo_t* info, void* context) {
  CHECK(info->si_code == SI_QUEUE && info->si_value.sival_int == kValue && context != NULL);
  on_signal(given);
}

static void install(const char* how) {
  struct sigaction action = {.sa_sigaction = on_signal_with_info, .sa_flags = SA_SIGINFO};
  if (is(how, "real_time")) number = SIGRTMIN;
  if (is(how, "once")) action.sa_flags |= SA_RESETHAND | SA_NODEFER;
  if (is(how, "nested")) action.sa_flags |= SA_NODEFER;
  if (is(how, "signal")) {
    signal(number, on_signal);
    CHECK(signal(number, on_signal) == on_signal);
    action = (struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART};
  } else {
    void* library = is(how, "unseen") ? dlopen("libc.so.6", RTLD_NOW) : RTLD_DEFAULT;
    CHECK(((__typeof__(&sigaction))dlsym(library, "sigaction"))(number, &action, NULL) == 0);
  }
  const int library_flag = 0x04000000;  // SA_RESTORER
  struct sigaction found;
  CHECK(sigaction(number, NULL, &found) == 0 && found.sa_handler == action.sa_handler);
  CHECK((found.sa_flags & ~library_flag) == action.sa_flags);
}

KEEP void work(void) {
  free(escape(realloc(escape(malloc(600 << 10)), 700 << 10)));
  if (rounds == 1) munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

KEEP void interrupt_at(long step) {
  steps_left = step;
  if (sigsetjmp(away, 1) != 0) return;
  for (volatile long round = rounds; round >= 0; --round) {
    __asm__ volatile("pushf; orq %0, (%%rsp); popf" : : "r"(round == 0 ? (long)kTrapFlag : 0) : "memory", "cc");
    work();
    __asm__ volatile("pushf; andq %0, (%%rsp); popf" : : "i"(~kTrapFlag) : "memory", "cc");
  }
}

static void start_other_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, answer, NULL) == 0);
}

static int child_status(void) {
  int status = 0;
  CHECK(wait(&status) > 0 && WIFEXITED(status));
  return WEXITSTATUS(status);
}

// False once the work has fewer steps.
static int try_step(long step) {
  if (is(what, "exit")) {
    if (fork() != 0) return child_status() == 0;
    start_other_thread();
    atexit(wait_for_other_thread);
    interrupt_at(step);
    _exit(1);
  }
  const long before = sent;
  interrupt_at(step);
  if (in_child) _exit(0);
  if (sent == before) return 0;
  sigset_t mask;
  CHECK(handled == sent && sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGTERM));
  if (is(what, "fork")) CHECK(child_status() == 0);
  afterwards();
  wait_for_other_thread();
  return 1;
}

// Prints how many steps it tried.
int main(int argc, char** argv) {
  CHECK(argc >= 4);
  what = argv[1];
  stack_top = __builtin_frame_address(0);
  alarm(500);
  dl_iterate_phdr(find_libc, NULL);
  struct sigaction stepping = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
  sigfillset(&stepping.sa_mask);
  sigaction(SIGTRAP, &stepping, NULL);
  start_other_thread();
  install(argv[2]);
  if (argc > 4) rounds = strtol(argv[4], NULL, 10);
  for (long round = rounds * 300; round > 0; --round) work();
  long tried = 0;
  for (const long stride = strtol(argv[3], NULL, 10); install(argv[2]), try_step(1 + tried * stride);) ++tried;
  printf("%ld\n", tried);
  return 0;
}
#else
int main(void) { return 98; }
#endif
