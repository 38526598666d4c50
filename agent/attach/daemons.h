// Follows a launcher that keeps no table of ranks to its other nodes. Its daemons there have connected to it, or to
// one another, whichever launcher it is and however it was told its hosts.
#pragma once

#include <vector>

#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent {

// The processes on other nodes that have connected to this one.
std::vector<wire::Daemon> daemons_connected_to(int pid);

// Whether the process is at the far end of one of the connections that are sought.
bool is_sought_daemon(int pid, const wire::Search& search);

}  // namespace memtrace::agent
