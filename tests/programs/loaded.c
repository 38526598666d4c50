// Known loads, for host telemetry.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "scenario.h"

static char chunk[MIB];

static double seconds_of(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void burn(double seconds) {
  for (const double began = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
       seconds_of(CLOCK_PROCESS_CPUTIME_ID) < began + seconds;) {
    for (int step = 0; step < 100000; ++step) escape(chunk);
  }
}

static void write_file(const char* name, int mebibytes) {
  const int file = open(name, O_WRONLY | O_CREAT, 0600);
  for (int step = 0; step < mebibytes; ++step) CHECK(write(file, chunk, MIB) == MIB);
  CHECK(fsync(file) == 0 && close(file) == 0);
}

// Half of each load is a child's.
KEEP void works(char** arguments) {
  touched(malloc(64 * MIB), 64 * MIB);
  if (fork() == 0) {
    burn(0.5);
    write_file(arguments[0], 16);
    _exit(0);
  }
  wait(NULL);
  burn(0.5);
  write_file(arguments[1], 16);
}

KEEP void sends(char** arguments) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(server, (struct sockaddr*)&address, size) == 0 && listen(server, 1) == 0);
  CHECK(getsockname(server, (struct sockaddr*)&address, &size) == 0 &&
        connect(client, (struct sockaddr*)&address, size) == 0);
  const int peer = accept(server, NULL, NULL);
  announce_and_wait(0);
  for (int step = 0; step < 32 * atoi(arguments[0]); ++step)
    CHECK(send(client, chunk, 32768, 0) == 32768 && recv(peer, chunk, 32768, MSG_WAITALL) == 32768);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static _Atomic int waiter;
static int was_cleaned_up;

static void clean_up(void* unused) { was_cleaned_up = unused == NULL; }

static void* waits_for_lock(void* unused) {
  waiter = (pid_t)syscall(SYS_gettid);
  pthread_mutex_lock(&mutex);
  pthread_cleanup_push(clean_up, NULL);
  for (;;) pthread_cond_wait(&never, &mutex);
  pthread_cleanup_pop(0);
  return unused;
}

static int is_asleep(int thread) {
  char text[256] = "";
  snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
  const int file = open(text, O_RDONLY);
  CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
  return strrchr(text, ')')[2] == 'S';
}

// Five sleeps of 40 ms while another thread waits for a lock. That one is then cancelled inside a call.
KEEP void waits(char** arguments) {
  (void)arguments;
  pthread_t thread;
  pthread_mutex_lock(&mutex);
  CHECK(pthread_create(&thread, NULL, waits_for_lock, NULL) == 0);
  while (waiter == 0 || !is_asleep(waiter)) sched_yield();
  for (int step = 0; step < 5; ++step) nanosleep(&(struct timespec){0, 40000000}, NULL);
  for (int step = 0; step < 1000; ++step) CHECK(unlink("absent") == -1 && errno == ENOENT);
  pthread_mutex_unlock(&mutex);
  CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0 && was_cleaned_up);
}

static void* calls_once(void* unused) { return getppid() == 0 ? NULL : unused; }

KEEP void many_threads(char** arguments) {
  for (int step = 0; step < atoi(arguments[0]); ++step) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, calls_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
  }
}

KEEP void is_named(char** arguments) {
  prctl(PR_SET_NAME, arguments[0]);
  touched(malloc(64 * MIB), 64 * MIB);
  announce_and_wait(0);
  burn(0.5);
  announce(1);
  for (int step = 0; step < 20000; ++step) usleep(10000);
}

// For the benchmark: at each byte on standard input, prints the nanoseconds of a cheap system call.
KEEP void calls_in_turns(char** arguments) {
  (void)arguments;
  for (char turn = 0; read(STDIN_FILENO, &turn, 1) == 1;) {
    const double began = seconds_of(CLOCK_MONOTONIC);
    for (int step = 0; step < 2000; ++step) getppid();
    dprintf(STDOUT_FILENO, "%.1f\n", (seconds_of(CLOCK_MONOTONIC) - began) * 1e9 / 2000);
  }
}

SCENARIO_MAIN(SCENARIO(works), SCENARIO(sends), SCENARIO(waits), SCENARIO(many_threads), SCENARIO(is_named),
              SCENARIO(calls_in_turns))
