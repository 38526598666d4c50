// LeakSanitizer's suppression files: lines of `leak:PATTERN`.
#pragma once

#include "aggregator/analysis/sites/stacks.h"

namespace memtrace::analysis {

class Suppressions {
 public:
  // Throws UserError, with the file's name and the line's number.
  void add_file(std::string_view name, std::string_view text);

  // Whether a pattern is found in the function, file or module of any frame.
  [[nodiscard]] bool cover(const std::vector<NamedFrame>& frames) const;
  [[nodiscard]] bool empty() const { return patterns_.empty(); }

 private:
  std::vector<std::string> patterns_;  // for fnmatch
};

}  // namespace memtrace::analysis
