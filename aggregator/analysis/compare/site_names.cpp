#include "aggregator/analysis/compare/site_names.h"

#include <fmt/core.h>

#include <algorithm>

namespace memtrace::analysis {
namespace {

using Places = std::vector<std::int64_t>;

// Shifts are tried between places that are this near in their order.
constexpr std::ptrdiff_t kReach = 16;

auto of_function(const Builds& builds, SiteName name) {
  name.place = INT64_MIN;
  const auto first = builds.lower_bound(name);
  name.place = INT64_MAX;
  return std::pair(first, builds.upper_bound(name));
}

Places places_in(const std::pair<Builds::const_iterator, Builds::const_iterator>& names) {
  Places places;
  for (auto name = names.first; name != names.second; ++name) places.push_back(name->first.place);
  return places;
}

std::int64_t best_shift(const Places& from, const Places& to) {
  std::map<std::int64_t, int> matches{{0, 0}};
  for (std::ptrdiff_t i = 0; i < std::ssize(from); ++i) {
    for (auto j = std::max<std::ptrdiff_t>(0, i - kReach); j < std::min(std::ssize(to), i + kReach); ++j)
      ++matches[to[j] - from[i]];
  }
  return std::ranges::max_element(matches, {},
                                  [](const auto& shift) { return std::pair(shift.second, -std::abs(shift.first)); })
      ->first;
}

}  // namespace

KeptPlace keep_place(const Site& site) {
  const NamedFrame& at = site.at;
  return {name_of(site.kind),
          std::string(at.function),
          std::string(at.file),
          at.line,
          std::string(at.module()),
          at.offset,
          std::string(site.component),
          std::string(site.named.empty() ? site.array.variable : site.named.label),
          site.via ? site.via->label() : "",
          std::string(site.named.space),
          site.array.number};
}

KeptPlace keep_place(const NamedOwner& owner) {
  KeptPlace kept = owner.place ? keep_place(*owner.place) : KeptPlace();
  kept.kind = owner.kind_name();
  kept.label = owner.place_label();
  if (!owner.place && owner.kind == OwnerKind::static_data) kept.module = file_name(owner.path);
  return kept;
}

std::map<std::string_view, std::string_view> builds_by_path(const Job& job) {
  std::map<std::string_view, std::string_view> builds;
  for (const Module& module : job.tree.modules()) builds[module.path] = module.id;
  return builds;
}

SiteName name_of(const Site& site) {
  const NamedFrame& at = site.at;
  return {site.kind, fmt::format("{} {}", at.function.empty() ? at.module() : at.function, site.component),
          std::string(file_name(at.file)),
          site.named.empty() ? "" : fmt::format("{} {}", site.named.space, site.named.label),
          at.function.empty() ? static_cast<std::int64_t>(at.offset & INT64_MAX) : at.line};
}

std::map<SiteName, SiteName> moved_names(const Builds& names, const Builds& later) {
  std::map<SiteName, SiteName> moved;
  for (auto name = names.begin(); name != names.end();) {
    const auto ours = of_function(names, name->first);
    const auto theirs = of_function(later, name->first);
    if (theirs.first == theirs.second || (!name->second.empty() && name->second == theirs.first->second)) {
      name = ours.second;
      continue;
    }
    const Places from = places_in(ours);
    const Places to = places_in(theirs);
    const std::int64_t shift = best_shift(from, to);
    for (std::size_t index = 0; name != ours.second; ++name, ++index) {
      SiteName& now = moved[name->first] = name->first;
      now.place = from.size() == to.size() ? to[index] : from[index] + shift;
    }
  }
  return moved;
}

}  // namespace memtrace::analysis
