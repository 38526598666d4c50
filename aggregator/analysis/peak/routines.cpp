#include "aggregator/analysis/peak/routines.h"

#include <algorithm>

namespace memtrace::analysis {
namespace {

// Addresses that no symbol covers are one routine for each module, as nothing tells where a function ends.
NamedFrame as_routine(NamedFrame frame) {
  frame.line = 0;
  frame.offset = 0;
  if (!frame.is_python) frame.file = {};  // which is another where code is included
  return frame;
}

using RoutineKey = std::pair<std::string_view, std::string_view>;
RoutineKey key_of_routine(const NamedFrame& frame) { return {frame.function, frame.module_path}; }

std::map<UsageKey, Bytes> resident_by_stack(const Job& job, bool of_devices) {
  std::map<UsageKey, Bytes> bytes;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      for (const Usage& usage : process.usage) {
        if (usage.at_peak > 0 && !counts_objects(usage.kind) && is_on_device(usage.kind) == of_devices)
          bytes[key_of(usage)] += rank.stands_for * resident_of(process, usage, usage.at_peak);
      }
    }
  }
  return bytes;
}

class RoutineTree {
 public:
  // The path is outermost first.
  void add(const std::vector<NamedFrame>& path, Bytes bytes) {
    std::vector<std::size_t> nodes{0};
    for (const NamedFrame& frame : path) {
      const RoutineKey key = key_of_routine(frame);
      const auto same = std::find_if(nodes.begin() + 1, nodes.end(), [&](std::size_t node) {
        return key_of_routine(nodes_[node].routine.frame) == key;
      });
      if (same != nodes.end() && (!frame.function.empty() || same + 1 == nodes.end())) {
        nodes.erase(same + 1, nodes.end());
        continue;
      }
      const auto [child, is_new] = nodes_[nodes.back()].children.try_emplace(key, nodes_.size());
      const int depth = static_cast<int>(nodes.size()) - 1;
      nodes.push_back(child->second);
      if (is_new) nodes_.push_back({{.frame = as_routine(frame), .depth = depth}, {}});
    }
    for (const std::size_t node : nodes) nodes_[node].routine.total += bytes;
    nodes_[nodes.back()].routine.own += bytes;
  }

  [[nodiscard]] std::vector<Routine> in_order() const {
    std::vector<Routine> listed;
    for (std::vector<std::size_t> pending{0}; !pending.empty();) {
      const std::size_t node = pending.back();
      pending.pop_back();
      if (node != 0 && nodes_[node].routine.total > 0) listed.push_back(nodes_[node].routine);
      const std::ptrdiff_t first = std::ssize(pending);
      for (const auto& [key, child] : nodes_[node].children) pending.push_back(child);
      std::ranges::stable_sort(pending.begin() + first, pending.end(), {},
                               [this](std::size_t each) { return nodes_[each].routine.total; });
    }
    return listed;
  }

 private:
  struct Node {
    Routine routine;
    std::map<RoutineKey, std::size_t> children;
  };
  std::vector<Node> nodes_{1};
};

}  // namespace

Routines routines_at_peak(const Job& job, const Sites& sites, bool of_devices) {
  Routines routines;
  RoutineTree tree;
  std::map<RoutineKey, Routine> sums;
  for (const auto& [key, bytes] : resident_by_stack(job, of_devices)) {
    const auto id = sites.id_of(key.stack, key.kind);
    if (!id || sites[*id].is_inside_other || bytes == 0) continue;
    const std::vector<NamedFrame> path = sites.users_path(key.stack, sites[*id]);
    tree.add(path, bytes);
    routines.total += bytes;
    std::set<RoutineKey> counted;
    for (const NamedFrame& frame : path) {
      Routine& sum = sums.try_emplace(key_of_routine(frame), Routine{as_routine(frame)}).first->second;
      sum.total += counted.insert(key_of_routine(frame)).second ? bytes : 0;
      sum.own += &frame == &path.back() ? bytes : 0;
    }
  }
  routines.tree = tree.in_order();
  for (const Routine& routine : routines.tree) {
    Bytes& largest = sums.at(key_of_routine(routine.frame)).largest;
    largest = std::max(largest, routine.total);
  }
  for (const auto& [key, sum] : sums) routines.sums.push_back(sum);
  std::ranges::stable_sort(routines.sums, std::greater(), &Routine::total);
  return routines;
}

}  // namespace memtrace::analysis
