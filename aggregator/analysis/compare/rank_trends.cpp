#include "aggregator/analysis/compare/rank_trends.h"

#include <algorithm>
#include <cmath>

#include "aggregator/analysis/peak/resident_sites.h"
#include "share/lib/text/rank_list.h"

namespace memtrace::analysis {
namespace {

using Part = RankRun::Part;
using PartKey = std::pair<std::uint64_t, std::string>;

// A site that changes more slowly than this power of the ranks stays.
constexpr double kLeastPower = 0.15;
constexpr double kLeastTrendBytes = 64 << 10;

bool takes_a_ranks_memory(const Site& site) {
  return site.is_in_bytes() && !site.is_inside_other && !is_on_device(site.kind) && site.kind != MemoryKind::shared;
}

class RunMeasurer {
 public:
  RunMeasurer(const Job& job, const Sites& sites, RankRun& run)
      : sites_(sites), run_(run), builds_(builds_by_path(job)) {}

  void add(const Rank& rank, double weight) {
    std::map<Part*, std::pair<double, double>> held;  // with its variance
    for (const auto& [id, process] : rank.shown().processes) {
      for (const Usage& usage : process.usage) {
        Part* part = part_of(usage);
        if (part == nullptr) continue;
        part->allocated += static_cast<double>(usage.allocated);
        part->allocations += usage.allocations;
        if (usage.at_peak == 0) continue;
        held[part].first += static_cast<double>(resident_of(process, usage, usage.at_peak));
        held[part].second += usage.at_peak_variance;
      }
    }
    for (const Owner& owner : rank.tables.owners) {
      if (owner.owner != OwnerKind::static_data || owner.label.empty()) continue;
      const std::string module(file_name(owner.path));
      Part& part = run_.lines[{MemoryKind::mapped, "static " + owner.label, module, {}, 0}].parts[{}];
      part.place = {.kind = "static", .module = module, .label = owner.label};
      held[&part].first += static_cast<double>(owner.at_peak);
    }
    for (const auto& [part, level] : held) {
      part->mean += level.first * weight;
      if (level.first > part->most)
        std::tie(part->most, part->error) = std::pair(level.first, 2 * std::sqrt(level.second));
    }
  }

 private:
  Part* part_of(const Usage& usage) {
    const auto [known, is_new] = parts_.try_emplace(key_of(usage));
    const auto id = is_new ? sites_.id_of(usage.stack, usage.kind) : std::nullopt;
    if (!id || !takes_a_ranks_memory(sites_[*id])) return known->second;
    const Site site = sites_.site_of(usage.stack, usage.kind);
    const NamedFrame& at = site.at;
    RankRun::Line& line = run_.lines[name_of(site)];
    line.build = builds_[at.module_path];
    Part& part = line.parts[{at.offset, std::string(site.array.variable)}];
    part.is_array = site.array != ArrayName();
    part.place = keep_place(site);
    return known->second = &part;
  }

  const Sites& sites_;
  RankRun& run_;
  std::map<std::string_view, std::string_view> builds_;
  std::map<UsageKey, Part*> parts_;
};

// An array may be too small to count as one in some runs, or have had no name there. So a line is divided only by what
// all runs share: by its calls, if they are of one build, and by variables, if each run has the same.
std::vector<std::vector<Part>> divide_line(const std::vector<RankRun::Line>& lines) {
  const RankRun::Line& some = *std::ranges::max_element(lines, {}, [](const auto& line) { return line.parts.size(); });
  std::set<std::uint64_t> arrays;
  const bool is_one_build =
      std::ranges::all_of(lines, [&](const auto& line) { return line.parts.empty() || line.build == some.build; });
  for (const RankRun::Line& line : lines) {
    for (const auto& [key, part] : line.parts) {
      if (is_one_build && part.is_array) arrays.insert(key.first);
    }
  }
  const auto call_of = [&](const PartKey& key) { return arrays.contains(key.first) ? key.first : 0; };
  std::map<PartKey, std::set<std::size_t>> runs_with;
  for (std::size_t run = 0; run < lines.size(); ++run) {
    for (const auto& [key, part] : lines[run].parts) runs_with[{call_of(key), key.second}].insert(run);
  }

  std::map<PartKey, std::vector<Part>> divided;
  for (std::size_t run = 0; run < lines.size(); ++run) {
    for (const auto& [key, part] : lines[run].parts) {
      const bool is_in_all = runs_with.at({call_of(key), key.second}).size() == lines.size();
      Part& sum = divided.try_emplace({call_of(key), is_in_all ? key.second : ""}, lines.size()).first->second[run];
      const bool is_mixed = sum.most > 0 && part.most > 0 && sum.place.label != part.place.label;
      if (sum.most == 0) sum.place = part.place;
      if (is_mixed) sum.place.label.clear();
      for (const auto figure : {&Part::mean, &Part::most, &Part::error, &Part::allocated, &Part::allocations})
        sum.*figure += part.*figure;
    }
  }
  std::vector<std::vector<Part>> all;
  all.reserve(divided.size());
  for (auto& [key, parts] : divided) all.push_back(std::move(parts));
  return all;
}

// The peak may fall in another phase of one run. Then the size of the site's blocks tells.
bool has_missed_a_peak(const Part& few, const Part& many) {
  return std::min(few.most, many.most) == 0 && few.allocations > 0 && many.allocations > 0;
}

Trend trend_of(const Part& few, const Part& many, double ratio) {
  const bool by_blocks = has_missed_a_peak(few, many);
  const double before = by_blocks ? few.allocated / few.allocations : few.most;
  const double after = by_blocks ? many.allocated / many.allocations : many.most;
  const double doubt = by_blocks ? 0 : std::hypot(few.error, many.error);
  const double step = std::pow(ratio, kLeastPower);
  return after > before * step + doubt ? Trend::grows : before > after * step + doubt ? Trend::shrinks : Trend::stays;
}

// Through two runs' figures. Nothing is taken to change faster than the ranks do.
void add_terms(RankTrends& trends, double few_bytes, double many_bytes) {
  const auto few = static_cast<double>(trends.ranks[trends.ranks.size() - 2]);
  const auto many = static_cast<double>(trends.ranks.back());
  const double divided = std::clamp((few_bytes - many_bytes) / (1 / few - 1 / many), 0.0, many_bytes * many);
  const double for_each_rank = std::clamp((many_bytes - few_bytes) / (many - few), 0.0, many_bytes / many);
  trends.divided += divided;
  trends.for_each_rank += for_each_rank;
  trends.fixed += many_bytes - divided / many - for_each_rank * many;
}

SiteTrend site_trend(const std::vector<Part>& parts, double ratio) {
  const Part& named = *std::ranges::max_element(
      parts, {}, [](const Part& part) { return std::pair(!part.place.label.empty(), part.most); });
  SiteTrend site{named.place, trend_of(parts.front(), parts.back(), ratio), {}};
  for (const Part& part : parts) site.bytes.push_back({std::llround(part.most), std::llround(part.error)});
  return site;
}

}  // namespace

RankRun measure_ranks(const Job& job, const Overview& overview, const Sites& sites) {
  RankRun run{.ranks = job.facts.size, .lines = {}};
  for (const NodeOverview& node : overview.nodes) {
    const double need = static_cast<double>(node.peak.bytes) / static_cast<double>(node.ranks.size());
    if (need > run.need) std::tie(run.need, run.limit) = std::tie(need, node.limits.limit);
  }
  RunMeasurer measurer(job, sites, run);
  for (const auto& [number, rank] : job.ranks) measurer.add(rank, 1 / static_cast<double>(job.ranks.size()));
  return run;
}

std::optional<std::int64_t> RankTrends::ranks_on_node(double job_ranks) const {
  const double each = fixed + divided / job_ranks + for_each_rank * job_ranks;
  if (limit <= 0 || each < 1) return std::nullopt;
  return static_cast<std::int64_t>(static_cast<double>(limit) / each);
}

std::optional<std::int64_t> RankTrends::ranks_on_one_node() const {
  if (!ranks_on_node(1)) return std::nullopt;
  std::int64_t fits = 0;
  for (std::int64_t step = text::kMaxRanks; step > 0; step /= 2) {
    if (ranks_on_node(static_cast<double>(fits + step)).value_or(INT64_MAX) >= fits + step) fits += step;
  }
  return fits;
}

std::optional<RankTrends> find_rank_trends(std::vector<RankRun> runs, std::optional<Bytes> limit) {
  std::map<std::int64_t, RankRun> by_ranks;
  for (RankRun& run : runs) by_ranks[run.ranks] = std::move(run);
  if (by_ranks.size() < 2) return std::nullopt;
  const RankRun& largest = by_ranks.rbegin()->second;
  RankTrends trends{{}, {}, {}, limit.value_or(largest.limit)};
  std::map<SiteName, std::vector<RankRun::Line>> lines;
  for (auto& [ranks, run] : by_ranks) {
    if (&run != &largest) follow_rebuild(run.lines, largest.lines);
    for (const auto& [name, line] : run.lines)
      lines.try_emplace(name, by_ranks.size()).first->second[trends.ranks.size()] = line;
    trends.ranks.push_back(ranks);
    trends.need.push_back(std::llround(run.need));
  }

  const std::size_t last = trends.ranks.size() - 1;
  std::array rest{static_cast<double>(trends.need[last - 1]), static_cast<double>(trends.need[last])};
  for (const auto& [name, line] : lines) {
    for (const std::vector<Part>& parts : divide_line(line)) {
      if (std::ranges::max(parts, {}, &Part::most).most < kLeastTrendBytes) continue;
      const SiteTrend& site = trends.sites.emplace_back(
          site_trend(parts, static_cast<double>(trends.ranks[last]) / static_cast<double>(trends.ranks[0])));
      const Part& few = parts[last - 1];
      const Part& many = parts[last];
      if (has_missed_a_peak(few, many)) continue;
      add_terms(trends, site.trend == Trend::stays ? std::max(few.mean, many.mean) : few.mean, many.mean);
      rest = {rest[0] - few.mean, rest[1] - many.mean};
    }
  }
  // Code, stacks, small sites and what the allocator keeps. A rise in these is more often noise than a trend.
  rest[1] > 0 ? add_terms(trends, std::max(rest[0], rest[1]), rest[1]) : void();
  std::ranges::stable_sort(trends.sites, {}, [](const SiteTrend& site) {
    return std::tuple(site.trend, -site.bytes.back().value, -site.bytes[0].value);
  });
  return trends;
}

}  // namespace memtrace::analysis
