#include "share/lib/job/slurm.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/proc/limits.h"
#include "share/lib/text/node_list.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::job {
namespace {

// Well within the time that a supervisor waits for a silent agent.
constexpr double kControllerTimeoutS = 2;
constexpr double kStateFreshS = 0.5;
constexpr std::size_t kMaxReplyBytes = 16 << 20;
constexpr std::size_t kMaxNodeListBytes = 2048;

bool steers_slurm(std::string_view variable) {
  const auto begins = [&](std::string_view start) { return variable.starts_with(start); };
  return std::ranges::any_of(std::array{"SLURM_", "SRUN_", "SQUEUE_", "SCONTROL_"}, begins) && !begins("SLURM_CONF") &&
         variable != "SLURM_CLUSTERS";
}

// `scontrol --details` has a line for each group of like nodes: "Nodes=cn[1-2] CPU_IDs=0-3 Mem=1200 GRES=".
std::optional<Bytes> memory_in_details(const std::string& details, const std::string& node) {
  std::istringstream lines(details);
  for (std::string line; std::getline(lines, line);) {
    std::string nodes, cpus, memory;
    std::istringstream(line) >> nodes >> cpus >> memory;
    if (!nodes.starts_with("Nodes=") || !memory.starts_with("Mem=")) continue;
    const auto mebibytes = text::to_integer(memory.substr(4));
    if (mebibytes > 0 && mebibytes < 1 << 30 && text::chooses_host(text::parse_node_list(nodes.substr(6)), node))
      return *mebibytes << 20;
  }
  return std::nullopt;
}

}  // namespace

os::Command slurm_command(const std::vector<std::string>& words) {
  os::Command command{"/usr/bin/env", {}, {}};
  for (const auto& [name, value] : os::own_environment()) {
    if (steers_slurm(name)) command.arguments.insert(command.arguments.end(), {"-u", name});
  }
  command.arguments.insert(command.arguments.end(), words.begin(), words.end());
  return command;
}

SlurmReply ask_slurm(const std::vector<std::string>& words, double silence_timeout_s) {
  const os::Descriptor output = os::Descriptor::holding("");
  const os::Descriptor errors = os::Descriptor::holding("");
  os::Command command = slurm_command(words);
  command.descriptors = {-1, output.get(), errors.get(), -1, -1};
  os::Child child(command);
  for (const double deadline_s = os::now_s() + silence_timeout_s; !child.has_ended(); usleep(2000)) {
    if (os::now_s() > deadline_s) return {};
  }
  return {true, output.read_all(kMaxReplyBytes).value_or(""), errors.read_all(kMaxReplyBytes).value_or("")};
}

std::vector<std::string> squeue_fields(std::string_view line, std::size_t count) {
  std::vector<std::string> fields(count);
  for (std::string& field : fields) {
    const std::size_t end = &field == &fields.back() ? line.size() : std::min(line.find('|'), line.size());
    field = text::trimmed(line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return fields;
}

SlurmState state_in_slurm(const SlurmFacts& job, const std::string& step) {
  constexpr double kReaderTimeoutS = 5;
  if (!(text::to_integer(job.job_id) > 0)) return {};
  const std::vector<std::vector<std::string>> questions{
      {"sacct", "--noheader", "--parsable2", "--jobs=" + job.job_id, "--format=JobIDRaw,State,NodeList"},
      {"squeue", "--noheader", "--all", "--states=all", "--jobs=" + job.job_id, "--format=%A|%T|%N"}};
  for (const std::vector<std::string>& words : questions) {
    SlurmState found;
    std::istringstream lines(ask_slurm(words, kReaderTimeoutS).output);
    for (std::string line; std::getline(lines, line);) {
      const std::vector<std::string> fields = squeue_fields(line, 3);
      const std::string state = fields[1].substr(0, fields[1].find(' '));  // as in "CANCELLED by 1000"
      // The file may be read on another cluster, which has a job of the same id. A job that is ending loses its nodes.
      if (fields[0] == job.job_id && (fields[2].empty() || fields[2].starts_with(job.nodes))) found = {state, false};
      if (fields[0] == job.job_id + "." + step && !found.state.empty()) found = {state, step != kBatchStep};
    }
    if (!found.state.empty()) return found;
  }
  return {};
}

SlurmJob::SlurmJob(int pid, fs::path job_folder) : job_folder_(std::move(job_folder)) {
  // A short program may be gone already. Unless this is an attach, we have the same variables.
  os::Environment variables = os::parse_environment(os::read_file(fmt::format("/proc/{}/environ", pid)).value_or(""));
  if (variables.empty()) variables = os::own_environment();
  const std::string id = variables["SLURM_JOB_ID"];
  if (!(text::to_integer(id) > 0)) return;
  restarts_ = text::to_integer(variables["SLURM_RESTART_COUNT"]).value_or(0);
  SlurmFacts& facts = facts_.emplace_back(
      SlurmFacts{id, variables["SLURM_JOB_NODELIST"].substr(0, kMaxNodeListBytes), proc::slurm_limit(variables)});
  if (facts.requested || variables["SLURMD_NODENAME"].empty()) return;
  // An srun that makes its own job does not tell its tasks.
  try {
    const std::string details = ask_for_node("memory", INFINITY, {"scontrol", "--details", "show", "job", id});
    facts.requested = memory_in_details(details, variables["SLURMD_NODENAME"]);
  } catch (const std::exception& error) {
    os::log_debug(error.what());
  }
}

const std::vector<SlurmFacts>& SlurmJob::explain_end() {
  if (facts_.empty()) return facts_;
  const std::vector<std::string> fields =
      squeue_fields(ask_for_node("state", kStateFreshS,
                                 {"squeue", "--noheader", "--all", "--states=all", "--jobs=" + facts_[0].job_id,
                                  "--Format=State:|,RestartCnt:|,Reason:"}),
                    3);
  const std::string& state = fields[0];
  const std::string& reason = fields[2];
  // Until its tasks are gone a job is COMPLETING, whatever ended it. One that has failed by itself has a reason.
  if (state == "TIMEOUT" || (state == "COMPLETING" && reason == "TimeLimit")) {
    facts_[0].end_cause = EndCause::time_limit;
  } else if (state == "CANCELLED" || (state == "COMPLETING" && reason == "None") ||
             text::to_integer(fields[1]) > restarts_) {
    facts_[0].end_cause = EndCause::cancelled;
  }
  return facts_;
}

// The answer is kept in the job's folder, after the time at which it came.
std::string SlurmJob::ask_for_node(const char* topic, double fresh_s, const std::vector<std::string>& words) const {
  try {
    const fs::path path = job_folder_ / fmt::format("slurm-{}", topic);
    const auto lock = os::Descriptor::open(path.string() + ".lock", O_RDWR | O_CREAT);
    for (const double deadline_s = os::now_s() + kControllerTimeoutS; !lock.try_lock(LOCK_EX); usleep(2000)) {
      if (os::now_s() > deadline_s) return "";
    }
    const std::vector<std::string> kept = squeue_fields(os::read_file(path).value_or(""), 2);
    if (const auto at_ms = text::to_integer(kept[0]);
        at_ms && os::now_s() < static_cast<double>(*at_ms) / 1000 + fresh_s)
      return kept[1];
    std::string answer = ask_slurm(words, kControllerTimeoutS).output;
    os::replace_file(path, fmt::format("{:.0f}|{}", os::now_s() * 1000, answer));
    return answer;
  } catch (const std::system_error& error) {
    os::log_debug(error.what());
    return "";
  }
}

}  // namespace memtrace::job
