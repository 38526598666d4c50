#include "agent/account/pool_division.h"

#include <algorithm>

namespace memtrace::agent {
namespace {

constexpr double kBlockOverhead = 16;  // its header and its rounding, on average
constexpr double kSmallestChunk = 32;
constexpr double kMappedFrom = 128 << 10;  // glibc maps a larger block by itself, at first
constexpr Bytes kLeastApart = 16 << 10;
constexpr Bytes kTopOfHeap = 1 << 20;  // that malloc may hold without any free

struct Small {
  UsageKey key;
  Bytes requested;
  double footprint;
  bool is_mapped;
};

std::vector<Small> small_blocks_of(const ProcessView& process, const Pools& pools) {
  std::vector<Small> found;
  for (const Usage& usage : process.usage) {
    if (usage.live == 0 || (usage.kind != MemoryKind::heap && usage.kind != MemoryKind::mapped)) continue;
    const auto large = pools.large.find(key_of(usage));
    const Bytes bytes = usage.live - (large == pools.large.end() ? 0 : large->second.residency.requested);
    const double blocks = std::max(1.0, usage.live_blocks - (large == pools.large.end() ? 0 : large->second.blocks));
    if (bytes <= 0) continue;
    const auto size = static_cast<double>(bytes);
    const bool is_heap = usage.kind == MemoryKind::heap;
    found.push_back({key_of(usage), bytes,
                     is_heap ? std::max(size + kBlockOverhead * blocks, kSmallestChunk * blocks) : size,
                     !is_heap || size / blocks >= kMappedFrom});
  }
  return found;
}

Bytes take(Bytes& from, Bytes wanted) {
  const Bytes taken = std::clamp<Bytes>(wanted, 0, from);
  from -= taken;
  return taken;
}

}  // namespace

void divide_pools(const ProcessView& process, const Pools& pools, Account& account) {
  Bytes heaps = pools.main_heap + pools.arenas;
  Bytes other = pools.other;

  // Where the blocks are more than their pool, some of their pages were never touched, and each gets a share.
  const std::vector<Small> small = small_blocks_of(process, pools);
  double wanted_mapped = 0;
  for (const Small& each : small) wanted_mapped += each.is_mapped ? each.footprint : 0;
  const double mapped_share = std::min(1.0, static_cast<double>(other) / std::max(wanted_mapped, 1.0));
  const auto in_other = [&](const Small& each) { return each.is_mapped ? each.footprint * mapped_share : 0; };
  const auto in_heap = [&](const Small& each) {
    return each.key.kind == MemoryKind::heap ? each.footprint - in_other(each) : 0;
  };
  double wanted_heap = 0;
  for (const Small& each : small) wanted_heap += in_heap(each);
  const double room = static_cast<double>(heaps + other) - wanted_mapped * mapped_share;
  const double heap_share = std::clamp(room / std::max(wanted_heap, 1.0), 0.0, 1.0);
  for (const Small& each : small) {
    Bytes resident = take(other, static_cast<Bytes>(in_other(each)));
    const auto wanted = static_cast<Bytes>(in_heap(each) * heap_share);
    const Bytes from_heaps = take(heaps, wanted);
    resident += from_heaps + take(other, wanted - from_heaps);
    const bool is_apart = each.footprint >= kLeastApart || pools.large.contains(each.key);
    account[{OwnerKind::site, is_apart ? each.key.stack : kRootFrame, each.key.kind}].add({resident, each.requested});
  }

  const auto take_both = [&](Bytes wanted) {
    const Bytes from_other = pools.allocator.empty() ? take(other, wanted) : 0;
    const Bytes from_heaps = take(heaps, wanted - from_other);
    return from_other + from_heaps + take(other, wanted - from_other - from_heaps);
  };
  account[{OwnerKind::copy_on_write}].resident += take_both(process.inherited_pool);
  Bytes named = 0;  // which was there before an attach too
  for (const auto& [key, held] : account)
    named += key.owner == OwnerKind::static_data || key.owner == OwnerKind::thread_stacks ? held.resident : 0;
  account[{OwnerKind::before_attach}].resident += take_both(process.before_attach - named);

  // An allocator cannot keep more than it was given back.
  Bytes freed = process.usage.empty() ? 0 : kTopOfHeap * (1 + pools.arena_count);
  for (const Usage& usage : process.usage) {
    if (usage.kind == MemoryKind::heap) freed += std::min(usage.allocated - usage.live, INT64_MAX / 2 - freed);
  }
  const auto give = [&](OwnerKind owner, std::string_view label, Bytes bytes, std::int64_t count = 0) {
    account[{owner, kRootFrame, {}, std::string(label)}].add(
        {.resident = bytes,
         .count = count,
         .pinned_by = owner == OwnerKind::allocator ? process.pinned_by : kRootFrame});
  };
  const double part_of_arenas =
      static_cast<double>(pools.arenas) / static_cast<double>(std::max<Bytes>(1, pools.main_heap + pools.arenas));
  if (!pools.allocator.empty()) {
    give(OwnerKind::allocator, pools.allocator, std::exchange(heaps, 0) + std::exchange(other, 0));
    return;
  }
  give(OwnerKind::allocator, kArenas, take(heaps, static_cast<Bytes>(static_cast<double>(heaps) * part_of_arenas)),
       pools.arena_count);
  give(OwnerKind::allocator, kMainHeap, take(heaps, freed));
  give(OwnerKind::unknown, kMainHeap, heaps);
  give(OwnerKind::unknown, {}, other);
}

}  // namespace memtrace::agent
