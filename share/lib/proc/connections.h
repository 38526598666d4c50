// A process's TCP connections.
#pragma once

#include <string>
#include <vector>

namespace memtrace::proc {

struct Endpoint {
  std::string address;  // in numbers; IPv4's as such, also on an IPv6 socket
  int port = 0;
};

struct Connection {
  Endpoint local;
  Endpoint remote;
  bool is_accepted = false;  // at a port that the process listens on
};

std::vector<Connection> connections_of(int pid);

}  // namespace memtrace::proc
