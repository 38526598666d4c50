// Usage: score_generated FIRST_SEED COUNT. Prints each mistake and the score, and fails below its target.
// The rules are tuned on seeds below 2,000,000, and the published score is of others.
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "programs.h"

namespace memtrace::generated {
namespace {

// A ledger stays mapped until its process ends, so each batch has a process of its own.
constexpr std::uint64_t kBatch = 500;

struct Score {
  int leaky;
  int found;
  int healthy;
  int alarms;
  int unsure;

  void add(std::uint64_t seed) {
    const Specimen specimen = generate(seed);
    const Program& program = specimen.program;
    const Outcome outcome(program);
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
    if (mistake.empty() && !is_unsure) return;
    fmt::print(
        "seed {} ({:.0f} s, {} ranks, interval {}, ending {}): {}{}\n", seed, program.steps * program.step_s,
        program.ranks, program.interval, static_cast<int>(program.ending), mistake,
        is_unsure ? " too young: " + specimen.lines.at(outcome.line_of(outcome.leaks().too_young.at(0)) - 1) : "");
  }
};

int score_seeds(std::uint64_t first, std::uint64_t end) {
  void* shared = mmap(nullptr, sizeof(Score), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  Score& score = *static_cast<Score*>(shared);
  for (; first < end; first += kBatch) {
    if (fork() == 0) {
      for (std::uint64_t seed = first; seed < std::min(first + kBatch, end); ++seed) score.add(seed);
      return 0;
    }
    int status = 0;
    if (wait(&status) < 0 || status != 0) throw std::runtime_error(fmt::format("the batch from {} failed", first));
  }
  fmt::print("{} of {} leaks found first; of {} healthy programs, {} false alarms and {} too young to judge\n",
             score.found, score.leaky, score.healthy, score.alarms, score.unsure);
  return 100 * score.found >= 98 * score.leaky && 200 * score.alarms < score.healthy ? 0 : 1;
}

}  // namespace
}  // namespace memtrace::generated

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: score_generated FIRST_SEED COUNT");
  return memtrace::generated::score_seeds(std::stoull(argv[1]), std::stoull(argv[1]) + std::stoull(argv[2]));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
