// Judges by the ages of blocks. A leak leaves survivors from every period, long past the lifetime of its site's other
// blocks. A buffer, a batch or a bounded cache does not, however its level moves.
#pragma once

#include <optional>
#include <span>

#include "share/lib/profile/growth_tables.h"

namespace memtrace::analysis {

struct SurvivalRules {
  double from_s = 0;  // the part of the run that is judged
  double to_s = 0;
  double held_until_s = 0;  // sooner, if they were freed
  double floor = 0;
};

// The longest stretch, up to the present, that left survivors at an even pace.
struct Survival {
  double since_s;
  double until_s;  // later blocks were too young to count
  double lifetime_s;
  double amount;
  double error;
  double blocks;
  double per_s;       // at present
  double latest = 0;  // from its last quarter
};

// The rows may be of several stacks.
std::optional<Survival> find_survival(std::span<const Survivors* const> rows, const SurvivalRules& rules);

}  // namespace memtrace::analysis
