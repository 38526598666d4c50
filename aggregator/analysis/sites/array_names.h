// Tells apart the large arrays that one line makes, so that each can be a site of its own.
#pragma once

#include <functional>
#include <set>

#include "aggregator/analysis/sites/site_choice.h"

namespace memtrace::analysis {

// It is empty for a line's lesser blocks, and for its only array if no variable points to that.
struct ArrayName {
  std::string_view variable;
  int number = 0;  // among its line's calls that make one, in the order of their code
  int count = 0;
  auto operator<=>(const ArrayName&) const = default;
};

// It refers to the job.
class ArrayNames {
 public:
  struct Call {
    std::size_t line;  // equal for the stacks that would be one site
    NamedFrame at;
  };
  ArrayNames(const Job& job, const std::function<Call(UsageKey)>& call_of);

  [[nodiscard]] ArrayName of(UsageKey key, const Call& call) const;

 private:
  void add_variables(const Process& process);

  std::map<UsageKey, std::string_view> variables_;        // empty where the processes disagree
  std::map<std::size_t, std::set<std::uint64_t>> calls_;  // of lines that held several arrays at one peak
};

}  // namespace memtrace::analysis
