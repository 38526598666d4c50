// What an agent makes of the way in which it was started.
#pragma once

#include "agent/profile/facts.h"
#include "agent/protocol/wire.pb.h"

namespace memtrace {

// The process was running already, and goes on after whoever started the agent has told it to stop.
inline bool is_a_visit(const wire::Launch& launch) { return launch.attached() || launch.job().mode() == kSystemMode; }

}  // namespace memtrace
