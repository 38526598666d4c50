#include "share/lib/job/launch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "runtime/layout/rank_folder.h"
#include "share/lib/job/output_name.h"
#include "share/lib/job/slurm_cleanup.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/daemon.h"
#include "share/lib/os/log.h"
#include "share/lib/os/process.h"
#include "share/lib/proc/limits.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/settings.h"
#include "share/lib/text/node_list.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/user_error.h"

namespace memtrace::job {
namespace {

// The rest of the environment may hold secrets.
constexpr std::array kKeptVariables{
    "OMP_NUM_THREADS",    "MALLOC_ARENA_MAX",    "PYTHONMALLOC",       "CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID",
    "SLURM_JOB_NAME",     "SLURM_JOB_NODELIST",  "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU",    "SLURM_JOB_USER",
    "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID", "SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK"};
constexpr std::size_t kMaxVariableBytes = 2048;
constexpr std::size_t kMaxCommandBytes = 32 << 10;

UserError cannot_write(const fs::path& output, std::string_view cause) {
  return {fmt::format("cannot write {}: {}", text::printable(output.string()), cause),
          "name a file in a folder that you can write to, with --output or MEMTRACE_OUTPUT"};
}

void require_writable(const fs::path& output) {
  const auto refuse = [&](std::string_view cause) { return cannot_write(output, cause); };
  std::error_code error;
  const fs::file_status status = fs::status(output, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) throw refuse("it is not a regular file");
  if (error && error != std::errc::no_such_file_or_directory) throw refuse(error.message());
  std::string trial = output.parent_path() / ".memtrace.XXXXXX";
  const os::Descriptor file(mkstemp(trial.data()));
  if (!file) throw refuse(std::strerror(errno));
  unlink(trial.c_str());
}

// A preloaded job goes on if rank 0 cannot write, so the others must come to the same answer. They make no trial
// file, as there may be thousands of them. Another node need not have the folder.
void require_rank_zero_can_write(const fs::path& output, const Identity& identity) {
  std::error_code error;
  if (fs::is_other(output, error)) throw cannot_write(output, "it is not a regular file");
  if (error == std::errc::filename_too_long) throw cannot_write(output, error.message());
  if (faccessat(AT_FDCWD, (output.parent_path() / ".").c_str(), W_OK, AT_EACCESS) == 0) return;
  if (errno != ENOENT || !identity.spans_nodes) throw cannot_write(output, std::strerror(errno));
}

void require_this_node(const wire::Settings& settings) {
  if (text::chooses_host(settings.nodes(), os::host_name())) return;
  throw UserError(fmt::format("--nodes does not choose {}, the job's only node", text::printable(os::host_name())),
                  "name that node, or leave out --nodes and MEMTRACE_NODES");
}

void add_command(const std::vector<std::string>& command, wire::JobFacts& job) {
  std::size_t bytes = 0;
  for (const std::string& word : command) {
    bytes += word.size() + 4;
    job.add_command(bytes > kMaxCommandBytes ? "..." : word);
    if (bytes > kMaxCommandBytes) return;
  }
}

os::Descriptor start_helper(const char* name, const wire::Launch& launch, int errors, int job_lock, int rank_lock) {
  auto [ours, theirs] = os::Descriptor::packet_pair();
  ours.send(launch.SerializeAsString());
  os::start_detached({os::installed("libexec/memtrace") / name, {}, {theirs.get(), -1, errors, job_lock, rank_lock}});
  return std::move(ours);
}

}  // namespace

wire::Launch plan_launch(const wire::Settings& settings, const Identity& identity,
                         const std::vector<std::string>& command, bool supervised, const os::Environment& variables) {
  if (!identity.launched &&
      (variables.contains(layout::kJobRankVariable) || variables.contains(layout::kJobSizeVariable))) {
    throw UserError(fmt::format("{} and {} do not give a rank and a larger size", layout::kJobRankVariable,
                                layout::kJobSizeVariable),
                    "set each to a number, or to the name of the launcher's variable that has it");
  }
  wire::Launch launch;
  *launch.mutable_settings() = settings;
  launch.mutable_settings()->set_output(
      output_path(settings.output(), identity, variables, command.empty() ? "unknown" : command[0]));
  if (identity.rank == 0) require_writable(launch.settings().output());
  if (identity.rank != 0 && !supervised) require_rank_zero_can_write(launch.settings().output(), identity);
  if (identity.rank == 0 && identity.key_is_local) {
    os::log_warning(
        fmt::format("the launcher does not name this job, so any ranks on other nodes will be missing.\n"
                    "  To mend it: give every rank the same {}, such as run-17",
                    layout::kJobIdVariable));
  }
  launch.set_rank(identity.rank);
  launch.set_spans_nodes(identity.spans_nodes);
  // Under a batch system, `memtrace ctl` is typed on another node.
  const auto is_set = [](const char* name) { return os::environment_value(name).has_value(); };
  launch.set_listens_on_tcp(identity.spans_nodes ||
                            std::ranges::any_of(std::array{"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}, is_set));
  launch.set_supervised(supervised);
  launch.set_started_s(os::now_s());

  wire::JobFacts& job = *launch.mutable_job();
  job.set_id(identity.id);
  job.set_size(identity.size);
  job.set_mode(name_of(supervised ? Mode::run : Mode::preload));
  job.set_sampling(protocol::sampling_name(settings));
  job.set_version(MEMTRACE_VERSION);
  std::error_code ignored;
  job.set_directory(fs::current_path(ignored));
  job.set_started_unix_s(os::unix_time_s());
  add_command(command, job);
  if (command.empty()) job.add_command("unknown");
  if (!settings.ranks().empty()) {
    const std::vector<int> ranks = text::parse_rank_list(settings.ranks());
    text::require_ranks_below(identity.size, ranks);
    job.set_chosen(text::format_rank_list(ranks));
  }
  job.mutable_tags()->Swap(launch.mutable_settings()->mutable_tags());
  for (const char* name : kKeptVariables) {
    if (const auto found = variables.find(name); found != variables.end() && !found->second.empty()) {
      wire::Pair* variable = job.add_environment();
      variable->set_name(name);
      variable->set_value(found->second.substr(0, kMaxVariableBytes));
    }
  }
  return launch;
}

bool is_chosen(const wire::Launch& launch) {
  const std::string& ranks = launch.job().chosen();
  return (ranks.empty() || std::ranges::binary_search(text::parse_rank_list(ranks), launch.rank())) &&
         text::chooses_host(launch.settings().nodes(), os::host_name());
}

bool may_choose_no_rank(const wire::Launch& launch) {
  return !launch.attached() && !launch.settings().nodes().empty() && !is_chosen(launch) &&
         launch.settings().aggregator_host().empty();
}

// Not every launcher says how many ranks share the node, so it is taken to be full.
static std::uint64_t share_of_memory(const wire::Launch& launch) {
  const proc::LimitProbe probe(launch.pid() != 0 ? launch.pid() : getpid(), launch.settings().memory_limit());
  return probe.read().limit / std::max(1L, std::min<long>(launch.job().size(), sysconf(_SC_NPROCESSORS_CONF)));
}

PreparedRank::PreparedRank(wire::Launch launch, const std::string& key)
    : launch_(std::move(launch)), job_folder_(JobFolder::join(key)) {
  launch_.mutable_job()->set_key(key);
  launch_.set_job_folder(job_folder_.path());
  label_for_epilog(job_folder_);
  if (!launch_.attached() && !launch_.spans_nodes()) require_this_node(launch_.settings());
  if (!launch_.attached() && !is_chosen(launch_)) return;
  rank_lock_ = job_folder_.add_rank(launch_.rank());
  std::error_code ignored;
  fs::create_symlink(launch_.settings().output(), job_folder_.path() / kOutputLink, ignored);
  const layout::RecordingSettings settings{
      .sampling = static_cast<layout::Sampling>(launch_.settings().sampling()),
      .spans_nodes = launch_.spans_nodes() && !launch_.attached() ? 1U : 0U,
      .interval = launch_.settings().sample_interval(),
      .paused = launch_.settings().start_paused() ? 1U : 0U,
      .leased = launch_.attached() ? 1U : 0U,
      .drivers_off = launch_.settings().drivers_off(),
      .times_os_calls = protocol::asks_for(launch_.settings(), protocol::Probe::osrt) ? 1U : 0U,
      .reads_load = launch_.settings().probes() != 0 ? 1U : 0U,
      .memory_limit = share_of_memory(launch_),
      .scans_at_end = launch_.settings().holders() ? 1U : 0U,
      .frameworks_off = launch_.settings().no_frameworks() ? 1U : 0U};
  os::replace_file(folder() / layout::kSettingsFile, {reinterpret_cast<const char*>(&settings), sizeof settings});
}

os::Descriptor PreparedRank::start_helpers(int pid) {
  launch_.set_pid(pid);
  const os::Descriptor rank_lock = std::move(rank_lock_);
  // A launcher waits for whoever holds a rank's standard error. Without a supervisor, that is how the agent gets
  // the time to store the rank's data and print the summary.
  const int agent_errors = launch_.settings().verbose() || !launch_.supervised() ? STDERR_FILENO : -1;
  if (launch_.rank() == 0 && !launch_.attached()) aggregator_ = start_aggregator(launch_, job_folder_);
  if (!rank_lock) return {};
  std::error_code ignored;
  fs::create_symlink(std::to_string(pid), folder() / kWatchedPidLink, ignored);
  return start_helper("memtrace-agent", launch_, agent_errors, job_lock(), rank_lock.get());
}

os::Descriptor start_aggregator(const wire::Launch& launch, const JobFolder& folder) {
  const int errors = launch.settings().verbose() || may_choose_no_rank(launch) ? STDERR_FILENO : -1;
  return start_helper("memtrace-aggregator", launch, errors, folder.descriptor().get(), -1);
}

wire::Launch accept_launch(const os::Descriptor& control) {
  const auto launch = protocol::parse<wire::Launch>(control.receive());
  if (!launch) throw UserError("this helper is not for running by hand", "use the memtrace command");
  os::become_daemon(kRankLockDescriptor + 1);
  if (launch->settings().verbose()) os::enable_debug_log();
  return *launch;
}

}  // namespace memtrace::job
