// Usage: score_generated FIRST_SEED COUNT. Prints each mistake and the score, and fails below its target.
// The rules are tuned on seeds below 1,000,000, and the published score is of others.
#include <fmt/core.h>

#include "programs.h"

int main(int argc, char** argv) try {
  using namespace memtrace;
  if (argc != 3) throw std::invalid_argument("usage: score_generated FIRST_SEED COUNT");
  const std::uint64_t first = std::stoull(argv[1]);
  int leaky = 0;
  int found = 0;
  int healthy = 0;
  int alarms = 0;
  int unsure = 0;
  for (std::uint64_t seed = first; seed < first + std::stoull(argv[2]); ++seed) {
    const generated::Specimen specimen = generated::generate(seed);
    const generated::Program& program = specimen.program;
    const generated::Outcome outcome(program);
    const std::string mistake = specimen.mistake_in(outcome);
    const bool is_unsure = outcome.leaks().verdict == analysis::Leaks::Verdict::too_short;
    if (specimen.leaking_line != 0) {
      ++leaky;
      found += mistake.empty() ? 1 : 0;
    } else {
      ++healthy;
      alarms += mistake.empty() ? 0 : 1;
      unsure += is_unsure ? 1 : 0;
    }
    if (mistake.empty() && !is_unsure) continue;
    fmt::print(
        "seed {} ({:.0f} s, {} ranks, interval {}, ending {}): {}{}\n", seed, program.steps * program.step_s,
        program.ranks, program.interval, static_cast<int>(program.ending), mistake,
        is_unsure ? " too young: " + specimen.lines.at(outcome.line_of(outcome.leaks().too_young.at(0)) - 1) : "");
  }
  fmt::print("{} of {} leaks found first; of {} healthy programs, {} false alarms and {} too young to judge\n", found,
             leaky, healthy, alarms, unsure);
  return 100 * found >= 98 * leaky && 200 * alarms < healthy ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
