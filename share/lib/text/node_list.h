// Lists of nodes as Slurm writes them, such as `cn[01-04,45],login2`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memtrace::text {

// In their order, without repeats. Throws UserError.
std::vector<std::string> parse_node_list(std::string_view text);

// `cn45` is `cn45.cluster`, as launchers and users leave the domain off. Case does not count.
bool is_same_host(std::string_view a, std::string_view b);

inline bool is_localhost(std::string_view host) {
  return host == "127.0.0.1" || host == "::1" || is_same_host(host, "localhost");
}

// True for an empty list, which chooses all.
template <typename Nodes>
bool chooses_host(const Nodes& nodes, std::string_view host) {
  for (const std::string& node : nodes) {
    if (is_same_host(node, host)) return true;
  }
  return nodes.empty();
}

}  // namespace memtrace::text
