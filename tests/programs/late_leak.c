// Healthy for nine tenths of its run, then loses 10 MiB a second. argv[1] is the run's length in seconds.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void* volatile sink;

int main(int argc, char** argv) {
  const int steps = 100 * (argc > 1 ? atoi(argv[1]) : 40);
  for (int step = 0; step < steps; ++step) {
    void* frame = sink = memset(malloc(100 << 10), 1, 100 << 10);  // line: leak
    if (step < steps / 10 * 9) free(frame);
    usleep(10000);
  }
}
