// Judges whether a stopped thread can be made to call the loader and the allocator: it must hold no lock of theirs.
#pragma once

#include "agent/inject/machine.h"
#include "agent/inject/remote_process.h"
#include "share/lib/proc/areas.h"

namespace memtrace::agent {

class SafePoints {
 public:
  SafePoints(int pid, const RemoteProcess& process);

  [[nodiscard]] bool is_safe(const std::vector<RemoteProcess::Frame>& stack, const machine::ThreadState& thread) const;

 private:
  [[nodiscard]] bool has_room(std::uint64_t stack_pointer) const;
  [[nodiscard]] bool is_libc(const RemoteProcess::Frame& frame) const;

  std::vector<proc::Area> areas_;
  std::vector<RemoteProcess::Module> libc_;
  std::vector<RemoteProcess::Module> forbidden_;
  std::vector<RemoteProcess::Module> own_allocator_;  // an executable that defines malloc
};

}  // namespace memtrace::agent
