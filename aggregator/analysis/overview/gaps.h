// What a job's data lacks, and which of that bears on a question. Every verdict and exit code asks `gaps_for`.
#pragma once

#include <cmath>
#include <span>

#include "aggregator/model/job.h"

namespace memtrace::analysis {

struct JobGap {
  GapKind kind;
  std::vector<int> ranks;
  std::optional<Moment> from_s;
  std::optional<Moment> to_s;  // unknown if its end was not seen
  std::string command{};
  Bytes grown = 0;  // in a pause, by the rank that grew most
  Obstacle cause{};

  // What happened, and what to do.
  [[nodiscard]] std::string text() const;
};

// One for each rank that it is of. A limit that the user set, by ranks or by time, is none.
std::vector<JobGap> find_gaps(const Job& job);

enum class Question : std::uint8_t {
  anything,
  growth,  // has any site grown?
  peak,    // how much did it hold, and did that end it?
};

struct Stretch {
  double from_s = -INFINITY;
  double to_s = INFINITY;
};

struct GapScope {
  static constexpr Bytes kLeastGrowth = 1 << 20;

  Bytes least_growth = kLeastGrowth;
  std::vector<int> ranks{};            // sorted; empty for all
  std::map<int, Stretch> stretches{};  // of the ranks that are not asked about from start to end
};

// Those that could change the answer, with like ones joined.
std::vector<JobGap> gaps_for(std::span<const JobGap> gaps, Question question, const GapScope& scope = {});

}  // namespace memtrace::analysis
