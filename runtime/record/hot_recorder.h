// Finds the sites that are hot, and records their blocks: see runtime/ledger/hot_blocks.h.
// These paths take no lock and hold no signal. They are sound wherever a handler interrupts them, or leaves for good.
#pragma once

#include "runtime/record/recording.h"

namespace memtrace::runtime {

// After a block has been recorded in full. If that takes too much of the thread's time, its site turns hot.
void take_heat(Process& process, const Timed& timed, std::size_t size, const void* frame);

namespace hot {

const HotSite* find_site(const HotBlocks& blocks, const void* frame, const void* caller, std::size_t size);
std::uint64_t script_key();
void record_in_new_place(HotBlocks& blocks, const HotSite& site, std::uintptr_t address, std::size_t size);
void note_peak();

// Null unless a site has been hot.
[[gnu::always_inline]] inline HotBlocks* blocks() {
  const Process* process = the_process.load(std::memory_order_acquire);
  return process == nullptr ? nullptr : process->hot.load(std::memory_order_acquire);
}

[[gnu::always_inline]] inline bool serves(const HotSite& site, const void* frame, std::size_t size) {
  return site.frame == frame && size <= site.largest.load(std::memory_order_relaxed) && site.stands() &&
         (site.script_key == 0 || site.script_key == script_key());
}

[[gnu::always_inline]] inline const HotSite* site_at(const HotBlocks& blocks, const void* frame, const void* caller,
                                                     std::size_t size) {
  if (size < this_thread.sampler.leg() || blocks.is_paused()) return nullptr;
  const HotSite* last = this_thread.heat.blocks == &blocks ? this_thread.heat.site : nullptr;
  if (last != nullptr && serves(*last, frame, size)) [[likely]]
    return last;
  return find_site(blocks, frame, caller, size);
}

// Null unless the block is in the slot that this thread used last.
[[gnu::always_inline]] inline layout::HotSlot* last_slot(const HotBlocks& blocks, const void* block) {
  layout::HotSlot* last = this_thread.heat.blocks == &blocks ? this_thread.heat.slot : nullptr;
  return HotBlocks::holds(last, reinterpret_cast<std::uintptr_t>(block)) ? last : nullptr;
}

[[gnu::always_inline]] inline layout::HotSlot* slot_holding(const HotBlocks& blocks, const void* block) {
  if (layout::HotSlot* last = last_slot(blocks, block)) [[likely]]
    return last;
  return blocks.slot_holding(reinterpret_cast<std::uintptr_t>(block));
}

[[gnu::always_inline]] inline void put(HotBlocks& blocks, layout::HotSlot& slot, layout::HotBlock block,
                                       std::int64_t rise) {
  __atomic_store_n(&slot.held.word, block.word, __ATOMIC_RELEASE);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  Heat& heat = this_thread.heat;
  if (const std::uint32_t round = blocks.round(); round != heat.round) [[unlikely]] {
    heat.room = blocks.join_round();
    heat.round = round;
  }
  heat.room -= rise;
}

[[gnu::always_inline]] inline void fill(HotBlocks& blocks, const HotSite& site, layout::HotSlot& slot,
                                        std::size_t size) {
  const auto bytes = static_cast<std::int64_t>(size);
  ++site.sum->allocations;
  site.sum->bytes += bytes;
  put(blocks, slot, layout::HotBlock::of(size, static_cast<std::uint32_t>(site.stack)), bytes);
}

[[gnu::always_inline]] inline void record(HotBlocks& blocks, const HotSite& site, void* block, std::size_t size) {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  // A large block may take either slot of its address.
  layout::HotSlot* slot =
      size >= kAlwaysRecorded ? this_thread.heat.slot : blocks.slot_for(HotBlocks::key_of(address, size));
  if (slot == nullptr || slot->address != address) [[unlikely]]
    return record_in_new_place(blocks, site, address, size);
  fill(blocks, site, *slot, size);
}

// If so, call `note_peak` before the heap shrinks. A peak ends with a free, so a block that only grows never needs it.
inline bool has_passed_peak() { return this_thread.heat.room < 0; }

[[gnu::always_inline]] inline void release(HotBlocks& blocks, layout::HotSlot& slot) {
  put(blocks, slot, {}, -slot.held.size());
}

}  // namespace hot
}  // namespace memtrace::runtime
