#include "share/lib/proc/connections.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>

#include <array>
#include <charconv>
#include <set>
#include <sstream>

#include "share/lib/os/files.h"

namespace memtrace::proc {
namespace {

std::uint32_t from_hexadecimal(std::string_view digits) {
  std::uint32_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number, 16);
  return number;
}

// The kernel prints each 32 bits of the address as a number.
Endpoint parse_endpoint(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon != 8 && colon != 32) return {};
  in6_addr address{};
  for (std::size_t word = 0; word < colon / 8; ++word)
    address.s6_addr32[word] = from_hexadecimal(text.substr(8 * word, 8));
  const bool is_mapped = colon == 32 && IN6_IS_ADDR_V4MAPPED(&address);
  std::array<char, INET6_ADDRSTRLEN> name{};
  inet_ntop(colon == 8 || is_mapped ? AF_INET : AF_INET6, &address.s6_addr32[is_mapped ? 3 : 0], name.data(),
            name.size());
  return {name.data(), static_cast<int>(from_hexadecimal(text.substr(colon + 1)))};
}

}  // namespace

std::vector<Connection> connections_of(int pid) {
  const fs::path folder = fmt::format("/proc/{}", pid);
  std::set<std::string> sockets;
  for (const std::string& name : os::names_in(folder / "fd")) {
    std::error_code ignored;
    if (const std::string file = fs::read_symlink(folder / "fd" / name, ignored); file.starts_with("socket:"))
      sockets.insert(file);
  }
  std::vector<Connection> connections;
  if (sockets.empty()) return connections;
  std::set<int> listening;
  for (const char* table : {"net/tcp", "net/tcp6"}) {
    std::istringstream lines(os::read_file(folder / table).value_or(""));
    for (std::string line; std::getline(lines, line);) {
      enum Field : std::uint8_t { kLocal = 1, kRemote, kState, kInode = 9 };
      std::array<std::string, kInode + 1> fields;
      std::istringstream words(line);
      for (std::string& field : fields) words >> field;
      if (!sockets.contains(fmt::format("socket:[{}]", fields[kInode]))) continue;
      const Connection connection{parse_endpoint(fields[kLocal]), parse_endpoint(fields[kRemote])};
      if (from_hexadecimal(fields[kState]) == TCP_LISTEN) listening.insert(connection.local.port);
      if (from_hexadecimal(fields[kState]) == TCP_ESTABLISHED) connections.push_back(connection);
    }
  }
  for (Connection& connection : connections) connection.is_accepted = listening.contains(connection.local.port);
  return connections;
}

}  // namespace memtrace::proc
