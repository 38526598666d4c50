// An idle process in the supervisor's process group, which tells a signal sent to the group from one sent to the
// supervisor alone. The two look the same to the supervisor, but the program has already had the first.
#pragma once

#include <sys/types.h>

#include "share/lib/os/descriptor.h"

namespace memtrace::cli {

class Witness {
 public:
  // All signals must be blocked.
  Witness();
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  [[nodiscard]] bool also_received(int signal) const;
  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  os::Descriptor socket_;
  pid_t pid_;
};

}  // namespace memtrace::cli
