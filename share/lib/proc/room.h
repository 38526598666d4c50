// How much more a process can take before the kernel kills or throttles it. It is cheap enough to ask often.
#pragma once

#include "share/lib/os/descriptor.h"
#include "share/lib/proc/limits.h"

namespace memtrace::proc {

class RoomGauge {
 public:
  // `root` is where /proc is.
  explicit RoomGauge(ControlGroups groups, fs::path root = "/");

  // They seldom change, so `read` goes by what this last found.
  void read_limits() { limited_ = groups_.limited(true); }

  // Of the node and the groups, the one with the least room. That need not be the tightest, since others share them.
  // Its time and its rate are left to the caller.
  [[nodiscard]] Danger read() const;

  // The memory.high by which the kernel holds the process back now, if it does.
  [[nodiscard]] std::optional<Bytes> throttle() const;

  // Turns readable when the kernel finds a group at a limit, and then not again until `listen`: a group that is full
  // of page cache is there all the time. Only version 2 tells.
  [[nodiscard]] const os::Descriptor& signal() const { return signal_; }
  [[nodiscard]] bool take_signal() const;
  void listen();

 private:
  [[nodiscard]] Danger read_group(const LimitedGroup& group, Bytes swap) const;
  [[nodiscard]] Bytes swap_left(Bytes free_swap) const;

  ControlGroups groups_;
  fs::path root_;
  std::vector<LimitedGroup> limited_;
  os::Descriptor events_;  // of the outermost limit, which has those of the groups within it
  os::Descriptor signal_;
};

}  // namespace memtrace::proc
