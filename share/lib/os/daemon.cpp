#include "share/lib/os/daemon.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <numeric>

#include "share/lib/os/descriptor.h"

namespace memtrace::os {

void become_daemon(int descriptors) {
  std::vector<int> kept(descriptors);
  std::iota(kept.begin(), kept.end(), 0);
  close_descriptors_except(kept);
  checked(chdir("/"), "cannot leave the working directory");

  for (const int ignored : {SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ}) std::signal(ignored, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  // The kernel narrows this to the job's cpuset.
  cpu_set_t all;
  std::memset(&all, 0xff, sizeof all);
  sched_setaffinity(0, sizeof all, &all);

  // It takes privilege. Without that the kernel goes by size, and as a rule a rank is larger. At -1000 a helper that
  // had gone wrong could never be killed.
  std::ignore = Descriptor::open("/proc/self/oom_score_adj", O_WRONLY).write_all("-999");

  // The limits were chosen for the program.
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NOFILE}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
  mallopt(M_ARENA_MAX, 1);
}

void yield_to_the_job() { setpriority(PRIO_PROCESS, 0, 10); }

}  // namespace memtrace::os
