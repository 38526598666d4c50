// Keeps other attaches off some processes, for as long as it lives.
#pragma once

#include "share/lib/os/descriptor.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent {

class Claims {
 public:
  // Takes all or none. Returns the target that another attach has, with its problem, or nothing.
  std::vector<wire::Target> take(const wire::ToAttacher& request);

 private:
  std::vector<os::Descriptor> locks_;
};

}  // namespace memtrace::agent
