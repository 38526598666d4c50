// One function makes a constant, a linear and a quadratic array. At size n it needs 100 MiB + 8192 n + 4 n² bytes.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void* volatile sink;

int main(int argc, char** argv) {
  const size_t n = atol(argv[argc - 1]);
  sink = memset(malloc(100 << 20), 1, 100 << 20);  // line: constant
  sink = memset(malloc(8192 * n), 1, 8192 * n);    // line: linear
  sink = memset(malloc(4 * n * n), 1, 4 * n * n);  // line: quadratic
  usleep(500000);
}
