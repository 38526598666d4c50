#include "share/lib/job/remote_command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "share/lib/job/slurm.h"
#include "share/lib/text/node_list.h"
#include "share/lib/text/printable.h"

namespace memtrace::job {
namespace {

constexpr const char* kSsh = "ssh -T -o BatchMode=yes -o ConnectTimeout=15 -o ServerAliveInterval=15";

std::array<os::Descriptor, 2> make_pipe() {
  std::array<int, 2> ends{};
  os::checked(pipe2(ends.data(), O_CLOEXEC),
              "cannot make a pipe for each node; raise ulimit -n, or choose fewer nodes");
  return {os::Descriptor(ends[0]), os::Descriptor(ends[1])};
}

os::Command command_on(const Route& route, const std::string& host, const std::vector<std::string>& words) {
  if (is_here(host)) return {words[0], {words.begin() + 1, words.end()}, {}};
  if (route.uses_srun()) {
    // Without --overlap it would wait for the job's CPUs. The variable keeps a task prolog from profiling it.
    std::vector<std::string> step{"MEMTRACE=0",
                                  "srun",
                                  "--jobid=" + route.slurm_job,
                                  "--overlap",
                                  "--nodelist=" + host,
                                  "--nodes=1",
                                  "--ntasks=1",
                                  "--mem=0",
                                  "--mpi=none",
                                  "--cpu-bind=none",
                                  "--chdir=/",
                                  "--quiet",
                                  "--job-name=" + route.step_name};
    step.insert(step.end(), words.begin(), words.end());
    return slurm_command(step);
  }
  // The host and the words are arguments, so no name is ever read as shell code here.
  os::Command command{
      "/bin/sh", {"-c", fmt::format("exec {} \"$@\"", route.rsh.empty() ? kSsh : route.rsh), "sh", host}, {}};
  for (const std::string& word : words) command.arguments.push_back(text::shell_word(word));
  return command;
}

}  // namespace

bool is_here(const std::string& host) { return text::is_localhost(host) || text::is_same_host(host, os::host_name()); }

RemoteHelper::RemoteHelper(const Route& route, const std::string& host, const std::vector<std::string>& words) {
  auto [their_input, our_output] = make_pipe();
  auto [our_input, their_output] = make_pipe();
  auto [our_errors, their_errors] = make_pipe();
  os::Command command = command_on(route, host, words);
  command.descriptors = {their_input.get(), their_output.get(), their_errors.get(), -1, -1};
  process = std::make_unique<os::Child>(command, true);
  to = std::move(our_output);
  from = std::move(our_input);
  errors = std::move(our_errors);
}

std::string last_complaint(std::string_view printed) {
  const std::string_view said = text::trimmed(printed);
  return said.empty() ? "it does not answer" : text::printable(said.substr(said.rfind('\n') + 1), 200);
}

}  // namespace memtrace::job
