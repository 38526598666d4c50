#include "launcher/doctor/checks.h"

#include <fmt/core.h>
#include <unistd.h>

#include "agent/os/clock.h"
#include "agent/os/descriptor.h"
#include "agent/os/process.h"
#include "agent/text/printable.h"
#include "agent/text/user_error.h"
#include "launcher/output/terminal.h"

namespace memtrace {

std::vector<Check> all_checks(const std::vector<std::string>& programs) {
  std::vector<Check> checks{{"install", check_installation},
                            {"self-test", test_profiling},
                            {"ptrace", test_attaching},
                            {"MPI", check_mpi},
                            {"PMIx", check_pmix},
                            {"cgroups", check_cgroups},
                            {"Slurm", check_slurm},
                            {"devices", check_devices}};
  for (const std::string& program : programs)
    checks.push_back({"program", [program] { return check_program(program); }});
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
      fmt::format("{:5}  {:9}  {}\n", kStates[diagnosis.state], name, printable(diagnosis.finding));
  return diagnosis.remedy.empty() ? text
                                  : text + fmt::format("{:18}To mend it, {}.\n", "", printable(diagnosis.remedy));
}

std::string output_of(const fs::path& program, const std::vector<std::string>& arguments) {
  constexpr double kPatienceS = 60;
  const Descriptor output = Descriptor::holding("");
  Child child({program, arguments, {-1, output.get(), output.get()}});
  for (const double deadline_s = now_s() + kPatienceS; !child.has_ended(); usleep(10'000)) {
    if (now_s() > deadline_s)
      throw UserError(fmt::format("{} did not end within a minute", program.string()), "run it by hand, to see why");
  }
  return output.read_all(1 << 26).value_or("");
}

}  // namespace memtrace
