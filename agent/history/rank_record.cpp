#include "agent/history/rank_record.h"

#include <algorithm>

#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/tables_codec.h"

namespace memtrace::agent {
namespace {

constexpr double kShortLifeS = 3;  // a longer one can be judged for leaks
constexpr Bytes kLargeBytes = 64 << 20;
constexpr std::size_t kMaxKeptApart = 16;
constexpr std::size_t kMaxCommands = 128;
constexpr std::size_t kMaxWarnings = 16;
constexpr std::size_t kMaxNamedGaps = 32;
constexpr const char* kOtherCommands = "(other commands)";
// A process that reached the least leak at a steady pace gained this in its second half.
constexpr Bytes kLeastLateGrowth = 512 << 10;

// The most that any figure's floor rose by in the second half of its life.
Bytes late_growth(const ProcessRecord& process, double origin_s) {
  const double middle_s = (process.facts.start_s + process.facts.end_s) / 2 - origin_s;
  Bytes most = 0;
  for (const auto& [key, series] : process.series) {
    if (key.subject != Subject::anonymous && key.subject != Subject::total) continue;
    Bytes at_middle = 0;
    for (const Series::Point& point : series.points()) {
      if (point.bucket * series.step_s() <= middle_s) at_middle = point.max;
      if (point.bucket * series.step_s() > middle_s) most = std::max(most, point.min - at_middle);
    }
  }
  return most;
}

}  // namespace

ProcessId RankRecord::add_process() {
  const ProcessId id = next_id_;
  ++next_id_;
  processes[id].budget = budget_;
  return id;
}

void RankRecord::retire(ProcessId id) {
  ProcessFacts& process = processes.at(id).facts;
  const bool made_the_peak = process.at_tree_peak > facts.tree_pss.bytes / 8 && process.at_tree_peak > kLargeBytes;
  if ((process.end_s - process.start_s >= kShortLifeS || made_the_peak) && kept_apart_ < kMaxKeptApart) {
    ++kept_apart_;
    return;
  }
  if (process.end_s - process.start_s >= kShortLifeS &&
      late_growth(processes.at(id), facts.start_s) >= kLeastLateGrowth)
    record_gap(GapKind::summed_processes, process.command, process.start_s, 1);
  if (sums_.size() >= kMaxCommands && !sums_.contains(process.command)) process.command = kOtherCommands;
  const auto [sum, is_first] = sums_.try_emplace(process.command, id);
  if (is_first) return;
  processes.at(sum->second).absorb(processes.at(id));
  processes.erase(id);
  dropped_.push_back(index_of(id));
}

void RankRecord::warn(const std::string& warning) {
  if (facts.warnings.size() < kMaxWarnings && std::ranges::count(facts.warnings, warning) == 0) {
    facts.warnings.push_back(warning);
  }
}

void RankRecord::record_gap(GapKind kind, std::string command, Moment from_s, std::optional<std::int64_t> count,
                            Obstacle cause) {
  const auto is_same = [&](const Gap& gap) { return gap.kind == kind && gap.command == command; };
  std::vector<Gap>& gaps = tables.gaps;
  if (gaps.size() >= kMaxNamedGaps && std::ranges::none_of(gaps, is_same)) command = kOtherCommands;
  if (const auto known = std::ranges::find_if(gaps, is_same); known == gaps.end()) {
    warn(sentence_of(kind, command, cause));
    gaps.push_back({kind, std::move(command), from_s, count, cause});
  } else if (count) {
    known->count = known->count.value_or(0) + *count;
  }
}

wire::Update RankRecord::encode_update(bool full_state) {
  wire::Update update;
  update.set_protocol(protocol::kProtocolVersion);
  update.set_full_state(full_state);
  protocol::encode(facts, exported_, update);
  protocol::encode(tree_pss, full_state, *update.mutable_tree_pss());
  protocol::encode_tables(tables, full_state ? RankTables() : sent_tables_, exported_, *update.mutable_tables());
  for (const Module& module : std::span(tree.modules()).subspan(full_state ? 0 : sent_modules_)) {
    wire::Module& entry = *update.add_modules();
    entry.set_id(module.id);
    entry.set_path(module.path);
    entry.set_function(module.function);
  }
  for (const auto& [id, process] : processes) {
    if (!full_state && !process.has_news()) continue;
    wire::Process& entry = *update.add_processes();
    entry.set_id(index_of(id));
    process.encode_into(entry, full_state, exported_);
  }
  for (const FrameId id : std::span(exported_.frames()).subspan(full_state ? 1 : sent_frames_)) {
    const Frame& frame = tree.frames()[id];
    const Location& location = tree.locations()[frame.location];
    update.add_frame_parent(index_of(exported_.frame(frame.parent)));
    update.add_frame_module(location.module);
    update.add_frame_address(location.address);
  }
  if (!full_state) update.mutable_dropped_processes()->Add(dropped_.begin(), dropped_.end());
  return update;
}

void RankRecord::mark_sent() {
  sent_modules_ = tree.modules().size();
  sent_frames_ = exported_.frames().size();
  dropped_.clear();
  tree_pss.mark_sent();
  sent_tables_ = tables;
  for (auto& [id, process] : processes) {
    if (process.has_news()) process.mark_sent();
  }
}

}  // namespace memtrace::agent
