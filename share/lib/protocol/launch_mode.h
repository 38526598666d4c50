// What an agent makes of the way in which it was started.
#pragma once

#include "share/lib/profile/facts.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::protocol {

// The process was running already, and goes on after whoever started the agent has told it to stop.
inline bool joined_running(const wire::Launch& launch) {
  return launch.attached() || launch.job().mode() == name_of(Mode::system);
}

}  // namespace memtrace::protocol
