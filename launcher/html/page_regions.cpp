// The regions of a few ranks, as lanes of bands under the timeline.
#include <algorithm>
#include <cmath>
#include <set>

#include "launcher/html/page_data.h"
#include "launcher/views/regions_view.h"

namespace memtrace::cli::page {
namespace {

constexpr std::size_t kRanksWithLanes = 8;
constexpr std::size_t kLanes = 12;

double rounded(double time_s) { return std::round(time_s * 1e4) / 1e4; }

// Those that were open longest, each under the one around it.
Json lanes_of(const Process& process) {
  const std::vector<Region>& regions = process.tables.regions;
  std::vector<Json> bands(regions.size(), Json::array());
  std::vector<std::pair<double, std::size_t>> longest(regions.size());
  for (std::size_t index = 0; index < regions.size(); ++index) longest[index].second = index;
  for (const RegionBand& band : process.tables.region_bands) {
    if (analysis::region_of(process, band) == nullptr) continue;
    bands[band.region].push_back({rounded(band.from_s), rounded(band.to_s), band.calls});
    longest[band.region].first += band.to_s - band.from_s;
  }
  std::ranges::stable_sort(longest, std::greater(), &std::pair<double, std::size_t>::first);
  longest.resize(std::min(longest.size(), kLanes));

  std::map<analysis::RegionPath, std::size_t> numbers;
  for (std::size_t index = 0; index < regions.size(); ++index) numbers[analysis::path_of(regions[index])] = index;
  std::map<std::vector<std::size_t>, Json> ordered;
  for (const auto& [seconds, index] : longest) {
    const analysis::RegionPath path = analysis::path_of(regions[index]);
    std::vector<std::size_t> order;
    for (auto end = path.begin(); end++ != path.end();) order.push_back(numbers[{path.begin(), end}]);
    ordered[order] = {{"name", region_phrase(path)}, {"bands", std::move(bands[index])}};
  }
  Json lanes = Json::array();
  for (auto& [order, lane] : ordered) lanes.push_back(std::move(lane));
  return lanes;
}

}  // namespace

Json regions_of(const Report& report, const std::vector<int>& notable) {
  Json ranks = Json::array();
  std::set<int> seen;
  for (const int number : notable) {
    if (ranks.size() == kRanksWithLanes) break;
    if (!seen.insert(number).second) continue;
    const Process* most = &report.job.ranks.at(number).main();
    for (const auto& [id, process] : report.job.ranks.at(number).processes) {
      if (most->tables.region_bands.empty()) most = &process;
    }
    if (most->tables.region_bands.empty()) continue;
    ranks.push_back({{"rank", number}, {"found", most->tables.regions.size()}, {"lanes", lanes_of(*most)}});
  }
  return ranks;
}

}  // namespace memtrace::cli::page
