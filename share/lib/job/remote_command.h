// Starts one of our helpers on a given host: here directly, and elsewhere through ssh, srun or the user's own command.
#pragma once

#include <memory>

#include "share/lib/job/attacher_link.h"
#include "share/lib/os/process.h"

namespace memtrace::job {

struct Route {
  std::string rsh;        // shell words, to which a host and a command are added. Without them, ssh
  std::string slurm_job;  // without `rsh`, hosts are reached by a step of this job
  std::string step_name;

  [[nodiscard]] bool uses_srun() const { return rsh.empty() && !slurm_job.empty(); }
};

bool is_here(const std::string& host);

struct RemoteHelper {
  // `words` are the helper's path, which is the same on every host, and its arguments.
  RemoteHelper(const Route& route, const std::string& host, const std::vector<std::string>& words);

  os::Descriptor to;
  os::Descriptor from;
  os::Descriptor errors;
  std::unique_ptr<os::Child> process;
  Unframer stream;
};

// The last line of what a helper printed, which as a rule says why it did not start.
std::string last_complaint(std::string_view printed);

}  // namespace memtrace::job
