// A stack as a reader sees it: named frames, innermost first, with inlined calls as frames of their own.
#pragma once

#include "aggregator/analysis/sites/framework_names.h"
#include "aggregator/model/job.h"

namespace memtrace::analysis {

// Its texts belong to the job. An empty one is unknown.
struct NamedFrame {
  std::string_view function;
  std::string_view file;
  std::int64_t line = 0;
  std::string_view module_path;
  std::uint64_t offset = 0;
  bool is_python = false;

  bool operator==(const NamedFrame&) const = default;
  // A compiler may make several calls of one line. Without lines, it is the same function or, without names, the
  // address.
  [[nodiscard]] bool is_same_line(const NamedFrame& other) const {
    return function == other.function && module_path == other.module_path && line == other.line &&
           (!function.empty() || offset == other.offset);
  }
  [[nodiscard]] std::string_view module() const;
  // The module's name up to ".so".
  [[nodiscard]] std::string_view library() const { return module().substr(0, module().find(".so")); }
  [[nodiscard]] bool is_in_library() const { return !is_python && library() != module(); }
  // The function, or `module+0x1a2b` where no symbol covers the address.
  [[nodiscard]] std::string label() const;
};

struct NamedStack {
  std::vector<NamedFrame> frames;
  bool cut = false;  // it went on beyond the deepest frame that is recorded
  FrameworkName named{};
};

// Leaves out memtrace's own frames, and those that start a process or a thread.
NamedStack name_stack(const Job& job, FrameId stack);

// The regions that were open, outermost first.
std::vector<std::string_view> region_of(const Job& job, FrameId stack);

// The frames of all of the job's stacks, each once.
std::vector<NamedFrame> name_all_locations(const Job& job);

void drop_start_frames(std::vector<NamedFrame>& frames);

// If any frame is Python's, drops those that are not: the interpreter's own say nothing.
void prefer_python_frames(std::vector<NamedFrame>& frames);

std::string_view file_name(std::string_view path);

}  // namespace memtrace::analysis
