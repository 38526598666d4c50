#include "aggregator/analysis/leaks/owner_curves.h"

#include <algorithm>

namespace memtrace::analysis {

History OwnerCurve::along(const History& whole) const {
  History history{whole.step_s, {}};
  if (readings.size() < 2) return history;
  for (const Sample& sample : whole.samples) {
    const auto later = std::ranges::upper_bound(readings, double{sample.time_s}, {}, &Reading::time_s);
    const auto to = std::clamp(later, readings.begin() + 1, readings.end() - 1);
    const Reading& from = to[-1];
    const auto rise = static_cast<double>(to->resident - from.resident);
    const auto of_whole = static_cast<double>(to->whole - from.whole);
    double level = 0;
    if (later == readings.end()) {
      // It goes on taking the part of the rise that it took last.
      const double part = of_whole > 0 ? std::clamp(rise / of_whole, 0.0, 1.0) : 0;
      level = static_cast<double>(to->resident) + part * static_cast<double>(sample.min - to->whole);
    } else {
      const double way = of_whole > 0 ? static_cast<double>(sample.min - from.whole) / of_whole : 0;
      level = static_cast<double>(from.resident) + rise * std::clamp(way, 0.0, 1.0);
    }
    const auto bytes = static_cast<Bytes>(std::max(level, 0.0));
    history.samples.push_back({sample.time_s, bytes, bytes});
  }
  return history;
}

std::vector<OwnerCurve> owner_curves(const Rank& rank, const Sites& sites) {
  const std::vector<Owner>& owners = rank.tables.owners;
  std::vector<OwnerCurve::Reading> readings;
  for (const OwnerSample& sample : rank.tables.owner_samples) {
    if (!sample.owner) readings.push_back({sample.time_s, sample.resident});
  }
  if (!std::ranges::is_sorted(readings, {}, &OwnerCurve::Reading::time_s)) return {};

  std::vector<OwnerCurve> curves;
  std::vector<Bytes> largest;  // of the rows that each curve sums, which names it
  std::map<NamedOwner::Key, std::size_t> by_key;
  std::map<std::int64_t, std::pair<std::size_t, NamedOwner>> by_row;
  std::size_t count = 0;
  for (const OwnerSample& sample : rank.tables.owner_samples) {
    count += sample.owner ? 0 : 1;
    if (!sample.owner || count == 0 || *sample.owner >= std::ssize(owners)) continue;
    const auto [row, is_new_row] = by_row.try_emplace(*sample.owner);
    auto& [index, named] = row->second;
    if (is_new_row) {
      named = name_owner(owners[*sample.owner], sites);
      index = by_key.try_emplace(named.key(), curves.size()).first->second;
      if (index == curves.size()) curves.push_back({named, readings});
      largest.resize(curves.size());
    }
    if (sample.resident > largest[index])
      std::tie(largest[index], curves[index].owner) = std::tie(sample.resident, named);
    curves[index].readings[count - 1].resident += sample.resident;
    curves[index].readings[count - 1].requested += sample.requested;
  }
  return curves;
}

}  // namespace memtrace::analysis
