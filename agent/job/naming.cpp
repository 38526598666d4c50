#include "agent/job/naming.h"

#include "agent/os/files.h"
#include "agent/os/log.h"
#include "agent/protocol/codec.h"
#include "agent/protocol/limits.h"

namespace memtrace {

Naming::Naming(const wire::NameRequest& request) {
  try {
    const Descriptor input = Descriptor::holding(request.SerializeAsString());
    output_ = Descriptor::holding("");
    symbolizer_.emplace(
        Command{installed("libexec/memtrace/memtrace-symbolizer"), {}, {input.get(), output_.get(), -1, -1, -1}});
  } catch (const std::system_error& error) {
    log_debug(error.what());
  }
}

wire::Names Naming::result() {
  if (symbolizer_) symbolizer_->wait();
  return parse<wire::Names>(output_.read_all(kMaxMessageBytes)).value_or(wire::Names());
}

}  // namespace memtrace
