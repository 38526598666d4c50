#include "agent/ledger/hot_reading.h"

#include <algorithm>

#include "agent/ledger/ledger_reader.h"

namespace memtrace::agent {
namespace {

std::vector<std::uint64_t> held_blocks(const LedgerReader& ledger) {
  std::vector<std::uint64_t> words;
  for (const layout::HotSlot& slot : ledger.records_of<layout::HotSlot>()) {
    if (slot.held.word != 0) words.push_back(slot.held.word);
  }
  return words;
}

void add_allocated(Usage& usage, Bytes bytes) {
  if (bytes < 0 || __builtin_add_overflow(usage.allocated, bytes, &usage.allocated)) refuse_ledger();
}

}  // namespace

void HotReading::begin(const LedgerReader& ledger) {
  by_stack_.clear();
  for (const layout::HotSum& sum : ledger.records_of<layout::HotSum>()) {
    if (sum.allocations < 0) refuse_ledger();
    by_stack_[sum.stack].allocations += static_cast<double>(sum.allocations);
    add_allocated(by_stack_[sum.stack], sum.bytes);
  }
  held_ = held_blocks(ledger);
  for (const std::uint64_t word : held_) {
    const layout::HotBlock block{word};
    by_stack_[block.stack()].live += block.size();
    by_stack_[block.stack()].live_blocks += 1;
  }
}

void HotReading::correct(std::uint32_t slot, const layout::Stack& stack, Usage& figures) const {
  const auto found = by_stack_.find(slot);
  if (found == by_stack_.end()) return;
  const Usage& hot = found->second;
  figures.live = sane_level(std::max<Bytes>(0, figures.live - sane_level(stack.hot_bytes)) + hot.live);
  figures.live_blocks = std::max(0.0, figures.live_blocks - stack.hot_blocks) + hot.live_blocks;
  figures.allocations += hot.allocations;
  add_allocated(figures, hot.allocated);
}

void HotReading::raise_peak(const LedgerReader& ledger, bool ledger_is_unchanged, layout::Total& heap,
                            std::vector<Usage>& usage) {
  if (by_stack_.empty()) return;
  Bytes live = 0;
  for (const Usage& row : usage) live += row.kind == MemoryKind::heap ? row.live : 0;
  // Unless nothing has moved, the sum may be of blocks that were never live together.
  if (live > std::max(heap.peak, peak_) && ledger_is_unchanged && (held_.size() == 1 || held_ == held_blocks(ledger))) {
    peak_ = live;
    at_peak_.clear();
    for (const Usage& row : usage) at_peak_.push_back({row.live, row.live_variance});
  }
  if (peak_ <= heap.peak) return;
  heap.peak = peak_;
  heap.peak_at_ns = INT64_MAX;  // whoever sees it first takes that for the present
  at_peak_.resize(usage.size());
  for (std::size_t row = 0; row < usage.size(); ++row) {
    if (usage[row].kind != MemoryKind::heap) continue;
    usage[row].at_peak = at_peak_[row].live;
    usage[row].at_peak_variance = at_peak_[row].variance;
  }
}

}  // namespace memtrace::agent
