#include "agent/job/identity.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/os/clock.h"
#include "agent/os/files.h"
#include "agent/os/process.h"
#include "agent/text/rank_list.h"
#include "agent/text/units.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace memtrace {
namespace {

std::string text_of(const char* variable) { return environment_value(variable).value_or(""); }
std::optional<std::int64_t> number_in(const char* variable) { return to_integer(text_of(variable)); }

struct JobName {
  std::string id;
  std::string unique;
  bool on_one_node;
};

JobName open_mpi_job(int /*pid*/) {
  // The namespace repeats when mpirun's host and pid do.
  return {text_of("PMIX_NAMESPACE"), text_of("PMIX_NAMESPACE") + text_of("OMPI_MCA_orte_precondition_transports"),
          number_in("OMPI_COMM_WORLD_LOCAL_SIZE") == number_in("OMPI_COMM_WORLD_SIZE")};
}

// Hydra names no job, but each node's proxy, which is an ancestor, is told the same address of mpiexec.
JobName hydra_job(int pid) {
  constexpr std::string_view kFlag = "--control-port";
  std::string address;
  while (pid > 1 && address.empty()) {
    const std::string command = read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
    const std::size_t flag = command.find(kFlag);
    if (flag != std::string::npos) address = command.c_str() + std::min(command.size(), flag + kFlag.size() + 1);
    const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
    const std::size_t parent = status.find("\nPPid:");
    pid = parent == std::string::npos ? 0 : std::stoi(status.substr(parent + 6));
  }
  return {address.substr(address.rfind(':') + 1), address, number_in("MPI_LOCALNRANKS") == number_in("PMI_SIZE")};
}

JobName slurm_step(int /*pid*/) {
  const std::string step = text_of("SLURM_JOB_ID") + "." + text_of("SLURM_STEP_ID");
  return {step, step + "." + text_of("SLURM_RESTART_COUNT") + text_of("SLURM_CLUSTER_NAME"),
          number_in("SLURM_STEP_NUM_NODES") == 1};
}

struct Launcher {
  const char* rank;
  const char* size;
  const char* telltale;
  JobName (*job)(int pid);
};

// In this order, since inside sbatch the first two leave wrong SLURM_ ranks.
constexpr std::array kLaunchers{
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", open_mpi_job},
    Launcher{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", hydra_job},
    Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID", slurm_step},
};

std::string file_name_safe(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '_'; }, '-');
  return text.substr(0, 64);
}

}  // namespace

Identity identify(int pid) {
  Identity identity;
  identity.key = digest(fmt::format("{} {} {}", host_name(), pid, unix_time_s()));
  std::string id = text_of("SLURM_JOB_ID");
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = number_in(launcher.rank);
    const auto size = number_in(launcher.size);
    if (!rank || !size || !number_in(launcher.telltale) || *rank < 0 || *rank >= *size || *size > kMaxRanks) continue;
    const JobName job = launcher.job(pid);
    identity.rank = static_cast<int>(*rank);
    identity.size = static_cast<int>(*size);
    identity.spans_nodes = !job.on_one_node && *size > 1;
    if (*size > 1) identity.key = digest(job.unique);
    if (id.empty() || launcher.job == slurm_step) id = job.id;
    break;
  }
  identity.id = file_name_safe(id.empty() ? std::to_string(pid) : id);
  return identity;
}

std::string digest(std::string_view text) { return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size())); }

}  // namespace memtrace
