#include "runtime/ledger/blocks.h"

#include <algorithm>

namespace memtrace::runtime {
namespace {

constexpr std::uint64_t kFinestThinning = 16;
constexpr std::uint64_t kWidestThinning = std::uint64_t{1} << 32;

float weight_at_floor(const Block& block, std::uint64_t floor) {
  return std::max(
      block.weight,
      whole_weight(block.size, static_cast<double>(floor) / static_cast<double>(std::max<std::uint64_t>(block.size, 1)),
                   0.5));
}

}  // namespace

Blocks::Blocks(MemoryKind kind, FreeFilter& filter, const CallTable& calls, LargeBlocks& large, Ages& ages,
               layout::Header& header)
    : kind_(kind), filter_(filter), calls_(calls), large_(large), ages_(ages), header_(header) {}

void Blocks::account(const Block& block, int sign) {
  layout::Stack& stack = calls_[block.stack];
  const Share share = block.share();
  Accounts(header_).change(stack, sign * share.bytes(), sign * share.variance(), sign * share.weight);
  ages_.change(stack, block.born, sign * share.bytes());
}

void Blocks::release(const Block& block) {
  account(block, -1);
  if (kind_ != MemoryKind::heap || block.size < kAlwaysRecorded) return;
  large_.remove(block.key, block.size);
  large_ranges_.erase_overlapping(block.key, block.key + 1, [](const Range&) {});
}

// As it leaves the table.
void Blocks::forget(const Block& block) {
  release(block);
  ages_.count_freed(calls_[block.stack], block.born, block.share().bytes());
  if (block.weight != 1) ++header_.sampled_frees;
  filter_.remove(block.key);
}

void Blocks::add(const Block& block) {
  Block* place = table_.place_for(block.key);
  if (place == nullptr) {
    header_.count(layout::Loss::no_room_for_block);
    return;
  }
  if (place->key == 0) {
    table_.fill(*place, block);
    filter_.add(block.key);
  } else {
    // It was freed behind our back, unless it is a handle: MPI hands out one group many times.
    if (kind_ != MemoryKind::mpi_object) header_.count(layout::Loss::missed_free);
    release(*place);
    *place = block;
  }
  account(block, 1);
  Accounts(header_).note_peak(kind_, StackId{block.stack});
  if (kind_ != MemoryKind::heap || block.size < kAlwaysRecorded) return;
  large_.add(block.key, block.size, block.stack);
  large_ranges_.erase_overlapping(block.key, block.key + block.size, [](const Range&) {});
  static_cast<void>(large_ranges_.insert({block.key, block.key + block.size, block.stack}));
}

std::optional<Range> Blocks::holding(std::uintptr_t address, std::uint64_t reach) const {
  constexpr std::uintptr_t kAlignment = 16;
  if (const Range* large = large_ranges_.find(address)) return *large;
  const std::uintptr_t lowest = address - std::min({reach, kAlwaysRecorded, address});
  for (std::uintptr_t start = address & ~(kAlignment - 1); start > lowest; start -= kAlignment) {
    if (!filter_.stretch_passes(start)) {
      start &= ~(FreeFilter::kStretch - 1);
      if (start == 0) break;
      continue;
    }
    const Block* block = filter_.first_passes(start) && filter_.second_passes(start) ? table_.find(start) : nullptr;
    if (block == nullptr) continue;
    if (address - start >= block->size) break;
    return Range{start, start + block->size, block->stack};
  }
  return std::nullopt;
}

bool Blocks::remove(std::uintptr_t address, Block* removed) {
  Block* block = table_.find(address);
  if (block == nullptr) return false;
  if (removed != nullptr) *removed = *block;
  forget(*block);
  table_.erase(*block);
  return true;
}

void Blocks::move(std::uintptr_t from, std::uintptr_t to) {
  Block* block = table_.find(from);
  if (block == nullptr) return;
  Block moved = *block;
  moved.key = to;
  release(*block);
  table_.erase(*block);
  filter_.remove(from);
  add(moved);
}

// It takes time for the range or for the table, whichever is smaller, and cannot fail.
void Blocks::remove_within(std::uintptr_t start, std::uintptr_t end) {
  if (table_.size() == 0) return;
  if (end - start < table_.slots()) {
    for (std::uintptr_t address = start; address < end; ++address) {
      if (filter_.first_passes(address)) remove(address, nullptr);
    }
    return;
  }
  const bool is_oversized = table_.slots() > 16 * (table_.size() + 64);
  table_.erase_if([&](const Block& block) {
    if (block.key < start || block.key >= end) return false;
    forget(block);
    return true;
  });
  if (is_oversized) table_.rebuild();
}

bool Blocks::admits(Block& block, Random& random) {
  if (floor_ == 0) [[likely]]
    return true;
  if (table_.size() < floor_ends_at_) floor_ = 0;
  const float weight = weight_at_floor(block, floor_);
  return random.uniform() * weight <= std::exchange(block.weight, weight);
}

void Blocks::close() {
  table_.clear();
  large_ranges_.clear();
  refill_filter();
}

// Large blocks are never thinned, so they do not count towards the target.
std::uint64_t Blocks::interval_that_keeps(std::size_t target, std::uint64_t interval) const {
  for (interval = std::max(interval, kFinestThinning); interval < kWidestThinning; interval *= 2) {
    double kept = 0;
    table_.for_each([&](const Block& block) {
      if (block.size >= kAlwaysRecorded) return;
      // An upper bound on the chance of being kept, without the cost of an exponential.
      kept += std::min(1.0, block.weight * static_cast<double>(footprint(block.size)) / static_cast<double>(interval));
    });
    if (kept <= static_cast<double>(target)) break;
    // The count falls no faster than the interval grows, so these doublings need no trial.
    for (std::size_t excess = static_cast<std::size_t>(kept) / target; excess > 2; excess /= 2) interval *= 2;
  }
  return interval;
}

// Any weight is fair, since the chance to survive follows from it.
template <typename NewWeight>
void Blocks::reweigh(NewWeight new_weight, Random& random) {
  table_.erase_if([&](Block& block) {
    const float weight = std::max(block.weight, new_weight(block));
    if (random.uniform() * weight > block.weight) {
      release(block);
      return true;
    }
    account(block, -1);
    block.weight = weight;
    account(block, 1);
    return false;
  });
  Accounts(header_).note_peak(kind_);
  table_.rebuild();
  refill_filter();
}

[[gnu::noinline]] std::uint64_t Blocks::thin(std::size_t target, std::uint64_t interval, Random& random) {
  interval = interval_that_keeps(target, interval);
  reweigh([=](const Block& block) { return whole_weight(block.size, 1 / chance_of(block.size, interval), 0.5); },
          random);
  return interval;
}

[[gnu::noinline]] void Blocks::raise_floor(std::size_t target, Random& random) {
  const auto expected_to_stay = [this] {
    double kept = 0;
    table_.for_each([&](const Block& block) { kept += block.weight / weight_at_floor(block, floor_); });
    return kept;
  };
  floor_ = std::max<std::uint64_t>(floor_, kind_ == MemoryKind::mpi_object ? 1 : kAlwaysRecorded);
  while (expected_to_stay() > static_cast<double>(target)) floor_ *= 2;
  floor_ends_at_ = target / 4;
  reweigh([this](const Block& block) { return weight_at_floor(block, floor_); }, random);
}

void Blocks::refill_filter() {
  if (!filter_.was_used() || (table_.size() == 0 && filter_.discard())) return;
  const PageArray<FreeFilter> fresh(1);
  if (fresh.size() == 0) return;
  table_.for_each([&](const Block& block) { fresh[0].add(block.key); });
  filter_.become(fresh[0]);
}

}  // namespace memtrace::runtime
