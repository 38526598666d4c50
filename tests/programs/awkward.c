// Legal things that a program may do to a preloaded library. Each checks that it got what it would have got alone.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "scenario.h"

static atomic_int done;

KEEP void* allocate_once(void* unused) {
  (void)unused;
  escape(malloc(4321));
  return NULL;
}

KEEP void* allocate_until_done(void* unused) {
  while (!done) free(escape(malloc(64)));
  return unused;
}

static pthread_t start(void* (*work)(void*), void* argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, argument) == 0);
  return thread;
}

static void* load(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_NOW);
  CHECK(handle != NULL);
  return dlsym(handle, symbol);
}

static long resident_pages(void) {
  char text[128] = "";
  const int file = open("/proc/self/statm", O_RDONLY);
  CHECK(read(file, text, sizeof text - 1) > 0);
  close(file);
  return strtol(strchr(text, ' '), NULL, 10);
}

static pthread_key_t key;
KEEP void allocate_in_destructor(void* unused) {
  (void)unused;
  free(escape(malloc(55)));
}
static void* set_key(void* value) { return pthread_setspecific(key, value) == 0 ? value : NULL; }

static void short_threads(char** arguments) {
  (void)arguments;
  pthread_key_create(&key, allocate_in_destructor);
  pthread_attr_t small;
  pthread_attr_init(&small);
  CHECK(pthread_attr_setstacksize(&small, 16384) == 0);
  long early = 0;
  for (int i = 0; i < 3000; ++i) {
    pthread_t thread;
    CHECK(pthread_create(&thread, &small, set_key, &key) == 0);
    pthread_join(thread, NULL);
    if (i == 100) early = resident_pages();
  }
  CHECK(resident_pages() - early < 64);
}

KEEP void in_coroutine(void) { escape(malloc(4321)); }

static void coroutine(char** arguments) {
  (void)arguments;
  static ucontext_t caller;
  static ucontext_t callee;
  free(escape(malloc(1)));  // binds malloc, which takes more stack than the coroutine has
  char* pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, 4096, PROT_NONE);
  getcontext(&callee);
  callee.uc_stack = (stack_t){.ss_sp = pages + 4096, .ss_size = 1536};
  callee.uc_link = &caller;
  makecontext(&callee, in_coroutine, 0);
  swapcontext(&caller, &callee);
}

static void* call(void* function) { return ((void* (*)(void))function)(); }

static void load_cxx(char** arguments) {
  void* result = NULL;
  CHECK(call(load(arguments[0], "throw_and_catch")) != NULL);
  pthread_join(start(call, load(arguments[0], "exit_thread")), &result);
  const pthread_t cancelled = start(call, load(arguments[0], "wait_for_cancel"));
  pthread_cancel(cancelled);
  pthread_join(cancelled, &result);
  CHECK(result == PTHREAD_CANCELED && *(int*)load(arguments[0], "destructors_run") == 3);
  Dl_info unwinder;
  CHECK(dladdr(load(arguments[0], "_Unwind_RaiseException"), &unwinder) && strstr(unwinder.dli_fname, "libgcc_s"));
  CHECK(dladdr(call(load(arguments[0], "bound_new")), &unwinder) && strstr(unwinder.dli_fname, "libstdc++"));
}

// A pending cancellation must not act inside malloc, which is no cancellation point.
static void* allocate_while_cancelled(void* unused) {
  pthread_cancel(pthread_self());
  allocate_once(unused);
  return &done;
}

static void pending_cancel(char** arguments) {
  (void)arguments;
  void* result = NULL;
  pthread_join(start(allocate_while_cancelled, NULL), &result);
  CHECK(result == &done);
}

// Code with no unwind tables makes the unwinder guess, and test the addresses that it reads.
void* call_without_unwind_table(void* function);
__asm__("call_without_unwind_table: push %rbp; mov $0x7000, %rbp; call *%rdi; pop %rbp; ret");

static void closed_descriptors(char** arguments) {
  (void)arguments;
  call_without_unwind_table(allocate_once);
  CHECK(dup(0) == 3);
  for (int file = 3; file < 64; ++file) close(file);
  for (int file = 3; file < 16; ++file) {
    CHECK(open(".", O_TMPFILE | O_RDWR, 0600) == file && pwrite(file, "mine", 4, 0) == 4);
  }
  pthread_join(start(call_without_unwind_table, allocate_once), NULL);
  for (int file = 3; file < 16; ++file) CHECK(lseek(file, 0, SEEK_CUR) == 0 && lseek(file, 0, SEEK_END) == 4);
}

KEEP void allocate_in_child(void) { escape(malloc(999)); }

static void forks(char** arguments) {
  (void)arguments;
  const pthread_t other = start(allocate_until_done, NULL);
  int status = 0;
  for (int i = 0; i < 100; ++i) {
    if (fork() == 0) {
      allocate_in_child();
      _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
  }
  done = 1;
  pthread_join(other, NULL);

  if (syscall(SYS_fork) == 0) {  // runs no fork handlers
    allocate_in_child();
    _exit(0);
  }
  CHECK(wait(&status) > 0 && status == 0);
  if (vfork() == 0) _exit(3);  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 3);
  char* command[] = {"true", NULL};
  CHECK(posix_spawnp(NULL, "true", NULL, NULL, command, environ) == 0 && wait(&status) > 0 && status == 0);
  CHECK(WEXITSTATUS(system("exit 4")) == 4);
  CHECK(wait(NULL) == -1 && errno == ECHILD);
}

static void* load_until_done(void* library) {
  while (!done) {
    void* handle = dlopen(library, RTLD_NOW);
    free(call(dlsym(handle, "plugin_allocate")));
    dlclose(handle);
  }
  return NULL;
}

// The walker holds the loader's lock until the other thread has allocated at a new stack.
static int wait_for_allocation(struct dl_phdr_info* module, size_t size, void* step) {
  (void)module;
  (void)size;
  *(atomic_int*)step = 1;
  while (*(atomic_int*)step != 2) sched_yield();
  return 1;
}

static void* allocate_at_step_one(void* step) {
  while (*(atomic_int*)step != 1) sched_yield();
  allocate_once(NULL);
  *(atomic_int*)step = 2;
  return NULL;
}

static void loader_locks(char** arguments) {
  atomic_int step = 0;
  const pthread_t allocating = start(allocate_at_step_one, &step);
  dl_iterate_phdr(wait_for_allocation, &step);
  pthread_join(allocating, NULL);

  const pthread_t loading = start(load_until_done, arguments[0]);
  for (int i = 0; i < 300; ++i) pthread_join(start(allocate_once, NULL), NULL);
  done = 1;
  pthread_join(loading, NULL);
}

// The second library takes the first one's addresses.
static void swap_plugins(char** arguments) {
  void* first_address = NULL;
  for (int i = 0; i < 6; ++i) {
    void* handle = dlopen(arguments[i % 2], RTLD_NOW);
    CHECK(handle != NULL);
    void* function = dlsym(handle, "plugin_allocate");
    if (i == 2) first_address = function;
    CHECK(i < 2 || function == first_address);
    escape(call(function));
    dlclose(handle);
  }
}

static void plugin(char** arguments) {
  escape(call(load(arguments[0], "plugin_allocate")));
  if (arguments[1] != NULL) announce_and_wait(0);
}

static void late_plugin_call(char** arguments) {
  void* function = load(arguments[0], "plugin_allocate");
  announce_and_wait(0);
  escape(call(function));
}

static void generated_code(char** arguments) {
  (void)arguments;
  const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};  // calls its argument
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ((void (*)(void*))memcpy(page, code, sizeof code))(allocate_once);
}

static atomic_int ticks;
static void map_in_handler(int number) {
  (void)number;
  const int saved = errno;
  munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  errno = saved;
  ++ticks;
}

static void errno_and_signals(char** arguments) {
  (void)arguments;
  for (int number = 1; number < 32; ++number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
  }
  CHECK(dlerror() == NULL && usleep(300000) == 0);
  signal(SIGALRM, map_in_handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  while (ticks < 1000) {
    errno = EINTR;
    free(escape(malloc(100)));
    CHECK(*(volatile int*)&errno == EINTR);
  }
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}

// Every path through these calls is a stack of its own, so the ledger has to grow.
KEEP void branch(int depth) {
  if (depth == 0) {
    free(escape(malloc(10)));
    return;
  }
  branch(depth - 1);
  escape(&done);
  branch(depth - 1);
  escape(NULL);
}

static void many_stacks(char** arguments) { branch((int)strtol(arguments[0], NULL, 10)); }

static void lowered_limits(char** arguments) {
  (void)arguments;
  allocate_once(NULL);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
  branch(12);
}

static void scribble(char** arguments) {
  (void)arguments;
  allocate_once(NULL);
  FILE* maps = fopen("/proc/self/maps", "r");
  announce_and_wait(0);
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    char* rest = NULL;
    char* first = (char*)strtoul(line, &rest, 16);
    if (strstr(line, ".ledger") != NULL) memset(first, 0xa5, (char*)strtoul(rest + 1, NULL, 16) - first);
  }
  branch(10);
}

static void* outlive_main(void* unused) {
  announce_and_wait(0);
  return allocate_once(unused);
}

static void main_thread_exits(char** arguments) {
  (void)arguments;
  start(outlive_main, NULL);
  pthread_exit(NULL);
}

static void count_signal(int number) {
  (void)number;
  CHECK(write(1, "!", 1) == 1);
}

// Prints "!" for each SIGRTMIN, which queues, so a second delivery cannot hide. Ends at SIGRTMIN + 1.
static void count_signals(char** arguments) {
  (void)arguments;
  signal(SIGRTMIN, count_signal);
  announce_and_wait(0);
}

SCENARIO_MAIN(SCENARIO(short_threads), SCENARIO(coroutine), SCENARIO(load_cxx), SCENARIO(pending_cancel),
              SCENARIO(closed_descriptors), SCENARIO(forks), SCENARIO(loader_locks), SCENARIO(swap_plugins),
              SCENARIO(plugin), SCENARIO(late_plugin_call), SCENARIO(generated_code), SCENARIO(errno_and_signals),
              SCENARIO(many_stacks), SCENARIO(lowered_limits), SCENARIO(scribble), SCENARIO(main_thread_exits),
              SCENARIO(count_signals))
