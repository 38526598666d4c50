// Moves the aggregator to the host that --aggregator-host names. The one that rank 0 starts stays as its envoy,
// which hands over the job and brings back the rendezvous.
#pragma once

#include <optional>

#include "agent/job/job_folder.h"
#include "agent/protocol/wire.pb.h"

namespace memtrace {

// The argument of the aggregator that an envoy starts.
constexpr std::string_view kForEnvoy = "--for-envoy";

// Returns once the other host's aggregator has ended or, at once, with the reason why it did not start.
std::optional<std::string> serve_elsewhere(const wire::Launch& launch, const JobFolder& folder);

// The other end, on standard input and output.
void serve_for_envoy();

}  // namespace memtrace
