#include "launcher/doctor/checks.h"

#include <fmt/core.h>
#include <unistd.h>

#include "launcher/output/terminal.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/process.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {

std::vector<Check> all_checks(const std::vector<std::string>& programs) {
  std::vector<Check> checks{{"install", check_installation},
                            {"self-test", test_profiling},
                            {"ptrace", test_attaching},
                            {"node", check_node},
                            {"MPI", check_mpi},
                            {"PMIx", check_pmix},
                            {"cgroups", check_cgroups},
                            {"Slurm", check_slurm},
                            {"devices", check_devices}};
  for (const std::string& program : programs)
    checks.push_back(image_check(program).value_or(Check{"program", [program] { return check_program(program); }}));
  return checks;
}

Diagnosis diagnose(const Check& check) try {
  const Progress progress("Checking " + check.name);
  return check.run();
} catch (const UserError& error) {
  return {Diagnosis::fault, error.what(), error.remedy()};
} catch (const std::exception& error) {
  return {Diagnosis::fault, error.what(), "check that TMPDIR can be written, and that the installation is whole"};
}

std::string diagnosis_lines(const std::string& name, const Diagnosis& diagnosis) {
  constexpr std::array kStates{"ok", "note", "FAULT"};
  const std::string text =
      fmt::format("{:5}  {:9}  {}\n", kStates[diagnosis.state], name, text::printable(diagnosis.finding));
  return diagnosis.remedy.empty() ? text
                                  : text + fmt::format("{:18}To mend it, {}.\n", "", text::printable(diagnosis.remedy));
}

std::string output_of(const fs::path& program, const std::vector<std::string>& arguments) {
  constexpr double kTimeoutS = 60;
  const os::Descriptor output = os::Descriptor::holding("");
  os::Child child({program, arguments, {-1, output.get(), output.get()}});
  for (const double deadline_s = os::now_s() + kTimeoutS; !child.has_ended(); usleep(10'000)) {
    if (os::now_s() > deadline_s)
      throw UserError(fmt::format("{} did not end within a minute", program.string()), "run it by hand, to see why");
  }
  return output.read_all(1 << 26).value_or("");
}

}  // namespace memtrace::cli
