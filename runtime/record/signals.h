// Keeps the program's signal handlers out of our own work, since a handler may never return, or block, or need its
// own stack. A signal that comes meanwhile is delivered as that work ends, with all that the kernel said of it.
//
// The kernel's mask would do, but its two system calls cost several times what recording a block does. So a handler is
// installed behind a relay, which sets the mask only if its signal really comes. Once any handler is not, or may not
// be, every piece of work sets the mask.
#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>

namespace memtrace::runtime::signals {

struct ThreadState {
  std::uint64_t programs_mask = 0;  // while `is_masked`
  std::atomic<bool> is_held = false;
  std::atomic<bool> is_masked = false;
};

#pragma GCC visibility push(hidden)
extern constinit thread_local ThreadState this_thread;
extern std::atomic<bool> is_masking;
extern std::atomic<std::int32_t> holds_until_check;
#pragma GCC visibility pop

// The child of a vfork shares our memory, but not its parent's handlers. So only the last process to call this relays.
void note_own_process(pid_t process);
// From now on, every hold sets the mask, and no more handlers go behind the relay.
void always_mask();

// Whether it is a handler that a hold must keep out.
bool could_interrupt(int number, sighandler_t handler);
// Whether `install` would put it behind the relay.
bool can_relay(int number, sighandler_t handler, int flags);
// Does what sigaction does, through `real`. The program never sees the relay.
int install(int (*real)(int, const struct sigaction*, struct sigaction*), int number, const struct sigaction* action,
            struct sigaction* old);
// The program's handler, if `installed` is the relay.
sighandler_t programs_handler(int number, sighandler_t installed);

// While one lives, no handler runs on this thread but those of faults, which cannot wait.
class Hold {
 public:
  Hold() : is_outermost_(!this_thread.is_held.load(std::memory_order_relaxed)) {
    if (!is_outermost_) return;
    const std::int32_t holds = holds_until_check.load(std::memory_order_relaxed);
    if (holds <= 0 || is_masking.load(std::memory_order_relaxed)) [[unlikely]] {
      check_and_mask();
    } else {
      holds_until_check.store(holds - 1, std::memory_order_relaxed);
    }
    this_thread.is_held.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() {
    if (!is_outermost_) return;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    this_thread.is_held.store(false, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (this_thread.is_masked.load(std::memory_order_relaxed)) [[unlikely]]
      unmask();
  }

 private:
  static void check_and_mask();
  static void unmask();

  bool is_outermost_;
};

}  // namespace memtrace::runtime::signals
