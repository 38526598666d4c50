#include "agent/history/process_record.h"

#include <algorithm>
#include <bit>

#include "agent/history/process_sum.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/tables_codec.h"

namespace memtrace::agent {
namespace {

constexpr std::uint64_t kOddFactor = 0x9e3779b97f4a7c15;

std::size_t hash_of(const Usage& usage) {
  const std::array<double, 9> figures{static_cast<double>(usage.stack),
                                      static_cast<double>(usage.kind),
                                      usage.allocations,
                                      usage.live_blocks,
                                      static_cast<double>(usage.allocated),
                                      static_cast<double>(usage.live),
                                      static_cast<double>(usage.at_peak),
                                      usage.live_variance,
                                      usage.at_peak_variance};
  // Every row is hashed twice for each update, and std::hash was a tenth of an agent's time.
  std::uint64_t hash = 0;
  for (const double figure : figures) hash = std::rotl(hash ^ std::bit_cast<std::uint64_t>(figure), 29) * kOddFactor;
  return hash;
}

}  // namespace

void ProcessRecord::drop_series(const SeriesKey& key) {
  if (series.erase(key) != 0) dropped_.push_back(key);
}

void ProcessRecord::condense() {
  if (usage.size() <= budget.stacks) return;
  digest_.refresh(usage, budget.stacks, [this](const Usage& each) {
    return each.at_peak + each.live > 0 && series.contains({Subject::stack, each.kind, each.stack});
  });
}

void ProcessRecord::absorb(const ProcessRecord& other) {
  std::array<bool, kMemoryKinds> other_is_larger{};
  for (std::size_t kind = 0; kind < kMemoryKinds; ++kind) {
    other_is_larger[kind] = other.facts.peaks[kind].bytes > facts.peaks[kind].bytes;
    if (other_is_larger[kind]) facts.peaks[kind] = other.facts.peaks[kind];
  }
  std::map<UsageKey, std::size_t> slots;
  for (std::size_t slot = 0; slot < usage.size(); ++slot) {
    Usage& mine = usage[slot];
    slots[key_of(mine)] = slot;
    if (!other_is_larger[index_of(mine.kind)]) continue;
    mine.at_peak = 0;
    mine.at_peak_variance = 0;
  }
  for (const Usage& theirs : other.usage) {
    const auto [slot, is_new] = slots.try_emplace(key_of(theirs), usage.size());
    if (is_new) usage.push_back({.stack = theirs.stack, .kind = theirs.kind});
    Usage& mine = usage[slot->second];
    mine.allocations += theirs.allocations;
    mine.allocations_variance += theirs.allocations_variance;
    mine.allocated += theirs.allocated;
    mine.allocated_variance += theirs.allocated_variance;
    if (!other_is_larger[index_of(mine.kind)]) continue;
    mine.at_peak += theirs.at_peak;
    mine.at_peak_variance += theirs.at_peak_variance;
  }
  forget_live_memory();
  while (!series.empty()) drop_series(SeriesKey(series.begin()->first));

  add_process(facts, tables, other.facts, other.tables);
}

void ProcessRecord::forget_live_memory() {
  for (Usage& entry : usage) {
    entry.live = 0;
    entry.live_blocks = entry.live_variance = 0;
  }
  condense();
}

void ProcessRecord::end_by_exec(Moment at_s) {
  forget_live_memory();
  tables.recent_growth.clear();
  facts.end = {EndKind::exec, std::nullopt};
  facts.end_s = at_s;
}

void ProcessRecord::encode_into(wire::Process& message, bool full_state, TreeExport& frames) const {
  protocol::encode(facts, frames, message);
  protocol::encode_tables(tables, full_state ? ProcessTables() : sent_tables_, frames, *message.mutable_tables());
  const std::vector<Usage>& rows = shown();
  for (std::size_t slot = 0; slot < rows.size(); ++slot) {
    if (!full_state && slot < sent_usage_.size() && sent_usage_[slot] == hash_of(rows[slot])) continue;
    wire::Usage& entry = *message.add_usage();
    entry.set_slot(slot);
    protocol::encode(rows[slot], frames, entry);
  }
  const auto add_series = [&](const SeriesKey& key, const Series& history) {
    wire::Series& entry = *message.add_series();
    protocol::encode(key, frames, entry);
    protocol::encode(history, full_state, entry);
  };
  for (const SeriesKey& key : dropped_) add_series(key, Series());
  for (const auto& [key, history] : series) {
    if (full_state || !history.unsent().empty()) add_series(key, history);
  }
}

void ProcessRecord::mark_sent() {
  sent_facts_ = facts;
  sent_tables_ = tables;
  sent_usage_.resize(shown().size());
  std::ranges::transform(shown(), sent_usage_.begin(), hash_of);
  dropped_.clear();
  for (auto& [key, history] : series) history.mark_sent();
}

}  // namespace memtrace::agent
