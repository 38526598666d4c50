// What is shown to a person at a terminal, and to no one else.
#pragma once

#include <string>

namespace memtrace::cli {

// One line on standard error, which is wiped when the work is done.
class Progress {
 public:
  explicit Progress(std::string doing);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void reach(std::size_t done, std::size_t total);

 private:
  std::string doing_;
  bool is_shown_;
  std::size_t percent_ = 0;
};

// Colours the lines of a text report that give a verdict or a warning.
std::string with_colour(const std::string& report);

}  // namespace memtrace::cli
