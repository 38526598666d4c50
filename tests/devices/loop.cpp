// The benchmark's loop: make a buffer, copy 4 KiB in and out, and release it.
// For each byte on standard input it takes one turn, and prints the nanoseconds of a step.
#include <chrono>

#include "../programs/scenario.h"
#include "vendor.h"

int main(int /*argc*/, char** argv) {
  static char host[4096];
  const int steps = atoi(argv[1]);
  Buffer kept{};  // so that the driver does not give its pages back at each step
  CHECK(open_device(0) && ALLOCATE(&kept, sizeof host));
  for (char turn = 0; read(STDIN_FILENO, &turn, 1) == 1;) {
    const auto began = std::chrono::steady_clock::now();
    for (int step = 0; step < steps; ++step) {
      Buffer block{};
      CHECK(ALLOCATE(&block, sizeof host) && WRITE(block, 0, host, sizeof host) && READ(host, block, 0, sizeof host) &&
            RELEASE(block));
    }
    dprintf(STDOUT_FILENO, "%.1f\n",
            std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() / steps);
  }
}
