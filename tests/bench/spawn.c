// Usage: spawn fork|busy_fork|exec. For each count on standard input, it starts and awaits that many children,
// and prints the nanoseconds that took. A child ends at once, or allocates first, or becomes /bin/true.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"

static void* volatile sink;

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (char line[64]; fgets(line, sizeof line, stdin) != NULL;) {
    const long began_ns = now_ns();
    for (long i = strtol(line, NULL, 10); i > 0; --i) {
      if (fork() == 0) {
        if (strcmp(argv[1], "exec") == 0) execl("/bin/true", "true", NULL);
        if (strcmp(argv[1], "busy_fork") == 0) sink = malloc(100);
        _exit(0);
      }
      wait(NULL);
    }
    printf("%ld\n", now_ns() - began_ns);
    fflush(stdout);
  }
  return 0;
}
