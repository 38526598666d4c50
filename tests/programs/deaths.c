// Programs that run out of stack or of mappings, and some that only crash. Usage: deaths SCENARIO [PLACE] [HANDLER]
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "scenario.h"

static volatile long never = -1;
static int* volatile nowhere;

KEEP long descend(long depth, int allocates) {  // NOLINT(misc-no-recursion)
  char frame[200];
  escape(frame);
  if (allocates) free(escape(malloc(600000)));
  return depth == never ? 0 : descend(depth + 1, allocates) + frame[0];
}

static void recursion(void) { descend(0, 0); }
static void allocating_recursion(void) { descend(0, 1); }

KEEP void large_frame(void) {
  volatile char frame[24 * MIB];
  for (long at = 0; at < 24 * MIB; at += 4096) frame[at] = 1;
  never = (unsigned char)frame[0];
}

KEEP void null_pointer(void) { *nowhere = 1; }

// Upward, off the top of the stack.
KEEP void overrun(void) {
  char frame[64];
  for (volatile char* at = escape(frame);; at += 64 * MIB) (void)*at;
}

static void sent(void) { kill(getpid(), SIGSEGV), pause(); }

static void in_coroutine(void) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = malloc(64 << 10), .ss_size = 64 << 10};
  makecontext(&context, null_pointer, 0);
  setcontext(&context);
}

static void report(int number, siginfo_t* info, void* context) {
  (void)context;
  dprintf(1, "handler: signal %d, code %d\n", number, info->si_code);
  _exit(7);
}

static void (*chosen)(void);
static const char* handler = "";

// "plain" has no stack to run on after an overflow, and neither has "hopeful", which asks for one.
static void* die(void* unused) {
  static char alternate[64 << 10];
  stack_t stack;
  struct sigaction action;
  CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE && stack.ss_sp == NULL);
  CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == SIG_DFL && (action.sa_flags & SA_ONSTACK) == 0);
  if (is(handler, "prepared")) sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
  action = (struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO | (is(handler, "plain") ? 0 : SA_ONSTACK)};
  if (*handler != '\0') sigaction(SIGSEGV, &action, NULL);
  chosen();
  return unused;
}

// Usage: deaths fault HOW (main | thread | child) [plain | hopeful | prepared]
static void fault(char** arguments) {
  static const struct {
    const char* name;
    void (*run)(void);
  } ways[] = {SCENARIO(recursion),   SCENARIO(allocating_recursion),
              SCENARIO(large_frame), SCENARIO(null_pointer),
              SCENARIO(overrun),     SCENARIO(sent),
              SCENARIO(in_coroutine)};
  for (size_t i = 0; i < sizeof ways / sizeof *ways; ++i)
    chosen = is(arguments[0], ways[i].name) ? ways[i].run : chosen;
  if (arguments[2] != NULL) handler = arguments[2];
  if (is(arguments[1], "child") && fork() != 0) wait(NULL), exit(1);
  if (!is(arguments[1], "thread")) die(NULL);
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, MIB);
  pthread_create(&thread, &small, die, NULL);
  pthread_join(thread, NULL);
}

static void open_page(int number, siginfo_t* info, void* context) {
  (void)number, (void)context;
  mprotect((char*)info->si_addr - (long)info->si_addr % 4096, 4096, PROT_READ | PROT_WRITE);
}

static void* write_pages(void* unused) {
  char* pages = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long at = 0; at < MIB; at += 4096) escape(pages), pages[at] = 1;
  return unused;
}

// It lives on faults, as a garbage collector's barrier does.
static void barrier(char** arguments) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, write_pages, arguments);
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
}

// Leaves room for so many more mappings, at most.
KEEP void split_mapping(long room) {
  const long size = 2400000L * 4096;
  char* pages = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  long at = 0;
  while (mprotect(pages + at, 4096, PROT_READ) == 0) at += 2 * 4096L;  // line: protect
  if (room > 0) munmap(pages, room * 4096);
}

static void protections(char** arguments) {
  (void)arguments;
  split_mapping(0);
  exit(1);
}

static void* end_at_once(void* unused) { return unused; }

// Usage: deaths unjoined [crowded]
static void unjoined(char** arguments) {
  if (arguments[0] != NULL) split_mapping(200);
  pthread_t thread;
  for (int i = 0; pthread_create(&thread, NULL, end_at_once, NULL) == 0; ++i) CHECK(i < 2000);  // line: thread
  exit(1);
}

SCENARIO_MAIN(SCENARIO(fault), SCENARIO(barrier), SCENARIO(protections), SCENARIO(unjoined))
