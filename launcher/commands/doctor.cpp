#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "launcher/commands/commands.h"
#include "share/lib/os/files.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {

// A program of its own, so that every rank's supervisor need not load the libraries that it does.
int doctor_command(const Words& programs, bool check) {
  const std::string doctor = os::installed("libexec/memtrace/memtrace-doctor");
  std::vector<const char*> words{doctor.c_str(), check ? "check" : "show"};
  for (const std::string& program : programs) words.push_back(program.c_str());
  words.push_back(nullptr);
  execv(doctor.c_str(), const_cast<char* const*>(words.data()));
  throw UserError(fmt::format("cannot run {}: {}", doctor, std::strerror(errno)), "install memtrace again");
}

}  // namespace memtrace::cli
