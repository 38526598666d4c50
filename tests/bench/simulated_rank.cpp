#include "simulated_rank.h"

#include "agent/history/rank_brief.h"
#include "agent/history/rank_outline.h"
#include "share/lib/job/rescue.h"

namespace memtrace::simulated {
namespace {

constexpr int kStacks = 4000;  // LAMMPS has about 3,500
constexpr int kBusyStacks = 200;

}  // namespace

Rank::Rank(int seed, int ranks, double started_s)
    : ranks_(ranks),
      size_((Bytes{160} << 20) + seed % 3 * (Bytes{40} << 20)),
      random_(seed),
      record_(protocol::history_budget(ranks)),
      process_(&record_.processes.at(record_.add_process())),
      history_(protocol::history_budget(ranks).series) {
  record_.facts.start_s = record_.facts.end_s = process_->facts.start_s = started_s;
  process_->facts.command = "simulated";
  process_->facts.has_ledger = true;
  record_.facts.own_is_apart = true;
  Limits& limits = record_.tables.limits.emplace_back();
  limits.limit = kNodeLimit;
  limits.source = LimitSource::cgroup;
  CallTree& tree = record_.tree;
  const ModuleIndex module = tree.add_module({kModuleId, "/simulated/app"});
  std::mt19937 code(1);
  for (int stack = 0; stack < kStacks; ++stack) {
    auto frame = static_cast<FrameId>(code() % tree.frames().size());
    for (int depth = 0; depth < 3; ++depth)
      frame = tree.add_frame(frame, tree.add_location({module, code() % kUsualLines + 1}));
    process_->usage.push_back({.stack = frame});
    allocate(process_->usage.back(), stack < kBusyStacks ? 1 << 20 : 4096);
  }
}

void Rank::allocate(Usage& usage, int largest) {
  usage.live = usage.at_peak = static_cast<Bytes>(random_() % largest);
  usage.allocated += usage.live;
  usage.live_blocks = 1;
  ++usage.allocations;
}

Usage& Rank::usage_at(int line) {
  CallTree& tree = record_.tree;
  const FrameId stack = tree.add_frame(kRootFrame, tree.add_location({0, static_cast<std::uint64_t>(line)}));
  const auto known = std::ranges::find(process_->usage, stack, &Usage::stack);
  if (known != process_->usage.end()) return *known;
  return process_->usage.emplace_back(Usage{.stack = stack, .allocations = 1, .live_blocks = 1});
}

void Rank::leak(int line, double from_s, double bytes_per_s) {
  std::tie(leaking_line_, leak_from_s_, leak_per_s_) = std::tie(line, from_s, bytes_per_s);
}

void Rank::take_reading(double time_s, Bytes resident) {
  const double now_s = record_.facts.start_s + time_s;
  record_.facts.end_s = process_->facts.end_s = now_s;
  history_.take_levels(*process_, record_.tree, time_s);
  history_.observe(*process_, time_s);
  levels_.follow_growth(*process_, now_s);
  climbs_.follow(*process_, now_s);
  record_.tree_pss.observe(time_s, resident);
  record_.facts.tree_pss.raise(resident, now_s);
  record_.facts.node_pss.raise(resident * ranks_on_node(ranks_), now_s);
  likeness_ = gauge_.look(record_, now_s);
  record_.facts.likeness = likeness_.whole;
}

void Rank::advance(double to_s, int readings) {
  const double from_s = record_.facts.end_s - record_.facts.start_s;
  for (int reading = 1; reading <= readings; ++reading) {
    const double time_s = from_s + (to_s - from_s) * reading / readings;
    const auto leaked = static_cast<Bytes>(std::max(0.0, time_s - leak_from_s_) * leak_per_s_);
    if (leaked > 0) {
      Usage& leak = usage_at(leaking_line_);
      leak.live = leak.at_peak = leak.allocated = leaked;
    }
    for (int stack = 0; stack < kBusyStacks; ++stack) allocate(process_->usage[stack], 1 << 20);
    take_reading(time_s, size_ + leaked - static_cast<Bytes>(random_() % (4 << 20)));
  }
  process_->condense();
}

void Rank::fill(Bytes bytes, double time_s, const std::vector<Danger>& dangers) {
  Usage& usage = usage_at(kFillingLine);
  usage.live = usage.at_peak = usage.allocated = bytes;
  record_.tables.dangers = dangers;
  take_reading(time_s, size_ + bytes);
  process_->condense();
}

wire::Update Rank::brief() const { return agent::encode_brief(record_, job::RescueSlot::kMostBytes); }

// The whole comes first, since it numbers every frame that the changes have.
Rank::Updates Rank::take_updates() {
  Updates updates{record_.encode_update(true).SerializeAsString(), record_.encode_update(false).SerializeAsString(),
                  agent::encode_outline(record_).SerializeAsString()};
  record_.mark_sent();
  return updates;
}

}  // namespace memtrace::simulated
