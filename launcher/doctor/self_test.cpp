// Profiles a program whose allocation is known, through the installed commands.
#include <fmt/core.h>
#include <unistd.h>

#include <sstream>

#include "launcher/doctor/checks.h"
#include "share/lib/container/image.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/process.h"
#include "share/lib/text/units.h"

namespace {
constexpr std::int64_t kKnownBytes = 3 << 20;
void* volatile known_block;
}  // namespace

// Exported, so that it keeps its name where the installation is stripped.
extern "C" [[gnu::noinline]] void known_allocation() {
  std::free(known_block);
  known_block = std::malloc(kKnownBytes);
}

namespace memtrace::cli {
namespace {

constexpr const char* kDoctor = "libexec/memtrace/memtrace-doctor";

class Trial {
 public:
  Trial() : folder_(fs::path(os::environment_value("TMPDIR").value_or("/tmp")) / "memtrace-doctor.XXXXXX") {
    os::checked(mkdtemp(folder_.data()) == nullptr ? -1 : 0, "cannot make " + folder_);
    // In an allocation, or with memtrace's variables set, the patient would pose as a rank of the user's job.
    for (const auto& [name, value] : os::own_environment()) {
      for (const char* prefix : {"MEMTRACE_", "SLURM_", "OMPI_", "PMI"}) {
        if (name.starts_with(prefix) && name != "SLURM_CONF") hidden_[name] = value;
      }
    }
    for (const auto& [name, value] : hidden_) unsetenv(name.c_str());
  }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() {
    os::discard(folder_);
    for (const auto& [name, value] : hidden_) setenv(name.c_str(), value.c_str(), 1);
  }

  [[nodiscard]] std::string job_file() const { return folder_ + "/job.h5"; }

  // `said` is what the command that collected has printed.
  [[nodiscard]] Diagnosis judge(const std::string& said, const std::string& success) const {
    std::istringstream stacks(
        output_of(os::installed("bin/memtrace"), {"export", job_file(), "--format=folded", "-o", "-"}));
    for (std::string line; std::getline(stacks, line);) {
      if (line.find(";known_allocation ") != std::string::npos &&
          text::to_integer(line.substr(line.rfind(' ') + 1)) == kKnownBytes)
        return {Diagnosis::ok, success};
    }
    const std::string cause = line_after(said, "memtrace: ");
    const std::string remedy = line_after(said, "To mend it, ");
    return {Diagnosis::fault, cause.empty() ? "a known allocation was not found under its name" : cause,
            remedy.empty() ? "mend the other faults, or run `memtrace -v true` to see which step fails"
                           : remedy.substr(0, remedy.size() - 1)};
  }

 private:
  static std::string line_after(const std::string& text, std::string_view opening) {
    const std::size_t found = text.find(opening);
    if (found == std::string::npos) return "";
    const std::size_t start = found + opening.size();
    return text.substr(start, text.find('\n', start) - start);
  }

  std::string folder_;
  os::Environment hidden_;
};

}  // namespace

int be_patient(bool waits) {
  known_allocation();
  if (!waits) return 0;
  const pid_t doctor = getppid();
  os::Descriptor(dup(STDIN_FILENO)).send(std::to_string(getpid()));
  for (; getppid() == doctor; usleep(10'000)) known_allocation();
  return 0;
}

Diagnosis test_profiling() {
  const Trial trial;
  return trial.judge(
      output_of(os::installed("bin/memtrace"), {"-q", "-o", trial.job_file(), os::installed(kDoctor), "patient"}),
      "a program was profiled, and its known allocation found and named");
}

// The image may lack what our own patient needs, and any shell allocates.
Diagnosis test_image(const fs::path& image) {
  const Trial trial;
  const fs::path memtrace = os::installed("bin/memtrace");
  const fs::path engine = container::find_engine().value_or("apptainer");
  const std::string said = output_of(
      memtrace, {"-o", trial.job_file(), engine, "exec", "--cleanenv", "--contain", image, "/bin/sh", "-c", "x=1"});
  const std::string report = output_of(memtrace, {"report", "--json", trial.job_file()});
  if (report.find("\"sites\"") != std::string::npos && report.find("\"no_ledger\"") == std::string::npos)
    return {Diagnosis::ok,
            fmt::format("a shell in {} was profiled, through {}", image.filename().string(), engine.string())};
  return {Diagnosis::fault,
          fmt::format("no allocation was seen of a shell in {}, which was run with these words: {}",
                      image.filename().string(), said.substr(0, said.find('\n'))),
          "check that the site allows user binds, or name a dynamic program as IMAGE:PROGRAM"};
}

Diagnosis test_attaching() {
  const Trial trial;
  auto [ours, theirs] = os::Descriptor::packet_pair();
  const os::Child patient({os::installed(kDoctor), {"patient", "wait"}, {theirs.get(), -1, -1}});
  theirs = {};
  const std::string pid = ours.receive().value_or("");
  return trial.judge(output_of(os::installed("bin/memtrace"),
                               {"attach", "-q", "--pid", pid, "--duration", "1", "-o", trial.job_file()}),
                     "a running program was attached to, and its known allocation found");
}

}  // namespace memtrace::cli
