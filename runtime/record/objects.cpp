#include "runtime/record/objects.h"

#include "runtime/record/recorder.h"
#include "runtime/record/recording.h"

namespace memtrace::runtime {
namespace {

// A thread may record one request in this time, which is about 0.5% of it, and may save up for two seconds.
constexpr std::int64_t kRequestPeriodNs = 250'000;
constexpr std::int64_t kRequestCreditNs = 2'000'000'000;
constexpr std::uint32_t kWidestRequestInterval = 1024;
constexpr std::int32_t kIdleRequests = 64;
constexpr std::uint64_t kBytesOfHandle = 1024;  // to weigh its stack against those of memory

void release(std::uintptr_t key, BlockSet set) {
  if (key == 0 || !filters[set].first_passes(key) || !filters[set].second_passes(key)) return;
  with_ledger([=](Process&, Ledger& ledger) { ledger.free_block(key, nullptr, set); });
}

}  // namespace

float weigh_request() {
  ThreadState& thread = this_thread;
  const auto weight = static_cast<float>(thread.request_interval);
  if (recording_ledger() == nullptr) {
    thread.requests_until_sample = kIdleRequests;
    return 0;
  }
  thread.requests_until_sample = 0;
  if (settings.sampling == layout::Sampling::exact) return 1;

  const std::int64_t now_ns = kernel::clock_ns();
  thread.requests_paid_until_ns = std::clamp(thread.requests_paid_until_ns + kRequestPeriodNs,
                                             now_ns - kRequestCreditNs, now_ns + 8 * kRequestPeriodNs);
  const std::uint32_t interval =
      thread.requests_paid_until_ns > now_ns ? thread.request_interval * 2 : thread.request_interval / 2;
  thread.request_interval = std::clamp(interval, 1U, kWidestRequestInterval);
  if (thread.request_interval > 1) {
    const double skipped = logarithm(thread.sampler.random().uniform()) / logarithm(1 - 1.0 / thread.request_interval);
    thread.requests_until_sample = 1 + static_cast<std::int32_t>(skipped);
  }
  return weight;
}

void record_handle(std::uintptr_t handle, float weight, void* function, void* caller) {
  if (handle == 0 || this_thread.busy || recording_ledger() == nullptr) return;
  record_with_stack(MemoryKind::mpi_object, caller, function, {handle, Share{kBytesOfHandle, weight}.bytes()},
                    [=](Ledger& ledger, StackId stack) {
                      ledger.allocate_block({handle, 1, weight, stack}, BlockSet::handles);
                    });
}

void record_handle_release(std::uintptr_t handle) { release(handle, BlockSet::handles); }

void move_handle_record(std::uintptr_t from, std::uintptr_t to) {
  const FreeFilter& filter = filters[BlockSet::handles];
  if (from == 0 || !filter.first_passes(from) || !filter.second_passes(from)) return;
  with_ledger([=](Process&, Ledger& ledger) { ledger.move_handle(from, to); });
}

void record_pool_block(const void* block, std::size_t size, void* caller) {
  if (block == nullptr || this_thread.sampler.skips(size) || this_thread.busy) return;
  const float weight = weigh_allocation(size, caller);
  if (weight == 0) return;
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  record_with_stack(MemoryKind::pool, caller, nullptr, {address, Share{size, weight}.bytes()},
                    [=](Ledger& ledger, StackId stack) {
                      ledger.allocate_block({address, size, weight, stack}, BlockSet::pool);
                    });
}

void record_pool_free(const void* block) { release(reinterpret_cast<std::uintptr_t>(block), BlockSet::pool); }

void record_pool_reset(const void* start, std::size_t size) {
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t end = address + std::min(size, UINTPTR_MAX - address);
  with_ledger([=](Process&, Ledger& ledger) { ledger.free_pool_blocks(address, end); });
}

void record_mark(const char* name) {
  if (name == nullptr || open_ledger() == nullptr) return;
  with_ledger([=](Process&, Ledger& ledger) { ledger.mark(name); });
}

}  // namespace memtrace::runtime
