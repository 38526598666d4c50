// Starts our own helper programs.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace memtrace::os {

struct Command {
  std::filesystem::path program;
  std::vector<std::string> arguments;
  std::vector<int> descriptors;  // the helper's 0, 1, 2 and so on; -1 is /dev/null
};

// A child that is killed if its owner goes first.
class Child {
 public:
  // In a session of its own, it gets no signal from the terminal.
  explicit Child(const Command& command, bool own_session = false);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void wait();
  [[nodiscard]] bool has_ended();

 private:
  pid_t pid_;
};

// Starts a helper that is neither our descendant nor in our session, so that no launcher's signal finds it.
void start_detached(const Command& command);

std::string host_name();
std::optional<std::string> environment_value(const char* name);

using Environment = std::map<std::string, std::string>;
// From the text of /proc/PID/environ.
Environment parse_environment(std::string_view text);
Environment own_environment();

// Empty if the process cannot be read.
std::vector<std::string> command_of(int pid);

}  // namespace memtrace::os
