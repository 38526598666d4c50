// Programs with regions whose figures are known, and one with none. Usage: regions SCENARIO
#include <memtrace.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../programs/scenario.h"

KEEP void* take(size_t size) { return touched(malloc(size), size); }

static void* take_in(const char* region, size_t size) {
  memtrace_region_push(region);
  void* block = take(size);
  memtrace_region_pop();
  return block;
}

static void nested(char** arguments) {
  (void)arguments;
  void* mesh = take_in("setup", 20 * MIB);
  memtrace_region_push("solve");
  void* work = take(4 * MIB);
  for (int step = 1; step <= 3; ++step) {
    memtrace_region_push("fft");
    void* scratch = take(step == 2 ? 48 * MIB : 16 * MIB);
    usleep(100000);
    free(scratch);
    take(MIB);
    memtrace_region_pop();
    usleep(100000);
  }
  free(work);
  memtrace_region_pop();
  memtrace_region_push("<b>\"out\nput\x1b");
  free(mesh);
  memtrace_region_pop();
}

static pthread_barrier_t together;

static void* in_own_region(void* name) {
  memtrace_region_push(name);
  pthread_barrier_wait(&together);
  take_in("inner", strlen(name) * MIB);
  pthread_barrier_wait(&together);
  memtrace_region_pop();
  return NULL;
}

static void* in_no_region(void* unused) {
  (void)unused;
  memtrace_region_pop();
  return take(7 * MIB);
}

static void threads(char** arguments) {
  (void)arguments;
  pthread_t left;
  pthread_t right;
  pthread_barrier_init(&together, NULL, 2);
  pthread_create(&left, NULL, in_own_region, "left");
  pthread_create(&right, NULL, in_own_region, "right");
  pthread_join(left, NULL);
  pthread_join(right, NULL);
  memtrace_region_push("parallel");
  pthread_create(&left, NULL, in_no_region, NULL);
  pthread_join(left, NULL);
  take(MIB);
  memtrace_region_pop();
}

// Usage: many COUNT same|numbered|distinct
static void many(char** arguments) {
  const long count = atol(arguments[0]);
  char name[32] = "empty";
  memtrace_region_push("loop");
  for (long call = 0; call < count; ++call) {
    if (!is(arguments[1], "same")) snprintf(name, sizeof name, "step %ld", call);
    for (char* digit = name + 5; is(arguments[1], "distinct") && *digit != '\0'; ++digit) *digit += 'a' - '0';
    memtrace_region_push(name);
    memtrace_region_pop();
  }
  take(2 * MIB);
  memtrace_region_pop();
}

static void unbalanced(char** arguments) {
  (void)arguments;
  for (int i = 0; i < 5; ++i) memtrace_region_pop();
  free(take_in(NULL, MIB));
  for (int i = 0; i < 100; ++i) memtrace_region_push("deep");
  take(MIB);
  for (int i = 0; i < 100; ++i) memtrace_region_pop();
  memtrace_region_push("never ended");
  take(3 * MIB);
}

static void forks(char** arguments) {
  (void)arguments;
  memtrace_region_push("parent");
  const pid_t child = fork();
  if (child == 0) take_in("child", 5 * MIB);
  memtrace_region_pop();
  if (child == 0) exit(0);
  CHECK(waitpid(child, NULL, 0) == child);
}

// One call path in two regions, of which only one keeps its blocks.
static void leaks(char** arguments) {
  (void)arguments;
  char name[32];
  for (int step = 0; step < 20000 && access("go", F_OK) != 0; ++step) {
    snprintf(name, sizeof name, "step %d", step);
    memtrace_region_push(name);
    for (volatile int keeps = 0; keeps < 2; ++keeps) {
      void* block = take_in(keeps ? "halo" : "output", 40000);
      if (!keeps) free(block);
    }
    memtrace_region_pop();
    usleep(5000);
  }
}

static void late(char** arguments) {
  (void)arguments;
  memtrace_region_push("allocate");
  void* field = escape(malloc(100 * MIB));
  memtrace_region_pop();
  memtrace_region_push("fill");
  announce_and_wait(0);
  touched(field, 100 * MIB);
  unlink("go");
  announce_and_wait(1);
  memtrace_region_pop();
}

// So fast that its sites turn hot.
static void churns(char** arguments) {
  (void)arguments;
  for (long call = 0; call < 1500000; ++call) {
    memtrace_region_push(call % 2 == 0 ? "even" : "odd");
    free(escape(malloc(call % 2 == 0 ? MIB : 2 * MIB)));
    memtrace_region_pop();
  }
}

static void refused(char** arguments) {
  (void)arguments;
  const struct rlimit limit = {1024 * MIB, 1024 * MIB};
  setrlimit(RLIMIT_AS, &limit);
  take_in("setup", MIB);
  memtrace_region_push("solve");
  memtrace_region_push("factor");
  if (escape(malloc(2048 * MIB)) == NULL) abort();
}

static void killed(char** arguments) {
  (void)arguments;
  take_in("setup", MIB);
  memtrace_region_push("solve");
  take(8 * MIB);
  raise(SIGKILL);
}

KEEP void read_mesh(void) { escape(take(30 * MIB)); }

KEEP void transform(void) {
  void* scratch = touched(malloc(50 * MIB), 50 * MIB);  // line: scratch
  free(scratch);
}

KEEP void solve(void) {
  void* work = touched(malloc(10 * MIB), 10 * MIB);
  transform();  // line: transform
  free(work);
}

static void plain(char** arguments) {
  (void)arguments;
  read_mesh();
  solve();  // line: solve
  escape(take(5 * MIB));
}

SCENARIO_MAIN(SCENARIO(nested), SCENARIO(threads), SCENARIO(many), SCENARIO(unbalanced), SCENARIO(forks),
              SCENARIO(leaks), SCENARIO(late), SCENARIO(churns), SCENARIO(refused), SCENARIO(killed), SCENARIO(plain))
