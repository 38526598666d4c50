// One run of the symbolizer.
#pragma once

#include "share/lib/os/descriptor.h"
#include "share/lib/os/process.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::job {

class Naming {
 public:
  // With the job's folder, it can look into the images of containers that have gone.
  explicit Naming(const wire::NameRequest& request, const std::string& job_folder = "");

  [[nodiscard]] bool is_done() { return !symbolizer_ || symbolizer_->has_ended(); }

  // Waits if need be. Empty if the symbolizer failed.
  wire::Names result();

 private:
  os::Descriptor output_;
  std::optional<os::Child> symbolizer_;
};

}  // namespace memtrace::job
