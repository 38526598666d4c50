#include "share/lib/job/identity.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "share/lib/os/clock.h"
#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace memtrace::job {
namespace {

class Variables {
 public:
  explicit Variables(const os::Environment& all) : all_(all) {}

  [[nodiscard]] std::string text(const char* name) const {
    const auto found = all_.find(name);
    return found == all_.end() ? "" : found->second;
  }
  [[nodiscard]] std::optional<std::int64_t> number(const char* name) const { return text::to_integer(text(name)); }

 private:
  const os::Environment& all_;
};

struct JobName {
  std::string id;
  std::string unique;
  bool on_one_node;
};

JobName open_mpi_job(int /*pid*/, const Variables& set) {
  // The namespace repeats when mpirun's host and pid do.
  return {set.text("PMIX_NAMESPACE"), set.text("PMIX_NAMESPACE") + set.text("OMPI_MCA_orte_precondition_transports"),
          set.number("OMPI_COMM_WORLD_LOCAL_SIZE") == set.number("OMPI_COMM_WORLD_SIZE")};
}

// Hydra names no job, but each node's proxy, which is an ancestor, is told the same address of mpiexec.
JobName hydra_job(int pid, const Variables& set) {
  constexpr std::string_view kFlag = "--control-port";
  std::string address;
  while (pid > 1 && address.empty()) {
    const std::string command = os::read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
    const std::size_t flag = command.find(kFlag);
    if (flag != std::string::npos) address = command.c_str() + std::min(command.size(), flag + kFlag.size() + 1);
    const std::string status = os::read_file(fmt::format("/proc/{}/status", pid)).value_or("");
    const std::size_t parent = status.find("\nPPid:");
    pid = parent == std::string::npos ? 0 : std::stoi(status.substr(parent + 6));
  }
  return {address.substr(address.rfind(':') + 1), address, set.number("MPI_LOCALNRANKS") == set.number("PMI_SIZE")};
}

JobName slurm_step(int /*pid*/, const Variables& set) {
  const std::string step = set.text("SLURM_JOB_ID") + "." + set.text("SLURM_STEP_ID");
  return {step, step + "." + set.text("SLURM_RESTART_COUNT") + set.text("SLURM_CLUSTER_NAME"),
          set.number("SLURM_STEP_NUM_NODES") == 1};
}

struct Launcher {
  const char* rank;
  const char* size;
  const char* telltale;
  JobName (*job)(int pid, const Variables& set);
};

// In this order, since inside sbatch the first two leave wrong SLURM_ ranks.
constexpr std::array kLaunchers{
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", open_mpi_job},
    Launcher{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", hydra_job},
    Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID", slurm_step},
};

constexpr std::array kLaunchingPrograms{
    "mpirun", "mpiexec",      "mpirun.openmpi", "mpiexec.openmpi", "orterun",         "prterun",   "orted",
    "prted",  "mpirun.mpich", "mpiexec.mpich",  "mpiexec.hydra",   "hydra_pmi_proxy", "pmi_proxy", "srun"};
constexpr std::array kShells{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"};
// A requeued job has the same ids again.
constexpr std::string_view kRestartMark = "-restart";

std::string file_name_safe(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '_'; }, '-');
  return text.substr(0, 64);
}

}  // namespace

Identity identify(int pid, const os::Environment& environment) {
  const Variables set(environment);
  Identity identity;
  identity.key = digest(fmt::format("{} {} {}", os::host_name(), pid, os::unix_time_s()));
  std::string id = set.text("SLURM_JOB_ID");
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = set.number(launcher.rank);
    const auto size = set.number(launcher.size);
    if (!rank || !size || !set.number(launcher.telltale) || *rank < 0 || *rank >= *size || *size > text::kMaxRanks)
      continue;
    const JobName job = launcher.job(pid, set);
    identity.launched = true;
    identity.rank = static_cast<int>(*rank);
    identity.size = static_cast<int>(*size);
    identity.spans_nodes = !job.on_one_node && *size > 1;
    if (*size > 1) identity.key = digest(job.unique);
    if (id.empty() || launcher.job == slurm_step) id = job.id;
    break;
  }
  if (const auto restarts = set.number("SLURM_RESTART_COUNT"); restarts > 0)
    id += fmt::format("{}{}", kRestartMark, *restarts);
  identity.id = file_name_safe(id.empty() ? std::to_string(pid) : id);
  return identity;
}

SlurmId slurm_id_of(const Identity& identity) {
  const std::string id = identity.id.substr(0, identity.id.find(kRestartMark));
  const std::size_t dot = id.find('.');
  return {id.substr(0, dot), dot == std::string::npos ? kBatchStep : id.substr(dot + 1)};
}

bool starts_ranks(const std::vector<std::string>& command) {
  if (command.empty()) return false;
  const std::string name = fs::path(command[0]).filename();
  const auto is_option = [](const std::string& word) { return word.starts_with('-'); };
  return std::ranges::count(kLaunchingPrograms, name) != 0 ||
         (std::ranges::count(kShells, name) != 0 && std::all_of(command.begin() + 1, command.end(), is_option));
}

std::string digest(std::string_view text) { return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size())); }

}  // namespace memtrace::job
