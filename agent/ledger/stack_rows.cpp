#include "agent/ledger/stack_rows.h"

#include <algorithm>

#include "agent/ledger/ledger_reader.h"

namespace memtrace::agent {

std::vector<StackRows::Own>::const_iterator StackRows::first_from(std::uint32_t slot) const {
  if (slot < own_.size() && own_[slot].slot == slot) return own_.begin() + slot;  // none before it is folded
  return std::ranges::lower_bound(own_, slot, {}, &Own::slot);
}

std::uint32_t StackRows::row_for(UsageKey key, Reading& reading) {
  const auto [entry, is_new] = rows_.try_emplace(key, reading.usage.size());
  if (is_new) {
    reading.usage.push_back({.stack = key.stack, .kind = key.kind});
    reading.room.take_row();
  }
  return entry->second;
}

std::uint32_t StackRows::place(std::uint32_t slot, const layout::Stack& stack, const Usage& figures, Reading& reading) {
  const auto known = first_from(slot);
  if (known != own_.end() && known->slot == slot) {
    if (known->frame != stack.frame || reading.usage[known->row].kind != stack.kind) refuse_ledger();
    return known->row;
  }
  if (stack.frame != 0 && reading.room.has_room_for_stack(figures))
    return own_.insert(known, {slot, stack.frame, row_for({reading.code.whole(stack.frame), stack.kind}, reading)})
        ->row;
  if (stack.frame == 0) return own_.insert(known, {slot, 0, row_for({kRootFrame, stack.kind}, reading)})->row;

  const layout::Frame innermost = reading.code.frame_at(stack.frame);
  const Caller caller{innermost.address, innermost.module, stack.kind};
  if (const auto found = callers_.find(caller); found != callers_.end()) return found->second;
  if (!reading.room.has_room_for_caller(figures)) return row_for({kRootFrame, stack.kind}, reading);
  return callers_[caller] = row_for({reading.code.alone(innermost), stack.kind}, reading);
}

std::optional<std::uint32_t> StackRows::own_row(std::uint32_t slot) const {
  const auto known = first_from(slot);
  return known != own_.end() && known->slot == slot ? std::optional(known->row) : std::nullopt;
}

std::uint32_t StackRows::folded_row(const layout::Frame& innermost, MemoryKind kind) const {
  const auto caller = callers_.find({innermost.address, innermost.module, kind});
  return caller != callers_.end() ? caller->second : rows_.at({kRootFrame, kind});
}

}  // namespace memtrace::agent
