// memtrace-aggregator: turns the streams of a job's nodes into one job file.
#include <malloc.h>

#include "agent/job/launch.h"
#include "agent/os/log.h"
#include "aggregator/serve/server.h"

int main() {
  using namespace memtrace;
  return guarded_main([] {
    // A commit takes and frees the same buffers thousands of times. Given back, each would be faulted in anew.
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    Descriptor control(kControlDescriptor);
    wire::Launch launch = accept_launch(control);
    Server(std::move(launch), std::move(control), Descriptor(kJobLockDescriptor)).run();
    return 0;
  });
}
