#include "runtime/ledger/names.h"

#include <algorithm>

#include "runtime/layout/module_id.h"
#include "runtime/ledger/allowance.h"

namespace memtrace::runtime {
namespace {

using layout::NameKind;

// Each region has stacks of its own, so "step 1", "step 2" and so on must soon become one.
constexpr std::ptrdiff_t kNumberedRegions = 16;
constexpr std::ptrdiff_t kNumberedLabels = 64;
// Beyond this many calls, a region is timed by the kernel's tick, which costs a fifth as much to read.
constexpr std::int64_t kPreciseCalls = 1024;

std::string_view shortened(std::string_view text) {
  return {text.data(), std::min(text.size(), sizeof(layout::NameText) - 1)};
}

std::uint64_t key_of(const Name* parent, NameKind kind, std::string_view text) {
  return XXH3_64bits_withSeed(text.data(), text.size(),
                              (parent == nullptr ? 0 : parent->key) + static_cast<std::uint64_t>(kind));
}

std::string_view without_numbers(std::string_view text, layout::NameText& room) {
  std::size_t used = 0;
  bool was_digit = false;
  for (const char letter : text) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !was_digit) room[used++] = is_digit ? '#' : letter;
    was_digit = is_digit;
  }
  return {room.data(), used};
}

std::int64_t time_of(std::int64_t call) {
  return kernel::clock_ns(call < kPreciseCalls ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);
}

}  // namespace

constinit thread_local OpenRegions open_regions;

Names* Names::create(std::uint32_t most) {
  if (!allowance::take(sizeof(Names))) return nullptr;
  auto* names = static_cast<Names*>(kernel::map(sizeof(Names), MAP_PRIVATE | MAP_ANONYMOUS));
  if (names == nullptr) {
    allowance::give_back(sizeof(Names));
    return nullptr;
  }
  syscall(SYS_madvise, names, sizeof(Names), MADV_DONTDUMP);  // which tells the agent that they are ours
  names->most_ = std::min(most, layout::kMaxNames);
  return metered = names;
}

Name* Names::with_key(std::uint64_t key) const {
  for (std::size_t place = key;; ++place) {
    Name* name = index_[place % index_.size()].load(std::memory_order_acquire);
    if (name == nullptr || name->key == key) return name;
  }
}

Name* Names::find(const Name* parent, NameKind kind, std::string_view text) const {
  text = shortened(text);
  if (Name* name = with_key(key_of(parent, kind, text))) [[likely]]
    return name;
  layout::NameText room;
  return with_key(key_of(parent, kind, without_numbers(text, room)));
}

bool Names::has_room_under(const Name* parent) const {
  return count_.load(std::memory_order_relaxed) < most_ &&
         (parent == nullptr || parent->depth < layout::kMaxRegionDepth);
}

Name* Names::add(LedgerFile& file, Name* parent, NameKind kind, std::string_view text) {
  if (Name* known = find(parent, kind, text)) return known;
  if (!has_room_under(parent)) return nullptr;
  text = shortened(text);
  layout::NameText room;
  const std::string_view pattern = without_numbers(text, room);
  const std::uint64_t family = key_of(parent, kind, pattern);
  const std::ptrdiff_t siblings = std::ranges::count(std::span(names_).first(count_), family, &Name::family);
  if (siblings >= (kind == NameKind::region ? kNumberedRegions : kNumberedLabels)) text = pattern;

  Name& name = names_[count_];
  name = {
      key_of(parent, kind, text), family, parent, parent == nullptr ? 1 : parent->depth + 1, kind, {}, nullptr, 0, {}};
  std::ranges::copy(text, name.text.begin());
  if (kind == NameKind::region) {
    const std::int32_t index =
        records_.append(file, {0, 0, kernel::clock_ns(), 0, 0, {}, parent == nullptr ? 0 : parent->number, name.text});
    if (index < 0) return nullptr;
    name.record = &records_[index];
    name.number = index + 1;
  }
  ++count_;
  std::size_t place = name.key;
  while (index_[place % index_.size()] != nullptr) ++place;
  index_[place % index_.size()].store(&name, std::memory_order_release);
  return &name;
}

void Names::move_thread_to(Name* region) {
  open_regions.innermost = region;
  if (open_regions.is_main) main_region_.store(region, std::memory_order_release);
}

void Names::enter(Name& region) {
  layout::Region& record = *region.record;
  const std::int64_t before = __atomic_fetch_add(&record.calls, 1, __ATOMIC_RELAXED);
  __atomic_store_n(&record.began_ns, time_of(before), __ATOMIC_RELAXED);
  if (before == __atomic_load_n(&record.ends, __ATOMIC_RELAXED)) {
    for (std::size_t home = 0; home < record.sums.size(); ++home)
      region.net_at_opening[home] = {record.sums[home].net, record.sums[home].net_variance};
  }
  move_thread_to(&region);
}

void Names::leave() {
  const Name& region = *open_regions.innermost;
  move_thread_to(region.parent);
  layout::Region& record = *region.record;
  __atomic_store_n(&record.ended_ns, time_of(__atomic_load_n(&record.ends, __ATOMIC_RELAXED)), __ATOMIC_RELAXED);
  __atomic_fetch_add(&record.ends, 1, __ATOMIC_RELEASE);
}

[[gnu::noinline]] void Names::charge(MemoryKind kind, std::int64_t bytes, double variance) const {
  if (index_of(kind) >= kMemoryKinds || counts_objects(kind)) return;
  const auto home = static_cast<std::size_t>(kKindFacts[index_of(kind)].home);
  for (const Name* region = region_of_thread(); region != nullptr; region = region->parent) {
    layout::RegionSum& sum = region->record->sums[home];
    const layout::Level& opening = region->net_at_opening[home];
    sum.net += bytes;
    sum.net_variance += variance;
    if (sum.net - opening.bytes <= sum.peak) continue;
    sum.peak = sum.net - opening.bytes;
    sum.peak_variance = sum.net_variance - opening.variance;
  }
}

void Names::close() {
  metered = nullptr;
  records_.close();
}

}  // namespace memtrace::runtime
