// Follows held blocks out to their roots, names each step, and finds the chain that most of a stack's bytes share.
#pragma once

#include "agent/holders/capture.h"
#include "agent/holders/python_names.h"

namespace memtrace::agent::holders {

struct HeldBlock {
  NodeId node;
  double bytes;  // that it stands for
};

struct Chain {
  std::vector<Link> links;  // from the block outward
  double share = 0;         // of the bytes
};

class Chains {
 public:
  Chains(const Capture& capture, const Modules& modules, const std::optional<Python>& python,
         const RemoteMemory& memory);

  // By a sample of the blocks.
  [[nodiscard]] Chain commonest(const std::vector<HeldBlock>& blocks) const;

 private:
  [[nodiscard]] std::vector<Link> chain_of(NodeId block, std::size_t& steps) const;
  void add_links(std::span<const NodeId> path, std::size_t first_hop, std::vector<Link>& links) const;
  [[nodiscard]] Link native_link(const Hop& hop) const;
  [[nodiscard]] std::string class_at(Address object) const;
  [[nodiscard]] std::string function_holding(const ThreadFacts& thread, Address slot) const;

  const Capture& capture_;
  const Snapshot& snapshot_;
  const Modules& modules_;
  const std::optional<Python>& python_;
  std::optional<PythonNames> python_names_;
  mutable std::map<Address, std::string> names_;  // since libdw searches a whole table for each
  mutable std::map<NodeId, Pointer> pointers_;    // since a holder may have millions
};

}  // namespace memtrace::agent::holders
