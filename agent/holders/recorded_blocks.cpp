#include "agent/holders/recorded_blocks.h"

#include <algorithm>

#include "agent/holders/snapshot.h"

namespace memtrace::agent::holders {
namespace {

template <typename Slot, typename Visit>
void read_slots(const RemoteMemory& memory, Address slots, std::uint64_t first, std::uint64_t end, Visit visit) {
  constexpr std::uint64_t kMostSlots = 1 << 28;
  if (first > end || end > kMostSlots) refuse_ledger();
  std::vector<Slot> buffer;
  for (; first < end; first += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(end - first, 8192));
    if (!memory.read(slots + first * sizeof(Slot), buffer.data(), buffer.size() * sizeof(Slot))) refuse_ledger();
    std::ranges::for_each(buffer, visit);
  }
}

}  // namespace

std::vector<Recorded> read_recorded(const RemoteMemory& memory, const LedgerReader& ledger) {
  std::vector<Recorded> found;
  const auto add = [&](Address start, Address size, float weight, std::uint32_t stack, bool is_mapping) {
    if (start != 0 && start < kAddressEnd && size != 0 && size < kAddressEnd - start && weight >= 1 && weight < 1e12F)
      found.push_back({{start, start + size}, weight, stack, is_mapping});
  };
  const auto heap = memory.get<layout::TableHead>(ledger.header().block_tables.heap);
  read_slots<layout::HeapSlot>(memory, heap.slots, 0, heap.capacity, [&](const layout::HeapSlot& slot) {
    add(slot.address, slot.size, slot.weight, slot.stack, false);
  });
  for (const layout::HotSlot& slot : ledger.records_of<layout::HotSlot>())
    add(slot.address, slot.held.size(), 1, slot.held.stack(), false);

  const auto mappings = memory.get<layout::TableHead>(ledger.header().block_tables.mappings);
  const auto add_mapping = [&](const layout::MappingSlot& slot) {
    add(slot.start, slot.end - slot.start, 1, slot.stack, true);
  };
  read_slots<layout::MappingSlot>(memory, mappings.slots, 0, mappings.gap, add_mapping);
  read_slots<layout::MappingSlot>(memory, mappings.slots, mappings.gap + mappings.capacity - mappings.used,
                                  mappings.capacity, add_mapping);
  return found;
}

void sort_recorded(std::vector<Recorded>& recorded) {
  const auto key = [](const Recorded& block) { return std::pair(block.start, block.is_mapping); };
  std::ranges::sort(recorded, {}, key);
  const auto is_same = [&](const Recorded& a, const Recorded& b) { return key(a) == key(b); };
  recorded.erase(std::unique(recorded.begin(), recorded.end(), is_same), recorded.end());
}

const Recorded* recorded_at(const std::vector<Recorded>& recorded, Address start) {
  const auto found = std::ranges::lower_bound(recorded, start, {}, &Recorded::start);
  return found != recorded.end() && found->start == start ? &*found : nullptr;
}

}  // namespace memtrace::agent::holders
