#include "agent/history/rank_brief.h"

#include <algorithm>

namespace memtrace::agent {
namespace {

constexpr std::size_t kBriefRows = 16;

// Copies only the frames that are asked for.
class FrameCopy {
 public:
  FrameCopy(const CallTree& from, CallTree& to) : from_(from), to_(to) {}

  FrameId frame(FrameId innermost) {
    std::vector<Location> path;
    for (FrameId id = innermost; id != kRootFrame; id = from_.frames()[id].parent)
      path.push_back(from_.locations()[from_.frames()[id].location]);
    FrameId copy = kRootFrame;
    for (; !path.empty(); path.pop_back()) {
      Location location = path.back();
      if (location.module >= 0) location.module = to_.add_module(from_.modules()[location.module]);
      copy = to_.add_frame(copy, to_.add_location(location));
    }
    return copy;
  }

 private:
  const CallTree& from_;
  CallTree& to_;
};

template <typename Row, typename Size>
std::vector<Row> largest_rows(const std::vector<Row>& rows, std::size_t most, Size size) {
  std::vector<Row> largest(std::min(most, rows.size()));
  std::ranges::partial_sort_copy(rows, largest, std::greater(), size, size);
  return largest;
}

// The main one, and the largest that run.
std::vector<ProcessId> processes_that_matter(const RankRecord& record, std::size_t most) {
  std::vector<ProcessId> others;
  for (const auto& [id, process] : record.processes) {
    if (id != record.facts.main_process && process.facts.end.kind == EndKind::running) others.push_back(id);
  }
  std::vector<ProcessId> chosen =
      largest_rows(others, most, [&](ProcessId id) { return record.processes.at(id).facts.peak_rss; });
  chosen.insert(chosen.begin(), record.facts.main_process);
  return chosen;
}

wire::Update brief_of(const RankRecord& record, std::size_t rows) {
  RankRecord brief;
  FrameCopy frames(record.tree, brief.tree);
  const auto copied = [&](auto table) {
    for (auto& row : table) translate(row, frames, 0);
    return table;
  };
  brief.facts = record.facts;
  brief.facts.main_process = {};
  brief.facts.warnings.clear();
  brief.tree_pss = record.tree_pss;
  brief.tables.limits = record.tables.limits;
  brief.tables.dangers = record.tables.dangers;
  brief.tables.slurm = record.tables.slurm;
  brief.tables.neighbours = largest_rows(record.tables.neighbours, rows, &Neighbour::anonymous);
  brief.tables.owners = copied(largest_rows(record.tables.owners, rows / 2, &Owner::at_peak));
  for (const ProcessId id : processes_that_matter(record, rows / 2)) {
    const ProcessRecord& whole = record.processes.at(id);
    ProcessRecord& process = brief.processes.at(brief.add_process());
    process.facts = whole.facts;
    process.tables.breakdown = whole.tables.breakdown;
    process.usage = largest_rows(whole.usage, rows, &Usage::live);
    for (Usage& usage : process.usage) usage.stack = frames.frame(usage.stack);
    process.tables.recent_growth = copied(largest_rows(whole.tables.recent_growth, rows, &RecentGrowth::grown));
  }
  return brief.encode_update(true);
}

}  // namespace

wire::Update encode_brief(const RankRecord& record, std::size_t most_bytes) {
  for (std::size_t rows = kBriefRows;; rows /= 2) {
    wire::Update update = brief_of(record, rows);
    if (update.ByteSizeLong() <= most_bytes || rows == 0) return update;
  }
}

}  // namespace memtrace::agent
