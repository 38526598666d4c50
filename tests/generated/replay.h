// Runs a program on a simulated clock, through the real sampler, ledger, agent's record, stream and verdict.
#pragma once

#include <functional>

#include "aggregator/analysis/leaks/leaks.h"

namespace memtrace::generated {

// One rank's memory. Its program's lines are numbered from 1.
class Heap {
 public:
  using Block = std::uintptr_t;
  virtual ~Heap() = default;
  virtual Block take(int line, double size) = 0;
  virtual void give(Block block) = 0;
  // For a block that lives through the middle of this step.
  virtual void borrow(int line, double size) = 0;
};

using Step = std::function<void(Heap& heap, int step)>;

struct Program {
  enum class Ending { exits, frees_all, is_killed };

  int steps = 0;
  double step_s = 1;
  int ranks = 1;
  std::uint64_t interval = 0;  // of sampling
  Ending ending = Ending::exits;
  std::uint64_t seed = 0;
  std::function<Step(int rank)> start{};
};

class Outcome {
 public:
  explicit Outcome(const Program& program);

  [[nodiscard]] const analysis::Leaks& leaks() const { return leaks_; }
  [[nodiscard]] int line_of(const analysis::Leak& leak) const;

 private:
  Job job_;
  analysis::Overview overview_;
  analysis::Sites sites_;
  analysis::Leaks leaks_;
};

}  // namespace memtrace::generated
