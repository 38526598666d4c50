#include "runtime/record/recorder.h"

#include "runtime/record/hot_recorder.h"
#include "runtime/record/pins.h"
#include "runtime/record/recording.h"

namespace memtrace::runtime {
namespace {

// Too cheap to time, so charged at a measured flat rate.
constexpr std::int64_t kFilterMistakeNs = 10;
constexpr std::uint16_t kMistakesPerReport = 4096;

void count_filter_mistake() {
  if (++this_thread.filter_mistakes < kMistakesPerReport) return;
  this_thread.filter_mistakes = 0;
  if (settings.sampling != layout::Sampling::automatic) return;
  with_ledger([](Process& process, Ledger& ledger) {
    process.budget.charge_filter(kMistakesPerReport * kFilterMistakeNs);
    review_budget(process, ledger, kernel::clock_ns());
  });
}

void prefetch_block(std::uintptr_t address) {
  const Process* process = the_process.load(std::memory_order_acquire);
  if (Ledger* ledger = process == nullptr ? nullptr : process->ledger.load()) ledger->prefetch_block(address);
}

Range range_of(void* start, std::size_t size, StackId stack = {}) {
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  return {address, address + kernel::whole_pages(size), stack};
}

}  // namespace

float weigh_allocation(std::size_t size, const void* caller) {
  ThreadState& thread = this_thread;
  const Ledger* ledger = recording_ledger();
  if (ledger == nullptr) [[unlikely]] {
    rest(caller);
    return 0;
  }
  const std::uint64_t interval = ledger->interval();
  if (const std::int32_t pid = the_process.load()->pid; thread.seeded_for_pid != pid) {
    thread.seeded_for_pid = pid;
    thread.sampler.start(fresh_seed(), interval);
  }
  return thread.sampler.weigh(size, interval);
}

void record_allocation(void* block, std::size_t size, float weight, void* caller, const void* frame) {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  prefetch_block(address);
  record_with_stack(
      MemoryKind::heap, caller, nullptr, {address, Share{size, weight}.bytes()},
      [=](Ledger & ledger, StackId stack) __attribute__((flatten)) {
        ledger.allocate_block({address, size, weight, stack});
        measure_pins_if_asked(ledger);
      },
      [=](Process& process, const Timed& timed) {
        if (size < kAlwaysRecorded) process.budget.charge_sampling(timed.cost_ns);
        if (size >= kSmallestHot || this_thread.sampler.leg() == kSmallestHot) take_heat(process, timed, size, frame);
      });
}

[[gnu::flatten]] bool record_free(void* block, Block* freed) {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  bool found = false;
  if (address == 0) return false;
  // So that three misses of the cache overlap: the filter's, the table's, and the allocator's on the block's header.
  __builtin_prefetch(static_cast<const std::size_t*>(block) - 1, 1);
  prefetch_block(address);
  if (filters[BlockSet::heap].second_passes(address)) {
    with_ledger([&](Process&, Ledger& ledger) { found = ledger.free_block(address, freed); });
  }
  if (!found) count_filter_mistake();
  return found;
}

void undo_free(const Block& block) {
  with_ledger([&](Process&, Ledger& ledger) { ledger.restore_block(block); });
}

void record_mapping(MemoryKind kind, void* start, std::size_t size, void* caller) {
  if (recording_ledger() == nullptr) rest(caller);
  if (recording_ledger() == nullptr) {
    record_unmapping(start, size);  // it may lie over an older one
    return;
  }
  record_with_stack(kind, caller, nullptr, {reinterpret_cast<std::uintptr_t>(start), Share{size}.bytes()},
                    [=](Ledger& ledger, StackId stack) { ledger.map_range(range_of(start, size, stack)); });
}

std::optional<Unmapped> record_unmapping(void* start, std::size_t size) {
  const Range range = range_of(start, size);
  std::optional<Unmapped> unmapped;
  with_ledger([&](Process&, Ledger& ledger) {
    if (const auto stack = ledger.unmap_range(range.start, range.end)) unmapped = {*stack, ledger.stack(*stack).kind};
  });
  return unmapped;
}

void undo_unmapping(void* start, std::size_t size, StackId stack) {
  with_ledger([&](Process&, Ledger& ledger) { ledger.restore_range(range_of(start, size, stack)); });
}

void record_module_unload() {
  unwind::unwinder.count_unload();
  with_ledger([](Process&, Ledger& ledger) { ledger.forget_addresses(); });
}

SingleCharge::SingleCharge(void* function, void* caller) : outer_(this_thread.charge_to) {
  if (outer_ != nullptr || ledger_header() == nullptr) return;
  // Not in this frame, which a signal handler may jump out of.
  static unwind::StackBuffer buffer;
  static RawStack stack;
  const OwnWork own_work;
  the_process.load()->side_stacks.run([&](unwind::UnwindCache& cache) {
    stack = unwind::capture(cache, buffer, caller, function);
    this_thread.charge_frame = this;
    this_thread.charge_to = &stack;
  });
}

}  // namespace memtrace::runtime
