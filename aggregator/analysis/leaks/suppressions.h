// LeakSanitizer's suppression files: lines of `leak:PATTERN`. Ours may also say `leak:FILE:LINE`.
#pragma once

#include "aggregator/analysis/sites/stacks.h"

namespace memtrace::analysis {

class Suppressions {
 public:
  // Throws UserError, with the file's name and the line's number.
  void add_file(std::string_view name, std::string_view text);

  // Whether a pattern is found in the function, file or module of any frame.
  [[nodiscard]] bool cover(const std::vector<NamedFrame>& frames) const;
  [[nodiscard]] bool empty() const { return entries_.empty(); }

  // Those that no frame of the job has, each as "file:line: leak:PATTERN".
  [[nodiscard]] std::vector<std::string> unmatched_in(const Job& job) const;

 private:
  struct Entry {
    std::string pattern;  // for fnmatch
    std::optional<std::int64_t> line;
    std::string as_typed;

    [[nodiscard]] bool fits(const NamedFrame& frame) const;
  };

  std::vector<Entry> entries_;
};

}  // namespace memtrace::analysis
