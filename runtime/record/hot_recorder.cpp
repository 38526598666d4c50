#include "runtime/record/hot_recorder.h"

namespace memtrace::runtime {
namespace {

// A program that uses its blocks never comes near this share, and keeps its whole stacks.
constexpr std::int64_t kTimePerCost = 10;
constexpr std::int64_t kHotDebtNs = 1'000'000;
constexpr std::int64_t kDebtPerSiteNs = 50'000;
constexpr std::int64_t kShortLegsForNs = 1'000'000'000;
constexpr std::uint64_t kLargestHot = std::uint64_t{1} << 40;

// Of what tells a site apart, beside its native frames. It is 0 in a program without Python and without regions.
std::uint64_t key_of(std::span<const ScriptFrame> script) {
  const Names* names = the_process.load()->names;
  std::uint64_t key = names == nullptr ? 0 : reinterpret_cast<std::uintptr_t>(names->region_of_thread()) | 1;
  for (const ScriptFrame& frame : script) key = ((key + frame.identity + frame.offset) * 0x9e37'79b9'7f4a'7c15) | 1;
  return key;
}

[[gnu::noinline]] bool open_site(Process& process, const Timed& timed, std::size_t size, const void* frame) {
  RawStack stack = timed.stack.innermost(HotSite::kFrames);
  stack.region = timed.stack.region;
  HotSite site{.frame = frame,
               .largest = std::min<std::uint64_t>(size * 2, kLargestHot),
               .sum = nullptr,
               .script_key = key_of(stack.script),
               .stack = {},
               .has_many_words = false,
               .words = {}};
  unwind::StackMemo::Entry read;
  if (!unwind::unwinder.learn(timed.cache, stack, frame, read) || read.word_count > site.words.size()) return false;
  site.has_many_words = read.word_count > HotSite::kFrames;
  site.words.fill({read.words[0].place, read.words[0].value});
  for (std::size_t i = 0; i < read.word_count; ++i) site.words[i] = {read.words[i].place, read.words[i].value};

  std::optional<StackId> id = process.ledger.load()->find_stack(stack.key(MemoryKind::heap));
  if (!id) id = add_stack(process, stack, MemoryKind::heap, {0, INT64_MAX}, timed.lock);
  if (!id) return false;
  site.stack = *id;
  process.ledger.load()->open_hot_site(site, stack.addresses[0]);
  process.hot = process.ledger.load()->hot_blocks();
  return process.hot != nullptr;
}

}  // namespace

[[gnu::noinline]] void take_heat(Process& process, const Timed& timed, std::size_t size, const void* frame) {
  Heat& heat = this_thread.heat;
  if (timed.now_ns - heat.opened_at_ns > kShortLegsForNs) this_thread.sampler.set_leg(kAlwaysRecorded);
  const bool is_large = size >= kAlwaysRecorded;
  const bool is_sampled_widely = process.ledger.load()->interval() >= Budget::kWidestInterval;
  if (size < kSmallestHot || !process.budget.is_spent() || (!is_large && !is_sampled_widely)) return;

  const std::int64_t passed_ns = timed.now_ns - std::exchange(heat.charged_at_ns, timed.now_ns);
  heat.debt_ns = std::max<std::int64_t>(0, heat.debt_ns - passed_ns / kTimePerCost) + timed.cost_ns;
  if (heat.debt_ns < kHotDebtNs) return;
  heat.debt_ns = kHotDebtNs - kDebtPerSiteNs;
  const HotBlocks* blocks = process.hot;
  if (this_thread.charge_to != nullptr || (blocks != nullptr && !blocks->has_slots_for(size))) return;
  if (!open_site(process, timed, size, frame) || is_large) return;
  heat.opened_at_ns = timed.now_ns;
  this_thread.sampler.set_leg(kSmallestHot);
}

namespace hot {

[[gnu::noinline]] const HotSite* find_site(const HotBlocks& blocks, const void* frame, const void* caller,
                                           std::size_t size) {
  Heat& heat = this_thread.heat;
  if (heat.blocks != &blocks) {
    heat.site = nullptr;
    heat.slot = nullptr;
    heat.round = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    heat.blocks = &blocks;
  }
  const HotSite* site = blocks.site_at(frame, caller, [=](const HotSite& each) { return serves(each, frame, size); });
  if (site != nullptr) heat.site = site;
  return site;
}

[[gnu::noinline]] std::uint64_t script_key() {
  std::array<ScriptFrame, RawStack::script_frames_of(HotSite::kFrames)> frames;
  RawStack stack;
  unwind::python.capture(frames, stack);
  return key_of(stack.script);
}

[[gnu::noinline]] void record_in_new_place(HotBlocks& blocks, const HotSite& site, std::uintptr_t address,
                                           std::size_t size) {
  const auto with_own_ledger = [&](auto change) {
    with_ledger([&](Process&, Ledger& ledger) {
      if (ledger.hot_blocks() == &blocks) change(ledger);
    });
  };
  layout::HotSlot* slot = blocks.slot_for(HotBlocks::key_of(address, size));
  if (slot == nullptr) with_own_ledger([&](Ledger& ledger) { slot = ledger.add_hot_slot(address, size); });
  if (slot != nullptr && (slot->address == address || blocks.aim(*slot, address))) {
    this_thread.heat.slot = slot;
    return fill(blocks, site, *slot, size);
  }
  with_own_ledger([&](Ledger& ledger) { ledger.allocate_block({address, size, 1, site.stack}); });
}

[[gnu::noinline]] void note_peak() {
  with_ledger([](Process&, Ledger& ledger) {
    if (ledger.hot_blocks() != nullptr) ledger.hot_blocks()->widen_slack(ledger.header(), kernel::clock_ns());
    ledger.settle();
  });
}

}  // namespace hot
}  // namespace memtrace::runtime
