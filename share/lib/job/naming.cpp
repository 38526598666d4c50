#include "share/lib/job/naming.h"

#include "share/lib/os/files.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::job {

Naming::Naming(const wire::NameRequest& request, const std::string& job_folder) {
  try {
    const os::Descriptor input = os::Descriptor::holding(request.SerializeAsString());
    output_ = os::Descriptor::holding("");
    symbolizer_.emplace(os::Command{
        os::installed("libexec/memtrace/memtrace-symbolizer"), {job_folder}, {input.get(), output_.get(), -1, -1, -1}});
  } catch (const std::system_error& error) {
    os::log_debug(error.what());
  }
}

wire::Names Naming::result() {
  if (symbolizer_) symbolizer_->wait();
  return protocol::parse<wire::Names>(output_.read_all(protocol::kMaxMessageBytes)).value_or(wire::Names());
}

}  // namespace memtrace::job
