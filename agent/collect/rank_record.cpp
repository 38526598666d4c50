#include "agent/collect/rank_record.h"

#include <algorithm>

#include "agent/protocol/codec.h"
#include "agent/protocol/notes_codec.h"

namespace memtrace {
namespace {

constexpr double kShortLifeS = 5;
constexpr Bytes kLargeBytes = 64 << 20;
constexpr std::size_t kMaxKeptWhole = 16;
constexpr std::size_t kMaxCommands = 128;
constexpr std::size_t kMaxWarnings = 16;
constexpr const char* kOtherCommands = "(other commands)";

}  // namespace

std::uint32_t RankRecord::add_process() {
  processes[next_id_].budget = budget_;
  return next_id_++;
}

void RankRecord::retire(std::uint32_t id) {
  ProcessFacts& process = processes.at(id).facts;
  const bool made_the_peak = process.at_tree_peak > facts.tree_pss.bytes / 8 && process.at_tree_peak > kLargeBytes;
  if ((process.end_s - process.start_s >= kShortLifeS || made_the_peak) && kept_whole_ < kMaxKeptWhole) {
    ++kept_whole_;
    return;
  }
  if (sums_.size() >= kMaxCommands && !sums_.contains(process.command)) process.command = kOtherCommands;
  const auto [sum, is_first] = sums_.try_emplace(process.command, id);
  if (is_first) return;
  processes.at(sum->second).absorb(processes.at(id));
  processes.erase(id);
  dropped_.push_back(id);
}

void RankRecord::warn(const std::string& warning) {
  if (facts.warnings.size() < kMaxWarnings && std::ranges::count(facts.warnings, warning) == 0) {
    facts.warnings.push_back(warning);
  }
}

wire::Update RankRecord::encode_update(bool whole) {
  wire::Update update;
  update.set_whole(whole);
  encode(facts, *update.mutable_facts());
  encode(tree_pss, whole, *update.mutable_tree_pss());
  encode_notes(notes, whole ? RankNotes() : sent_notes_, exported_, *update.mutable_notes());
  for (const Module& module : std::span(tree.modules()).subspan(whole ? 0 : sent_modules_)) {
    wire::Module& entry = *update.add_modules();
    entry.set_id(module.id);
    entry.set_path(module.path);
    entry.set_function(module.function);
  }
  for (const auto& [id, process] : processes) {
    if (!whole && !process.has_news()) continue;
    wire::Process& entry = *update.add_processes();
    entry.set_id(id);
    process.encode_into(entry, whole, exported_);
  }
  for (const FrameId id : std::span(exported_.frames()).subspan(whole ? 1 : sent_frames_)) {
    const Frame& frame = tree.frames()[id];
    const Location& location = tree.locations()[frame.location];
    update.add_frame_parent(exported_.frame(frame.parent));
    update.add_frame_module(location.module);
    update.add_frame_address(location.address);
  }
  if (!whole) update.mutable_dropped_processes()->Add(dropped_.begin(), dropped_.end());
  return update;
}

void RankRecord::mark_sent() {
  sent_modules_ = tree.modules().size();
  sent_frames_ = exported_.frames().size();
  dropped_.clear();
  tree_pss.mark_sent();
  sent_notes_ = notes;
  for (auto& [id, process] : processes) {
    if (process.has_news()) process.mark_sent();
  }
}

}  // namespace memtrace
