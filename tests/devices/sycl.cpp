// Each kind of SYCL's memory, for Intel's real runtime. It has no kernel, so any C++ compiler builds it.
#include <sycl/sycl.hpp>

#include "../programs/scenario.h"

int main() {
  static char staging[MIB];
  sycl::queue queue(sycl::gpu_selector_v);
  char* block = sycl::malloc_device<char>(64 * MIB, queue);  // line: device
  escape(sycl::malloc_shared<char>(32 * MIB, queue));        // line: managed
  escape(sycl::malloc_host<char>(16 * MIB, queue));          // line: pinned
  queue.memcpy(block, staging, MIB).wait();                  // line: copy
  _exit(0);                                                  // before the runtime gives everything back
}
