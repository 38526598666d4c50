#include "aggregator/analysis/peak/regions.h"

#include <algorithm>
#include <cmath>

namespace memtrace::analysis {
namespace {

Estimate estimate_of(Bytes value, double variance) { return {value, std::llround(1.96 * std::sqrt(variance))}; }

struct Candidate {
  const Region* region;
  bool is_sure;  // a band of many calls has gaps, in which its siblings ran
};

RegionPath deepest_among(const std::vector<Candidate>& open) {
  RegionPath path;
  while (true) {
    const Candidate* best = nullptr;
    std::size_t rivals = 0;
    for (const Candidate& each : open) {
      const RegionPath theirs = path_of(*each.region);
      if (theirs.size() != path.size() + 1 || !std::equal(path.begin(), path.end(), theirs.begin())) continue;
      ++rivals;
      if (best == nullptr || std::pair(each.is_sure, each.region->peak) > std::pair(best->is_sure, best->region->peak))
        best = &each;
    }
    if (best == nullptr || (!best->is_sure && rivals > 1)) return path;
    path = path_of(*best->region);
  }
}

}  // namespace

RegionPath path_of(const Region& region) {
  RegionPath path;
  const std::string_view text = region.path;
  for (std::size_t start = 0; start <= text.size(); start += path.back().size() + 1)
    path.push_back(text.substr(start, text.find(Region::kSeparator, start) - start));
  return path;
}

const Region* region_of(const Process& process, const RegionBand& band) {
  const std::vector<Region>& regions = process.tables.regions;
  return band.region >= 0 && band.region < std::ssize(regions) ? &regions[band.region] : nullptr;
}

Estimate JobRegion::net_estimate() const { return estimate_of(net, net_variance); }

std::vector<JobRegion> regions_of(const Job& job) {
  std::map<std::string_view, std::size_t> numbers;  // of each path, as it is first met
  std::map<std::vector<std::size_t>, JobRegion> ordered;
  std::map<std::string_view, JobRegion*> by_path;
  const auto place_of = [&](const Region& row) -> JobRegion& {
    JobRegion*& known = by_path[row.path];
    if (known != nullptr) return *known;
    const RegionPath path = path_of(row);
    std::vector<std::size_t> order;
    for (const std::string_view name : path) {
      const std::string_view prefix(row.path.data(), name.data() + name.size());
      order.push_back(numbers.try_emplace(prefix, numbers.size()).first->second);
    }
    return *(known = &ordered.try_emplace(order, JobRegion{path}).first->second);
  };
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.shown().processes) {
      for (const Region& row : process.tables.regions) {
        JobRegion& sum = place_of(row);
        if (sum.ranks.empty() || row.peak > sum.peak.value)
          std::tie(sum.peak, sum.peak_rank) = std::pair(estimate_of(row.peak, row.peak_variance), number);
        if (sum.ranks.empty() || sum.ranks.back() != number) sum.ranks.push_back(number);
        sum.calls += row.calls;
        sum.net += row.net;
        sum.net_variance += row.net_variance;
        sum.device_peak = std::max(sum.device_peak, row.device_peak);
        sum.device_net += row.device_net;
        sum.pool_peak = std::max(sum.pool_peak, row.pool_peak);
        sum.pool_net += row.pool_net;
      }
    }
  }
  std::vector<JobRegion> regions;
  regions.reserve(ordered.size());
  for (auto& [order, region] : ordered) regions.push_back(std::move(region));
  return regions;
}

RegionPath region_open_at_end(const Process& process) {
  std::vector<Candidate> open;
  for (const Region& region : process.tables.regions) {
    if (region.open > 0) open.push_back({&region, true});
  }
  return deepest_among(open);
}

RegionPath region_open_at(const Process& process, double time_s) {
  std::vector<Candidate> open;
  for (const RegionBand& band : process.tables.region_bands) {
    const Region* region = region_of(process, band);
    if (region != nullptr && band.from_s <= time_s && time_s <= band.to_s) open.push_back({region, band.calls == 1});
  }
  return deepest_among(open);
}

bool was_open_between(const Process& process, const RegionPath& path, double from_s, double to_s) {
  return std::ranges::any_of(process.tables.region_bands, [&](const RegionBand& band) {
    const Region* region = region_of(process, band);
    return region != nullptr && band.from_s <= to_s && from_s <= band.to_s && path_of(*region) == path;
  });
}

std::int64_t unmatched_pops(const Job& job) {
  std::int64_t pops = 0;
  for (const auto& [number, rank] : job.ranks) {
    for (const Gap& gap : rank.tables.gaps)
      pops += gap.kind == gap_of(layout::Loss::unmatched_pop) ? gap.count.value_or(0) : 0;
  }
  return pops;
}

}  // namespace memtrace::analysis
