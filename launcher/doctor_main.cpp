// What `memtrace doctor` runs. Usage: memtrace-doctor (show | check) [PROGRAM...]
// As `memtrace-doctor patient [wait]`, it is the program that the self-tests profile.
#include <unistd.h>

#include "launcher/doctor/checks.h"
#include "launcher/output/sink.h"
#include "launcher/output/terminal.h"
#include "share/lib/os/log.h"

int main(int argc, char** argv) {
  using namespace memtrace;
  using namespace memtrace::cli;
  const std::string mode = argc > 1 ? argv[1] : "show";
  if (mode == "patient") return be_patient(argc > 2);
  return os::guarded_main([&] {
    bool has_fault = false;
    for (const Check& check : all_checks({argv + std::min(argc, 2), argv + argc})) {
      const Diagnosis diagnosis = diagnose(check);
      has_fault = has_fault || diagnosis.state == Diagnosis::fault;
      const std::string text = diagnosis_lines(check.name, diagnosis);
      write_file("-", [&](Sink& sink) { sink.write(os::wants_colour(STDOUT_FILENO) ? with_colour(text) : text); });
    }
    return has_fault && mode == "check" ? 1 : 0;
  });
}
