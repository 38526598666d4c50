// A site as it is known in another job file, perhaps of another build.
#pragma once

#include "aggregator/analysis/sites/owners.h"

namespace memtrace::analysis {

// A site or another owner of memory, with texts of its own.
struct KeptPlace {
  std::string kind;
  std::string function{};
  std::string file{};
  std::int64_t line = 0;
  std::string module{};
  std::uint64_t offset = 0;
  std::string component{};
  std::string label{};
  std::string via{};
  std::string space{};
  std::int64_t array = 0;

  [[nodiscard]] NamedFrame frame() const { return {function, file, line, module, offset}; }
  void fields(auto visit) { visit(kind, function, file, line, module, offset, component, label, via, space, array); }
};
KeptPlace keep_place(const Site& site);
KeptPlace keep_place(const NamedOwner& owner);

struct SiteName {
  MemoryKind kind;
  std::string function;  // or the module, where there is none
  std::string file;
  std::string label;   // a framework's, with its memory space
  std::int64_t place;  // its line or, without a function, its address. An edit moves both
  auto operator<=>(const SiteName&) const = default;
};
SiteName name_of(const Site& site);

// The build id of each of the job's modules, by its path.
std::map<std::string_view, std::string_view> builds_by_path(const Job& job);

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
