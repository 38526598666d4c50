// Gives an order to a live collection, as `memtrace ctl` does.
#pragma once

#include <optional>

#include "agent/protocol/wire.pb.h"

namespace memtrace {

// Waits until the ranks have answered and the file holds the result. Null if the aggregator does not answer.
std::optional<wire::Answers> give_order(const wire::Rendezvous& rendezvous, const wire::Order& order);

}  // namespace memtrace
