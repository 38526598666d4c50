// One count of a stack's blocks by age: how long they live, and which of them have outlived that.
#pragma once

#include "runtime/layout/age_layout.h"
#include "share/lib/profile/facts.h"

namespace memtrace::agent {

struct Census {
  double counted_s = 0;
  double lifetime_s = 0;
  Bytes held = 0;                 // of every age
  Bytes surviving = 0;            // the sum of the rows
  std::vector<Survivors> rows{};  // oldest first

  // Whether its survivors are of several periods, and the last of them is recent.
  [[nodiscard]] bool may_be_growing() const;
};

// `origin_s` is when the ledger began. The figures of `ages` may be torn, or nonsense.
Census take_census(const layout::Ages& ages, const Usage& usage, double origin_s, double now_s);

}  // namespace memtrace::agent
