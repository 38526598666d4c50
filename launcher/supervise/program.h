// The user's program as a child that cannot tell it has a supervisor: the same signals, and the same end.
#pragma once

#include <csignal>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "launcher/supervise/witness.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {

class StartError : public UserError {
 public:
  StartError(const std::string& program, int error);

  // As a shell's: 127 if it was not found, 126 if it could not be run.
  [[nodiscard]] int exit_code() const { return exit_code_; }

 private:
  int exit_code_;
};

// Blocks every signal from here on, and remembers how they were for the program.
class SignalHold {
 public:
  SignalHold();
  void restore() const;

 private:
  sigset_t mask_{};
  struct sigaction child_action_ {};
};

struct Ending {
  int wait_status = 0;
  std::int64_t max_rss = 0;  // 0 if it may be the supervisor's own, which a child starts with
};

// Preloads the runtime, to keep ledgers in `rank_folder`, if that is given. Throws StartError.
pid_t start_program(const std::vector<std::string>& command, const std::optional<std::filesystem::path>& rank_folder,
                    const SignalHold& signals);

// Passes on the signals that the program has not had, until it ends. Meanwhile calls `hear` whenever `input` can be
// read, for as long as that returns true.
Ending wait_for_program(pid_t program, const Witness& witness, const os::Descriptor& input,
                        const std::function<bool()>& hear);

// Returns the exit code, or dies of the program's signal.
int end_like(const Ending& ending);

}  // namespace memtrace::cli
