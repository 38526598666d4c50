// memtrace-aggregator: turns the streams of a job's nodes into one job file.
#include "agent/job/launch.h"
#include "agent/os/log.h"
#include "aggregator/serve/server.h"

int main() {
  using namespace memtrace;
  return guarded_main([] {
    const Descriptor control(kControlDescriptor);
    Server(accept_launch(control), Descriptor(kJobLockDescriptor)).run();
    return 0;
  });
}
