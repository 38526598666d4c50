// What the runtime keeps for each thread. It is initial-exec TLS, which never allocates, so it must stay small.
#pragma once

#include <cerrno>

#include "runtime/layout/ledger_layout.h"
#include "runtime/record/sampler.h"
#include "runtime/record/signals.h"

namespace memtrace::runtime {

class HotBlocks;
struct HotSite;
struct RawStack;

// What a device call's end needs of its beginning. It is of the present ledger if it began after that did.
struct Ticket {
  std::int64_t began_ns = 0;  // 0 if it was not recorded
  std::uint32_t stack = 0;
  std::int16_t slot = -1;
  layout::Direction direction = layout::Direction::unknown;
};

// For the blocks of hot sites.
struct Heat {
  const HotBlocks* blocks = nullptr;  // what the next two are of: the last that the thread used
  const HotSite* site = nullptr;
  layout::HotSlot* slot = nullptr;
  std::uint32_t round = 0;
  std::int64_t room = 0;     // below the heap's peak, as far as this thread knows
  std::int64_t debt_ns = 0;  // what recording blocks that could be hot has cost beyond its share
  std::int64_t charged_at_ns = 0;
  std::int64_t opened_at_ns = 0;  // a site for blocks that are not large
};

struct ThreadState {
  Sampler sampler;
  Heat heat;
  const RawStack* charge_to = nullptr;  // set inside a call whose allocations all count as that one call
  const void* charge_frame = nullptr;   // of that call
  const void* device_call_frame = nullptr;
  const void* spare_stack = nullptr;
  std::uintptr_t stack_top = 0;  // 0 if it is unknown
  std::size_t stack_size = 0;    // 0 for the main thread, whose limit may change
  std::int32_t seeded_for_pid = 0;
  std::uint32_t idle_bytes = 0;
  std::uint32_t idle_at_ms = 0;
  std::int32_t requests_until_sample = 0;
  std::uint32_t request_interval = 1;
  std::int64_t requests_paid_until_ns = 0;
  Ticket ticket;                            // for a driver that tells of a call's two ends apart
  layout::ThreadCalls* os_calls = nullptr;  // in the ledger that began at `os_calls_since_ns`
  std::int64_t os_calls_since_ns = 0;
  std::int32_t id = 0;  // the kernel's, while the process is `id_for_pid`
  std::int32_t id_for_pid = 0;
  std::uint16_t filter_mistakes = 0;
  bool in_allocator = false;    // unless a signal handler has jumped out of it
  bool is_subscribing = false;  // to CUPTI
  std::uint8_t records = 0;
  bool busy = false;  // what the thread allocates now is ours, or is already being recorded
  bool holds_lock = false;

  // A signal handler may jump out of a call that we wrap. A later call that lies no deeper on the stack shows that.
  void notice_jump(const void* frame) {
    if (signals::this_thread.is_held.load(std::memory_order_relaxed)) return;
    if (charge_to != nullptr && frame >= charge_frame) charge_to = nullptr;
    if (device_call_frame == nullptr || frame < device_call_frame) return;
    busy = false;
    device_call_frame = nullptr;
  }
};

[[gnu::visibility("hidden")]] extern constinit thread_local ThreadState this_thread;

// Marks the thread as busy with our own work, keeps signal handlers out of it, and hides its errno from the program.
// It must not span a call that the program made, which may wait for a handler to run.
class OwnWork {
 public:
  OwnWork() : was_busy_(this_thread.busy), errno_(errno) { this_thread.busy = true; }
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;
  ~OwnWork() {
    this_thread.busy = was_busy_;
    errno = errno_;
  }

 private:
  signals::Hold hold_;
  bool was_busy_;
  int errno_;
};

}  // namespace memtrace::runtime
