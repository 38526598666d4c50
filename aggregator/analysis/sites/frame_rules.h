// Reads frame rules: lines such as `function *::MyPage::* skip` and `module libhdf5* library hdf5`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace memtrace::analysis {

struct FrameRule {
  enum class Subject : std::uint8_t { function, file, module };  // the narrowest first
  // Those after `interpreter` give a function no role, and only say what it does.
  enum class Action : std::uint8_t { skip, user, library, interpreter, receives_messages, imports, maps_for_caller };

  Subject subject;
  std::string pattern;  // a shell pattern
  Action action;
  std::string component{};  // of a library or an interpreter

  [[nodiscard]] bool gives_a_role() const { return action <= Action::interpreter; }
};

// Throws UserError, with the file's name and the line's number.
std::vector<FrameRule> parse_frame_rules(std::string_view file, std::string_view text);

// As our frames have it: `f` for `f(int) const`.
std::string_view without_parameters(std::string_view function);

// Those of built_in.rules, and one for each module of an MPI's core.
const std::vector<FrameRule>& built_in_rules();

}  // namespace memtrace::analysis
