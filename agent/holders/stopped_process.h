// Every thread of a process, stopped for as long as this lives. Should we be killed, the kernel lets them go.
#pragma once

#include <map>

#include "agent/holders/modules.h"
#include "agent/inject/stopped_thread.h"

namespace memtrace::agent::holders {

struct ThreadFacts {
  Address stack_pointer = 0;
  Address thread_pointer = 0;
  std::vector<Address> registers;
  std::vector<RemoteProcess::Frame> frames;  // innermost first
};

class StoppedProcess {
 public:
  // Throws UserError if a thread may not be traced, or does not stop.
  StoppedProcess(int pid, const RemoteProcess& process, const Modules& modules);

  [[nodiscard]] std::vector<ThreadFacts> threads() const;

 private:
  const RemoteProcess& process_;
  std::map<int, std::unique_ptr<StoppedThread>> threads_;  // null for one that has ended
};

}  // namespace memtrace::agent::holders
