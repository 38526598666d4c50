#include "agent/history/rank_room.h"

#include <cmath>

namespace memtrace::agent {
namespace {

constexpr double kStackBudget = 32 << 20;
constexpr std::size_t kRowBytes = 600;
constexpr std::size_t kFrameBytes = 80;
constexpr std::size_t kLocationBytes = 80;
constexpr std::size_t kModuleBytes = 500;
constexpr std::size_t kCopiesOfText = 5;

// Parts of the budget.
constexpr double kForAnyStack = 0.5;
constexpr double kForAnyCaller = 0.58;
constexpr double kForCallersThatHold = 0.65;
// From there on, the least weight doubles with each such part.
constexpr double kDoubling = 1.0 / 32;
constexpr double kLeastWeight = 64 << 10;

constexpr std::size_t kMostSeries = 512;  // of stacks, in the processes other than the main one
constexpr std::size_t kOwnSeries = 12;    // about as many are of a process as a whole
constexpr std::size_t kMostMarkedLevels = 48 << 10;

}  // namespace

StackRoom::StackRoom(RankRecord& rank) : tree_(rank.tree), is_bounded_(rank.is_bounded) {
  for (const auto& [id, process] : rank.processes) rows_ += process.usage.size();
}

double StackRoom::used_part() {
  if (!is_bounded_) return 0;
  for (; modules_ < tree_.modules().size(); ++modules_) {
    const Module& module = tree_.modules()[modules_];
    module_bytes_ += kModuleBytes + kCopiesOfText * (module.path.size() + module.function.size());
  }
  return static_cast<double>(rows_ * kRowBytes + tree_.frames().size() * kFrameBytes +
                             tree_.locations().size() * kLocationBytes + module_bytes_) /
         kStackBudget;
}

bool StackRoom::has_room_for_stack(const Usage& figures) {
  const double used = used_part();
  if (used < kForAnyStack) return true;
  // One that has allocated nothing is that of a refusal or of a device call.
  if (figures.allocations == 0) return used < kForCallersThatHold;
  const double weight = weight_of(figures);
  return used < 1 && weight >= kLeastWeight &&
         weight >= kLeastWeight * std::exp2((used - kForCallersThatHold) / kDoubling);
}

bool StackRoom::has_room_for_caller(const Usage& figures) {
  return used_part() < (figures.live > 0 ? kForCallersThatHold : kForAnyCaller);
}

bool has_room_for_series(const RankRecord& rank, const ProcessRecord& process) {
  std::size_t series = 0;
  for (const auto& [id, each] : rank.processes) {
    if (id == rank.facts.main_process && &each == &process) return true;
    if (id != rank.facts.main_process) series += std::max(each.series.size(), kOwnSeries) - kOwnSeries;
  }
  return !rank.is_bounded || series < kMostSeries;
}

bool has_room_for_marks(const RankRecord& rank) {
  std::size_t levels = 0;
  for (const auto& [id, process] : rank.processes) levels += process.tables.marked_levels.size();
  return !rank.is_bounded || levels < kMostMarkedLevels;
}

}  // namespace memtrace::agent
