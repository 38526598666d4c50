// Moves the aggregator to the host that --aggregator-host names. The one that rank 0 starts stays as its proxy,
// which hands over the job and brings back the rendezvous.
#pragma once

#include <optional>

#include "share/lib/job/job_folder.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::aggregator {

// The argument of the aggregator that a proxy starts.
constexpr std::string_view kForProxy = "--for-proxy";

// Returns once the other host's aggregator has ended or, at once, with the reason why it did not start.
std::optional<std::string> serve_elsewhere(const wire::Launch& launch, const job::JobFolder& folder);

// The other end, on standard input and output.
void serve_for_proxy();

}  // namespace memtrace::aggregator
