#include "launcher/html/page_data.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "aggregator/analysis/sites/call_paths.h"
#include "launcher/views/phrases.h"
#include "share/lib/profile/series.h"
#include "share/lib/text/printable.h"

namespace memtrace::cli::page {
namespace {

constexpr std::size_t kResidentPoints = 1'280'000;
constexpr std::size_t kOtherPoints = 320'000;
constexpr std::size_t kFewestCells = 8;
constexpr std::size_t kPageSites = 1000;
constexpr std::size_t kPageMarks = 64;
constexpr std::size_t kRanksWithOwners = 1000;
constexpr std::size_t kOwnersOfRank = 10;

std::vector<int> by_peak(const Job& job) {
  std::vector<std::pair<Bytes, int>> peaks;
  for (const auto& [number, rank] : job.ranks) peaks.emplace_back(rank.facts.tree_pss.bytes, number);
  std::ranges::sort(peaks);
  std::vector<int> ranks(peaks.size());
  std::ranges::transform(peaks, ranks.begin(), &std::pair<Bytes, int>::second);
  return ranks;
}

Json page_job(const Report& report) {
  const JobFacts& job = report.job.facts;
  const auto [from_s, to_s] = judged_time(report);
  return {{"command", shown(command_phrase(job.command))},
          {"has_program", job.mode != Mode::system},
          {"headline", headline(report)},
          {"id", job.id},
          {"version", job.version},
          {"started_unix_s", job.started_unix_s},
          {"duration_s", report.overview.duration_s},
          {"judged_s", Json::array({from_s, to_s})},
          {"tags", job.tags}};
}

// Of the ranks that have the first claim.
void add_owners(Json& data, const Report& report, const std::vector<int>& notable, std::size_t coarseness) {
  std::set<int> chosen;
  for (auto rank = notable.begin(); rank != notable.end() && chosen.size() < kRanksWithOwners / coarseness; ++rank)
    chosen.insert(*rank);
  for (Json& rank : data["ranks"]) {
    if (!chosen.contains(rank["rank"])) continue;
    Json& owners = rank["owners"] = Json::array();
    for (const auto& list : largest_owners(report, rank["rank"])) {
      for (const auto& [owner, bytes, ranks] : std::span(list).first(std::min(list.size(), kOwnersOfRank))) {
        const std::string place = owner.place ? function_phrase(owner.place->at) + " " + place_phrase(owner.place->at) +
                                                    " " + origin_phrase(*owner.place)
                                              : "";
        owners.push_back({owner_phrase(owner) + (owner.kind == OwnerKind::file ? " (reclaimable)" : ""),
                          text::trimmed(place), bytes});
      }
    }
  }
}

void add_nodes_and_ranks(Json& data, const Report& report) {
  std::map<std::string_view, std::size_t> node_index;
  Json nodes = Json::array();
  for (const analysis::NodeOverview& node : report.overview.nodes) {
    node_index[node.host] = nodes.size();
    nodes.push_back(
        {{"host", shown(node.host)},
         {"peak", json::or_null(node.peak.bytes)},
         {"peak_at_s", node.peak.at_s},
         {"is_whole", std::ranges::all_of(node.ranks, [&](int rank) { return report.job.ranks.contains(rank); })},
         {"limit", json::or_null(node.limits.limit)}});
  }
  Json ranks = Json::array();
  for (const auto& [number, rank] : report.job.ranks) {
    Json parts;
    for (const Breakdown& reading : rank.main().tables.breakdown) {
      for (const analysis::PartOfPeak& part : analysis::kPartsOfPeak) parts.push_back(reading.*part.bytes);
    }
    ranks.push_back({{"rank", number},
                     {"node", node_index.at(rank.host)},
                     {"peak", json::or_null(rank.facts.tree_pss.bytes)},
                     {"peak_at_s", std::round(rank.facts.tree_pss.at_s * 1000) / 1000},
                     {"end", end_phrase(rank.facts.end)},
                     {"own_is_apart", rank.facts.own_is_apart},
                     {"parts", std::move(parts)}});
  }
  data["nodes"] = std::move(nodes);
  data["ranks"] = std::move(ranks);
  for (const analysis::PartOfPeak& part : analysis::kPartsOfPeak) data["parts"].push_back(part.label);
}

// What the rank's processes asked for together.
std::vector<std::optional<Bytes>> requested(const Rank& rank, analysis::Kinds kinds, const analysis::Grid& grid) {
  std::vector<std::optional<Bytes>> sums(grid.cells);
  for (const auto& [id, process] : rank.shown().processes) {
    for (const auto& [key, history] : process.series) {
      if (key.subject != Subject::total || !kinds.has(key.kind)) continue;
      const auto cells = analysis::highest_in_cells(history, grid, process.facts.end_s);
      for (std::size_t cell = 0; cell < grid.cells; ++cell) {
        if (cells[cell]) sums[cell] = sums[cell].value_or(0) + *cells[cell];
      }
    }
  }
  return sums;
}

Json page_figures(const Report& report, std::size_t coarseness) {
  Json figures = Json::array();
  const auto add = [&](const char* name, std::size_t points, const auto& values_of) {
    const std::size_t share = points / coarseness / std::max<std::size_t>(report.job.ranks.size(), 1);
    const analysis::Grid grid{report.overview.duration_s,
                              std::clamp<std::size_t>(share, kFewestCells, Series::kBuckets)};
    Json curves = Json::array();
    bool is_used = false;
    for (const auto& [number, rank] : report.job.ranks) {
      curves.push_back(curve(values_of(rank, grid)));
      is_used = is_used || curves.back().front().get<Bytes>() > 0;
    }
    if (is_used) figures.push_back({{"name", name}, {"curves", std::move(curves)}});
  };
  add("resident", kResidentPoints, [](const Rank& rank, const analysis::Grid& grid) {
    auto cells = analysis::highest_in_cells(rank.tree_pss, grid, rank.facts.end_s);
    // The peak may have come between two readings.
    const Peak& peak = rank.facts.tree_pss;
    for (std::optional<Bytes>& cell : cells) cell = std::min(cell, std::optional(peak.bytes));
    if (peak.bytes > 0) cells[grid.cell_at(peak.at_s)] = peak.bytes;
    return cells;
  });
  for (const auto& [name, kinds] : {std::pair("host", analysis::Kinds::of_host()),
                                    {"device", analysis::Kinds{MemoryKind::device, MemoryKind::managed}}}) {
    add(name, kOtherPoints,
        [chosen = kinds](const Rank& rank, const analysis::Grid& grid) { return requested(rank, chosen, grid); });
  }
  return figures;
}

// The nth mark of a name is one mark, at the time of the first rank that has it.
Json page_marks(const Report& report) {
  const Job& job = report.job;
  std::map<std::pair<std::string_view, int>, double> times;
  for (const auto& [number, rank] : job.ranks) {
    std::map<std::string_view, int> seen;
    for (const Mark& mark : rank.main().tables.marks) {
      if (times.size() < kPageMarks) times.try_emplace({mark.name, seen[mark.name]++}, mark.time_s);
    }
  }
  Json marks = Json::array();
  for (const auto& [key, time_s] : times) marks.push_back({{"name", shown(key.first)}, {"time_s", time_s}});
  if (report.oom.ran_out() && report.oom.rank)
    marks.push_back({{"name", "out of memory"}, {"time_s", job.ranks.at(*report.oom.rank).facts.end_s}});
  return marks;
}

Json page_sites(const Report& report) {
  Json sites = Json::array();
  for (std::size_t id = 0; id < report.sites.all().size(); ++id) {
    if (id >= kPageSites && std::ranges::count(report.leaks.found, std::optional(id), &analysis::Leak::site) == 0)
      continue;
    const analysis::Site& site = report.sites[id];
    Json row{{"id", id},
             {"name", shown(site.at.label())},
             {"place", place_phrase(site.at)},
             {"origin", text::trimmed(origin_phrase(site) + " " + untouched_phrase(report, id))},
             {"kind", kMemoryKindNames[index_of(site.kind)]},
             {"is_inside", site.is_inside_other},
             {"is_mpi", site.component == analysis::kMpiComponent && site.is_in_bytes()},
             {"ranks", site.ranks.size()}};
    json::set(row, "at_peak", site.usage.at_peak());
    json::set(row, "live", site.usage.live());
    json::set(row, "allocations", site.usage.allocations());
    sites.push_back(std::move(row));
  }
  return sites;
}

}  // namespace

std::pair<double, double> judged_time(const Report& report) {
  const auto [from_s, to_s] = report.leaks.window_s.value_or(std::pair(0.0, report.overview.duration_s));
  return {std::max(from_s, 0.0), std::max(to_s, 0.0)};
}

std::string shown(std::string_view name) { return text::printable(name, 300); }

Json curve(const std::vector<std::optional<Bytes>>& values) {
  const Bytes top = std::max<Bytes>(0, std::ranges::max(values).value_or(0));
  Json steps = Json::array({top});
  const double scale = top == 0 ? 0 : 1000 / static_cast<double>(top);
  for (const auto& value : values)
    steps.push_back(value ? std::lround(static_cast<double>(std::max<Bytes>(*value, 0)) * scale) : -1);
  return steps;
}

Json data_of(const Report& report, const std::string& file, std::size_t coarseness) {
  const std::vector<int> ranks = by_peak(report.job);
  std::vector<int> notable;
  if (!ranks.empty()) notable = {ranks[(ranks.size() - 1) / 2], ranks.back()};
  const std::optional<int> failed = analysis::first_failure(report.job);
  Json data{{"job", page_job(report)},
            {"median_rank", ranks.empty() ? Json() : Json(notable[0])},
            {"largest_rank", ranks.empty() ? Json() : Json(notable[1])},
            {"failed_rank", json::or_null(failed)},
            {"figures", page_figures(report, coarseness)},
            {"marks", page_marks(report)},
            {"sites", page_sites(report)},
            {"sites_found", report.sites.all().size()}};
  add_findings(data, report, file);
  add_nodes_and_ranks(data, report);
  if (failed) notable.push_back(*failed);
  for (const Json& leak : data["leaks"]) notable.push_back(leak["fastest"]);
  notable.insert(notable.end(), ranks.rbegin(), ranks.rend());
  add_stacks(data, report, notable, coarseness);
  add_owners(data, report, notable, coarseness);
  data["regions"] = regions_of(report, notable);
  data["panels"] = panels_of(report, notable, coarseness);
  return data;
}

}  // namespace memtrace::cli::page
