// One run of the symbolizer.
#pragma once

#include "agent/os/descriptor.h"
#include "agent/os/process.h"
#include "agent/protocol/wire.pb.h"

namespace memtrace {

class Naming {
 public:
  explicit Naming(const wire::NameRequest& request);

  [[nodiscard]] bool is_done() { return !symbolizer_ || symbolizer_->has_ended(); }

  // Waits if need be. Empty if the symbolizer failed.
  wire::Names result();

 private:
  Descriptor output_;
  std::optional<Child> symbolizer_;
};

}  // namespace memtrace
