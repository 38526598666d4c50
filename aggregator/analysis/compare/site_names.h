// A site as it is known in another job file, perhaps of another build.
#pragma once

#include "aggregator/analysis/sites/sites.h"

namespace memtrace::analysis {

struct SiteName {
  MemoryKind kind;
  std::string function;  // or the module, where there is none
  std::string file;
  std::string label;   // a framework's, with its memory space
  std::int64_t place;  // its line or, without a function, its address. An edit moves both
  auto operator<=>(const SiteName&) const = default;
};
SiteName name_of(const Site& site);

// The build id of each name's module. It is empty if there is none.
using Builds = std::map<SiteName, std::string>;

// For each of `names` that a rebuild has moved, its name in `later`. A function's places are matched in their order if
// it has as many as before, and otherwise by the shift that matches most.
std::map<SiteName, SiteName> moved_names(const Builds& names, const Builds& later);

// Renames the sites of `side`, whose values have a `build`.
template <typename Value>
void follow_rebuild(std::map<SiteName, Value>& side, const std::map<SiteName, Value>& later) {
  const auto builds_of = [](const std::map<SiteName, Value>& sites) {
    Builds builds;
    for (const auto& [name, value] : sites) builds.emplace_hint(builds.end(), name, value.build);
    return builds;
  };
  const auto moved = moved_names(builds_of(side), builds_of(later));
  std::map<SiteName, Value> renamed;
  for (auto& [name, value] : side) renamed.emplace(moved.contains(name) ? moved.at(name) : name, std::move(value));
  side = std::move(renamed);
}

}  // namespace memtrace::analysis
