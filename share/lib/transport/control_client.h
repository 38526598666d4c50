// Sends a request to a live collection, as `memtrace ctl` does.
#pragma once

#include <optional>

#include "share/lib/protocol/wire.pb.h"

namespace memtrace::transport {

// Waits until the ranks have answered and the file holds the result. Null if the aggregator does not answer.
std::optional<wire::Answers> send_request(const wire::Rendezvous& rendezvous, const wire::ControlRequest& request);

}  // namespace memtrace::transport
