// memtrace-epilog (task | job) JOB_ID: the work of the scripts in share/slurm, which run it as the job's user.
#include "share/lib/job/slurm_cleanup.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/text/user_error.h"

int main(int argc, char** argv) {
  using namespace memtrace;
  using namespace memtrace::job;
  return os::guarded_main([=] {
    constexpr double kLongestWaitS = 20;  // the scripts kill us after 30
    const std::string_view part = argc == 3 ? argv[1] : "";
    if (part != "task" && part != "job")
      throw UserError("this helper is not for running by hand", "name the scripts in share/memtrace/slurm to Slurm");
    (part == "task" ? await_agents_of_ended_ranks : clean_up_after)(argv[2], os::now_s() + kLongestWaitS);
    return 0;
  });
}
