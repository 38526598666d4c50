#include "runtime/ledger/hot_blocks.h"

#include "runtime/ledger/accounts.h"

namespace memtrace::runtime {
namespace {

// Settling reads every slot.
constexpr std::array<std::uint32_t, 2> kMostSlots{2048, layout::kMaxHotSlots - 2048};

// While new peaks come faster than this, one that passes the last by less than the slack is not noted.
constexpr std::int64_t kRapidPeaksNs = 200'000;
constexpr std::int64_t kPeakPerSlack = 128;

std::size_t class_of(std::uint64_t size) { return size >= kAlwaysRecorded ? 1 : 0; }

}  // namespace

HotBlocks* HotBlocks::create(layout::Header& header, FreeFilter& filter) {
  if (!allowance::take(sizeof(HotBlocks))) return nullptr;
  auto* hot = static_cast<HotBlocks*>(kernel::map(sizeof(HotBlocks), MAP_PRIVATE | MAP_ANONYMOUS));
  if (hot == nullptr) {
    allowance::give_back(sizeof(HotBlocks));
    return nullptr;
  }
  syscall(SYS_madvise, hot, sizeof(HotBlocks), MADV_DONTDUMP);  // which tells the agent that they are ours
  hot->switches_ = &header.switches;
  hot->filter_ = &filter;
  filter.expect_hot_slots(true);
  return hot;
}

[[gnu::noinline]] bool HotBlocks::aim(layout::HotSlot& slot, std::uintptr_t address) {
  if (!filter_->add_hot(address)) return false;
  const std::uintptr_t last = slot.address;
  __atomic_store_n(&slot.address, address, __ATOMIC_RELAXED);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (last != 0) filter_->remove_hot(last);
  return true;
}

void HotBlocks::open_site(LedgerFile& file, const HotSite& site, const void* caller) {
  const auto known = std::span(sites_).first(sums_.size());
  const auto same = std::ranges::find_if(known, [&](const HotSite& each) {
    return each.frame == site.frame && each.stack == site.stack && each.script_key == site.script_key &&
           each.words == site.words;
  });
  auto& set = open_sites_[set_of(site.frame, caller)];
  const auto* const found = same == known.end() ? nullptr : &*same;
  const auto way = std::ranges::find_if(set, [=](const auto& open) { return open == nullptr || open == found; });
  if (way == set.end()) return;
  const std::ptrdiff_t index =
      found != nullptr ? same - known.begin() : sums_.append(file, {static_cast<std::uint32_t>(site.stack), 0, 0});
  if (index < 0) return;
  HotSite& kept = sites_[index];
  if (found == nullptr) {
    kept.frame = site.frame;
    kept.sum = &sums_[index];
    kept.script_key = site.script_key;
    kept.stack = site.stack;
    kept.has_many_words = site.has_many_words;
    kept.words = site.words;
  }
  kept.largest = std::max(kept.largest.load(), site.largest.load());
  way->store(&kept, std::memory_order_release);
}

void HotBlocks::close_sites() {
  for (auto& set : open_sites_) {
    for (auto& way : set) {
      if (way.load(std::memory_order_relaxed) != nullptr) way.exchange(nullptr)->largest = 0;
    }
  }
}

bool HotBlocks::has_slots_for(std::uint64_t size) const {
  return slot_counts_[class_of(size)] < kMostSlots[class_of(size)];
}

layout::HotSlot* HotBlocks::add_slot(LedgerFile& file, std::uintptr_t address, std::uint64_t size) {
  const std::int32_t number = has_slots_for(size) ? slots_.append(file, {}) : -1;
  if (number < 0) {
    slot_counts_[class_of(size)] = kMostSlots[class_of(size)];
    if (size < kAlwaysRecorded) close_sites();  // sampling costs less than recording each
    return nullptr;
  }
  ++slot_counts_[class_of(size)];
  const std::uint64_t key = key_of(address, size);
  std::size_t index = home_of(key);
  while (index_[index].key != 0) index = (index + 1) % index_.size();
  index_[index].slot = &slots_[number];
  index_[index].key.store(key, std::memory_order_release);
  return &slots_[number];
}

void HotBlocks::settle(const CallTable& calls, layout::Header& header, bool thoroughly) {
  if (!thoroughly && !is_unsettled_.load(std::memory_order_acquire)) return;
  is_unsettled_ = false;
  Accounts accounts(header);
  const auto account = [&](layout::HotBlock block, int sign) {
    if (block.word == 0 || block.stack() >= calls.size()) return;
    layout::Stack& stack = calls[StackId(block.stack())];
    accounts.change(stack, sign * block.size(), 0, sign);
    stack.hot_bytes += sign * block.size();
    stack.hot_blocks += sign;
  };
  layout::HotBlock largest{};
  for_each_slot([&](layout::HotSlot& slot) {
    const layout::HotBlock held{__atomic_load_n(&slot.held.word, __ATOMIC_RELAXED)};
    if (held.word == slot.settled.word) return;
    account(std::exchange(slot.settled, held), -1);
    account(held, 1);
    if (held.size() > largest.size()) largest = held;
    is_unsettled_.store(true, std::memory_order_relaxed);  // its thread may change it again before the next round
  });
  accounts.note_peak(MemoryKind::heap, largest.word == 0 ? std::nullopt : std::optional(StackId(largest.stack())));
}

void HotBlocks::begin_round(const layout::Header& header) {
  const layout::Total& heap = header.totals[index_of(MemoryKind::heap)];
  room_.store(heap.peak - heap.live + slack_, std::memory_order_relaxed);
  round_.store(round() + 1, std::memory_order_release);
}

void HotBlocks::widen_slack(const layout::Header& header, std::int64_t now_ns) {
  const bool is_rapid = now_ns - std::exchange(passed_peak_at_ns_, now_ns) < kRapidPeaksNs;
  slack_ = is_rapid ? std::min(slack_ * 2 + 64, header.totals[index_of(MemoryKind::heap)].peak / kPeakPerSlack) : 0;
}

std::size_t HotBlocks::bytes() const {
  return sizeof open_sites_ + std::min(sizeof index_, slots_.size() * kernel::whole_pages(1)) +
         sums_.size() * sizeof(HotSite);
}

void HotBlocks::close() {
  close_sites();
  sums_.close();
  slots_.close();
  filter_->expect_hot_slots(false);
}

}  // namespace memtrace::runtime
