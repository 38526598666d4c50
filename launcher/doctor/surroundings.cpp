// The checks of the installation, and of the cluster's software around it.
#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include "launcher/doctor/checks.h"
#include "share/lib/os/process.h"
#include "share/lib/os/search_path.h"
#include "share/lib/proc/limits.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

bool mentions(std::string_view text, std::string_view word) { return text.find(word) != std::string_view::npos; }

std::string first_line(std::string_view text) { return std::string(text::trimmed(text.substr(0, text.find('\n')))); }

struct MpiFamily {
  const char* marker;  // in what `mpirun --version` prints
  const char* name;
  const char* shim;
};
constexpr std::array kMpiFamilies{MpiFamily{"Open MPI", "Open MPI", "lib/libmemtrace-openmpi.so"},
                                  MpiFamily{"OpenRTE", "Open MPI", "lib/libmemtrace-openmpi.so"},
                                  MpiFamily{"HYDRA", "MPICH", "lib/libmemtrace-mpich.so"},
                                  MpiFamily{"Intel(R) MPI", "Intel MPI", "lib/libmemtrace-mpich.so"}};

}  // namespace

Diagnosis check_installation() {
  std::vector<std::string> missing;
  for (const char* file :
       {"lib/libmemtrace.so", "lib/libmemtrace-attach.so", "lib/libmemtrace-tool.so", "libexec/memtrace/memtrace-agent",
        "libexec/memtrace/memtrace-aggregator", "libexec/memtrace/memtrace-attacher",
        "libexec/memtrace/memtrace-container", "libexec/memtrace/memtrace-devices", "libexec/memtrace/memtrace-scanner",
        "libexec/memtrace/memtrace-symbolizer", "share/memtrace/report.html"}) {
    if (access(os::installed(file).c_str(), R_OK) != 0) missing.emplace_back(file);
  }
  const std::string prefix = os::installed("bin").parent_path();
  if (!missing.empty())
    return {Diagnosis::fault, fmt::format("{} lacks {}", prefix, fmt::join(missing, ", ")), "install memtrace again"};
  return {Diagnosis::ok, fmt::format("memtrace {} in {}", MEMTRACE_VERSION, prefix)};
}

Diagnosis check_mpi() {
  const auto launcher = os::find_program("mpirun") ? os::find_program("mpirun") : os::find_program("mpiexec");
  if (!launcher) return {Diagnosis::note, "no mpirun or mpiexec is in PATH", "load your MPI's module, if you use one"};
  const std::string version = output_of(*launcher, {"--version"});
  for (const MpiFamily& family : kMpiFamilies) {
    if (!mentions(version, family.marker)) continue;
    if (fs::exists(os::installed(family.shim)))
      return {Diagnosis::ok, fmt::format("{} is {}, which memtrace has a shim for", launcher->string(), family.name)};
    return {Diagnosis::fault,
            fmt::format("{} is {}, which memtrace has no shim for, so MPI objects are not followed", launcher->string(),
                        family.name),
            "build memtrace again, with that MPI's headers installed"};
  }
  return {Diagnosis::fault,
          fmt::format("{} is of no MPI that memtrace knows: it says '{}'", launcher->string(), first_line(version)),
          "load Open MPI or an MPI with MPICH's ABI. Under another, memory is recorded but MPI objects are not"};
}

Diagnosis check_pmix() {
  void* library = dlopen("libpmix.so.2", RTLD_LAZY | RTLD_LOCAL);
  const auto version =
      reinterpret_cast<const char* (*)()>(library == nullptr ? nullptr : dlsym(library, "PMIx_Get_version"));
  if (version == nullptr) {
    return {Diagnosis::note,
            "libpmix.so.2 is not on the library path. Unless your MPI brings it, nodes need a shared folder",
            "write the job file to a folder that all nodes share"};
  }
  const std::string_view text = version();
  return {Diagnosis::ok, fmt::format("{}, so nodes under Open MPI need no shared folder",
                                     text::trimmed(text.substr(0, text.find('('))))};
}

Diagnosis check_cgroups() {
  const proc::LimitProbe probe(getpid(), 0);
  const Limits limits = probe.read();
  if (limits.limit <= 0)
    return {Diagnosis::fault, "no limit on memory can be read", "mount /proc, or give --mem-limit"};
  const std::string limit =
      fmt::format("the limit here is {} ({})", text::format_size(limits.limit), name_of(limits.source));
  if (!probe.oom_kills()) {
    return {Diagnosis::note, limit + ", but the kernel does not count OOM kills, so `memtrace oom` may say unknown",
            "use Linux 4.13 or later, or look in dmesg or sacct after a kill"};
  }
  return {Diagnosis::ok, fmt::format("{}, and OOM kills are counted for the {}", limit, limits.oom_counter)};
}

Diagnosis check_slurm() {
  const auto srun = os::find_program("srun");
  if (!srun) return {Diagnosis::note, "no srun is in PATH"};
  // Without one, even `srun --version` asks DNS for a controller.
  const bool has_configuration = fs::exists(os::environment_value("SLURM_CONF").value_or("/etc/slurm/slurm.conf")) ||
                                 fs::exists("/run/slurm/conf/slurm.conf");
  if (!has_configuration)
    return {Diagnosis::note, srun->string() + " is here, but no slurm.conf was found",
            "set SLURM_CONF, and check again"};
  const std::string version = first_line(output_of(*srun, {"--version"}));
  if (!version.starts_with("slurm"))
    return {Diagnosis::fault, fmt::format("{} says '{}'", srun->string(), version), "ask an administrator about Slurm"};
  if (!mentions(output_of(*srun, {"--mpi=list"}), "pmix")) {
    return {Diagnosis::fault, version + " has no PMIx plugin, so srun cannot start Open MPI's ranks",
            "use mpirun inside the allocation, or `srun --mpi=pmi2` for MPICH"};
  }
  return {Diagnosis::ok, version + ", with the PMIx plugin"};
}

}  // namespace memtrace::cli
