// Holds 8 GiB in 10,000 mappings. For each number of rounds that it reads, prints how long they took, in ns.
// A round computes for a while, then maps and touches a page, which must wait for any reader of /proc.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "clock.h"

enum { kMappings = 10000, kBytes = 840 << 10, kPage = 4096 };

static char* map(size_t size) {
  return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

int main(void) {
  for (int i = 0; i < kMappings; ++i) {
    char* pages = map(kBytes);
    if (i % 2 == 0) mprotect(pages, kBytes, PROT_READ);  // or the kernel would merge them
  }
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) {
    const long began = now_ns();
    for (long round = strtol(line, NULL, 10); round > 0; --round) {
      for (unsigned long i = 0, sum = 1; i < 400000; ++i) {
        sum = sum * 3 + i;
        __asm__ volatile("" : "+r"(sum));
      }
      munmap(map(kPage), kPage);
    }
    printf("%ld\n", now_ns() - began);
  }
  return 0;
}
