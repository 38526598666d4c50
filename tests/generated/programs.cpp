#include "programs.h"

#include <fmt/format.h>

#include "habits.h"

namespace memtrace::generated {
namespace {

constexpr double kMiB = 1 << 20;
constexpr double kLeastSamples = 100;  // of a leak

}  // namespace

Specimen generate(std::uint64_t seed) {
  Dice dice(seed);
  Specimen made;
  Program& program = made.program;
  program.seed = seed;
  program.steps = static_cast<int>(dice.around(250, 700));
  program.step_s = dice.around(6, 48 * 3600) / program.steps;
  program.ranks = std::array{1, 1, 2, 4}[dice.below(4)];
  program.interval = dice.one_in(3) ? 0 : static_cast<std::uint64_t>(dice.around(4 << 10, 512 << 10));
  program.ending = static_cast<Program::Ending>(dice.below(3));

  std::vector<Starter> starters;
  const auto add = [&](std::span<const Habit> habits, double bytes) {
    const Habit& habit = habits[dice.below(habits.size())];
    const int line = static_cast<int>(made.lines.size()) + 1;
    made.lines.insert(made.lines.end(), 2, fmt::format("{} of {:.1f} MiB", habit.name, bytes / kMiB));
    starters.push_back(habit.make({dice, line, program.steps, program.step_s, bytes}));
    return line;
  };
  for (int left = 3 + dice.below(6); left > 0; --left) add(healthy_habits(), dice.around(1, 1024) * kMiB);
  if (seed % 2 == 1) {
    const double least = std::max(4 * kMiB, kLeastSamples * static_cast<double>(program.interval));
    made.leaking_line = add(leaky_habits(), dice.around(least, 4096 * kMiB));
    const int only = dice.one_in(2) ? dice.below(program.ranks) : -1;
    for (int rank = 0; rank < program.ranks; ++rank) {
      if (only < 0 || rank == only) made.leaking_ranks.push_back(rank);
    }
  }
  program.start = [=, leaking = made.leaking_ranks](int rank) -> Step {
    std::vector<Step> steps;
    steps.reserve(starters.size());
    for (const Starter& starter : starters)
      steps.push_back(starter(Dice(seed << 16 | rank << 8 | steps.size()), std::ranges::count(leaking, rank) != 0));
    return [steps](Heap& heap, int number) {
      for (const Step& step : steps) step(heap, number);
    };
  };
  return made;
}

std::string Specimen::mistake_in(const Outcome& outcome) const {
  const std::vector<analysis::Leak>& found = outcome.leaks().found;
  if (found.empty()) return leaking_line == 0 ? "" : "missed " + lines[leaking_line - 1];
  const analysis::Leak& first = found.front();
  const int line = outcome.line_of(first);
  if (line == leaking_line && first.ranks == leaking_ranks) return "";
  return fmt::format("{} {} on ranks {}, by {}", line == leaking_line ? "found" : "blamed", lines.at(line - 1),
                     fmt::join(first.ranks, ","), analysis::kBasisNames[static_cast<std::size_t>(first.grounds.basis)]);
}

}  // namespace memtrace::generated
