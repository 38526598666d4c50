// Bounds the stacks that a process of a very large job reports: the largest keep their rows, and the rest are summed.
#pragma once

#include <functional>

#include "share/lib/profile/facts.h"

namespace memtrace::agent {

// How much it matters, in bytes.
double weight_of(const Usage& usage);
void add_usage(Usage& sum, const Usage& usage);

class UsageDigest {
 public:
  // A stack keeps its row for as long as it stays among the largest, so that few rows change.
  void refresh(const std::vector<Usage>& usage, std::size_t room, const std::function<bool(const Usage&)>& has_series);

  // `room` stacks, then one sum for each kind, under the root frame. Empty before the first refresh.
  [[nodiscard]] const std::vector<Usage>& rows() const { return rows_; }

 private:
  std::vector<std::uint32_t> shown_;  // the index in `usage` of each row
  std::vector<Usage> rows_;
};

}  // namespace memtrace::agent
