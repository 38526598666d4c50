#include "agent/attach/daemons.h"

#include <fmt/core.h>
#include <netdb.h>

#include <algorithm>
#include <array>

#include "share/lib/proc/connections.h"

namespace memtrace::agent {
namespace {

std::string name_of(const proc::Endpoint& from, const proc::Endpoint& to) {
  return fmt::format("{} {} {} {}", from.address, from.port, to.address, to.port);
}

// ssh knows a host's key by its name. The address serves where there is none.
std::string host_at(const std::string& address) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  addrinfo* parsed = nullptr;
  if (getaddrinfo(address.c_str(), nullptr, &hints, &parsed) != 0) return address;
  std::array<char, NI_MAXHOST> name{};
  const int error = getnameinfo(parsed->ai_addr, parsed->ai_addrlen, name.data(), name.size(), nullptr, 0, 0);
  freeaddrinfo(parsed);
  return error == 0 && name[0] != '-' ? name.data() : address;
}

}  // namespace

std::vector<wire::Daemon> daemons_connected_to(int pid) {
  std::vector<wire::Daemon> daemons;
  for (const auto& [local, remote, is_accepted] : proc::connections_of(pid)) {
    if (!is_accepted || remote.address == local.address || remote.address.starts_with("127.")) continue;
    wire::Daemon& daemon = daemons.emplace_back();
    daemon.set_host(host_at(remote.address));
    daemon.set_connection(name_of(remote, local));
  }
  return daemons;
}

bool is_sought_daemon(int pid, const wire::Search& search) {
  return std::ranges::any_of(proc::connections_of(pid), [&](const proc::Connection& connection) {
    return std::ranges::count(search.connections(), name_of(connection.local, connection.remote)) != 0;
  });
}

}  // namespace memtrace::agent
