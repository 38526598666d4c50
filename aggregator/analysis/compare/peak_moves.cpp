// Finds the runs at which a program's peak moved, and the sites that moved it.
#include <algorithm>

#include "aggregator/analysis/compare/many_jobs.h"

namespace memtrace::analysis {
namespace {

// A peak differs by less from run to run, as shared code comes and goes.
constexpr Bytes kLeastMove = 4 << 20;
constexpr Bytes kLeastMoveOneIn = 20;
constexpr Bytes kLeastPartOneIn = 10;  // of the move
constexpr std::size_t kPartsOfMove = 3;

struct Held {
  std::string build;
  std::shared_ptr<const Origin> origin;
  Bytes bytes = 0;
};

std::map<SiteName, Held> held_by(const JobDigest& job) {
  std::map<SiteName, Held> held;
  for (const Amount& amount : job.largest)
    held.try_emplace(amount.origin->name(), Held{amount.origin->build, amount.origin}).first->second.bytes +=
        amount.bytes;
  return held;
}

std::optional<PeakMove> move_between(Digests jobs, std::size_t from, std::size_t to) {
  const Bytes change = *jobs[to].peak - *jobs[from].peak;
  if (std::abs(change) < std::max(kLeastMove, *jobs[from].peak / kLeastMoveOneIn)) return std::nullopt;
  auto before = held_by(jobs[from]);
  const auto after = held_by(jobs[to]);
  follow_rebuild(before, after);
  std::map<SiteName, PeakMove::Part> parts;
  for (const auto& [name, held] : before) parts[name] = {held.origin, held.bytes};
  for (const auto& [name, held] : after) parts[name] = {held.origin, parts[name].before, held.bytes};

  const auto moved = [change](const PeakMove::Part& part) {
    return change > 0 ? part.after - part.before : part.before - part.after;
  };
  const Bytes least = std::max({std::abs(change) / kLeastPartOneIn, jobs[from].unlisted, jobs[to].unlisted});
  PeakMove move{from, to, change, {}};
  for (const auto& [name, part] : parts) {
    if (moved(part) > least) move.parts.push_back(part);
  }
  std::ranges::stable_sort(move.parts, std::greater(), moved);
  move.parts.resize(std::min(move.parts.size(), kPartsOfMove));
  return move;
}

struct EarlierRun {
  std::size_t job;
  std::size_t level;  // the first run since the last move, against which a slow drift shows
};

}  // namespace

// A run is held against the last of its group, or if it is the first, as under a new tag, of its program.
// The tasks of one array are different work, so each is held against the same task of an earlier array.
std::vector<PeakMove> find_peak_moves(Digests jobs, const std::vector<JobGroup>& groups) {
  std::vector<const JobGroup*> group_of(jobs.size());
  for (const JobGroup& group : groups) {
    for (const std::size_t index : group.jobs) group_of[index] = &group;
  }
  std::map<std::pair<const JobGroup*, std::string_view>, EarlierRun> last_of_group;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, EarlierRun> last_of_program;
  std::vector<PeakMove> moves;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const JobDigest& job = jobs[index];
    if (!job.is_whole || !job.peak) continue;
    EarlierRun& of_program =
        last_of_program.try_emplace({job.user, job.program, job.task}, EarlierRun{index, index}).first->second;
    EarlierRun& last = last_of_group.try_emplace({group_of[index], job.task}, of_program).first->second;
    auto move = move_between(jobs, last.job, index);
    if (!move) move = move_between(jobs, last.level, index);
    of_program = last = {index, move ? index : last.level};
    if (move) moves.push_back(std::move(*move));
  }
  std::ranges::stable_sort(moves, std::greater(), [](const PeakMove& move) { return std::abs(move.change); });
  return moves;
}

}  // namespace memtrace::analysis
