// memtrace-aggregator: turns the streams of a job's nodes into one job file.
#include <malloc.h>

#include "agent/job/launch.h"
#include "agent/job/remote_command.h"
#include "agent/os/log.h"
#include "aggregator/serve/elsewhere.h"
#include "aggregator/serve/server.h"

int main(int argc, char** argv) {
  using namespace memtrace;
  return guarded_main([&] {
    // A commit takes and frees the same buffers thousands of times. Given back, each would be faulted in anew.
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    if (argc == 2 && argv[1] == kForEnvoy) {
      serve_for_envoy();
      return 0;
    }
    Descriptor control(kControlDescriptor);
    const wire::Launch launch = accept_launch(control);
    JobFolder folder(launch.job_folder(), Descriptor(kJobLockDescriptor));
    std::optional<std::string> problem;
    if (const std::string& host = launch.settings().aggregator_host(); !host.empty() && !is_here(host)) {
      problem = serve_elsewhere(launch, folder);
      if (!problem) return 0;
    }
    Server server(launch, std::move(control), std::move(folder));
    if (problem) server.warn(*problem);
    server.run();
    return 0;
  });
}
