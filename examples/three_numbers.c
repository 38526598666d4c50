// One command, for which every tool gives another figure: a small heap, a mapping, and two workers.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1L << 20)

static void* volatile kept;

static void sort_a_part(void) {
  kept = memset(malloc(600 * MIB), 1, 600 * MIB);
  sleep(3);
  _exit(0);
}

int main(void) {
  for (int worker = 0; worker < 2; ++worker) {
    if (fork() == 0) sort_a_part();
  }
  kept = memset(malloc(20 * MIB), 1, 20 * MIB);
  kept = memset(mmap(NULL, 180 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 180 * MIB);
  while (wait(NULL) > 0) {
  }
  return 0;
}
