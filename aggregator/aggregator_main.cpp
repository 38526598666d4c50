// memtrace-aggregator: turns the streams of a job's nodes into one job file.
#include <malloc.h>

#include "aggregator/serve/elsewhere.h"
#include "aggregator/serve/server.h"
#include "share/lib/job/launch.h"
#include "share/lib/job/remote_command.h"
#include "share/lib/os/daemon.h"
#include "share/lib/os/log.h"

int main(int argc, char** argv) {
  using namespace memtrace;
  using namespace memtrace::aggregator;
  return os::guarded_main([&] {
    // A commit takes and frees the same buffers thousands of times. Given back, each would be faulted in anew.
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    os::yield_to_the_job();
    if (argc == 2 && argv[1] == kForProxy) {
      serve_for_proxy();
      return 0;
    }
    os::Descriptor control(job::kControlDescriptor);
    const wire::Launch launch = job::accept_launch(control);
    job::JobFolder folder(launch.job_folder(), os::Descriptor(job::kJobLockDescriptor));
    std::optional<std::string> problem;
    if (const std::string& host = launch.settings().aggregator_host(); !host.empty() && !job::is_here(host)) {
      problem = serve_elsewhere(launch, folder);
      if (!problem) return 0;
    }
    Server server(launch, std::move(control), std::move(folder));
    if (problem) server.warn(*problem);
    server.run();
    return 0;
  });
}
