// Has the job's summary worked out from its file, here and in a process of its own. The rank that prints it gets only
// the text, so a job of any size adds nothing to that rank's memory, and its node need not see the file.
#pragma once

#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::aggregator {

class SummaryProcess {
 public:
  SummaryProcess(const wire::Launch& launch, const fs::path& file);

  // Null while it works. If it fails or takes too long, the text only names the file.
  std::optional<std::string> text();

 private:
  fs::path file_;
  double give_up_s_;
  os::Descriptor output_;
  std::optional<os::Child> child_;
};

}  // namespace memtrace::aggregator
