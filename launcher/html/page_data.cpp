#include "launcher/html/page_data.h"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "aggregator/analysis/sites/call_paths.h"
#include "launcher/views/phrases.h"
#include "share/lib/profile/series.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"

namespace memtrace::cli::page {
namespace {

constexpr std::size_t kResidentPoints = 1'280'000;
constexpr std::size_t kOtherPoints = 320'000;
constexpr std::size_t kFewestCells = 8;
constexpr std::size_t kPageSites = 1000;
constexpr std::size_t kPageLeaks = 50;
constexpr std::size_t kPageMarks = 64;
constexpr std::size_t kPageWarnings = 20;

// The text views' own words: their opening sentence is the title, and the lines indented under it are the details.
Json finding(const char* kind, const std::string& lines) {
  std::string title;
  std::string details;
  std::istringstream text(lines);
  for (std::string line; std::getline(text, line);) {
    const bool is_indented = line.starts_with("    ");
    if (is_indented || !details.empty())
      details += (is_indented ? line.substr(4) : std::string(text::trimmed(line))) + "\n";
    if (details.empty()) title += (title.empty() ? "" : " ") + std::string(text::trimmed(line));
  }
  return {{"kind", kind}, {"title", title}, {"details", details}};
}

Json verdict_of(const Report& report) {
  Json findings = Json::array();
  if (report.job.facts.mode == Mode::system) return findings;
  if (report.oom.ran_out()) {
    findings.push_back(finding("oom", oom_verdict_lines(report)));
  } else if (analysis::first_failure(report.job)) {
    findings.push_back(finding("failed", failure_line(report.job)));
  }
  if (const std::string faults = device_fault_lines(report, 1, 4); !faults.empty())
    findings.push_back(finding("failed", faults));
  if (!report.leaks.found.empty()) findings.push_back(finding("leak", worst_leak_lines(report)));
  using Verdict = analysis::Leaks::Verdict;
  if (report.leaks.verdict == Verdict::incomplete || !young_rise_lines(report).empty())
    findings.push_back(finding("unknown", no_leak_lines(report)));
  if (!findings.empty()) return findings;
  return Json::array({report.leaks.verdict == Verdict::none
                          ? finding("clear", "All clear: nothing keeps growing, and no rank ran out of memory.")
                          : finding("unknown", "No rank failed, and the run is too short to judge for leaks.")});
}

std::vector<int> by_peak(const Job& job) {
  std::vector<std::pair<Bytes, int>> peaks;
  for (const auto& [number, rank] : job.ranks) peaks.emplace_back(rank.facts.tree_pss.bytes, number);
  std::ranges::sort(peaks);
  std::vector<int> ranks(peaks.size());
  std::ranges::transform(peaks, ranks.begin(), &std::pair<Bytes, int>::second);
  return ranks;
}

int fastest_rank(const analysis::Leak& leak) {
  return leak.ranks[std::ranges::max_element(leak.rates) - leak.rates.begin()];
}

Json page_job(const Report& report) {
  const JobFacts& job = report.job.facts;
  std::string command;
  for (const std::string& word : job.command) command += (command.empty() ? "" : " ") + text::shell_word(word);
  std::vector<std::string> warnings = report.overview.warnings;
  for (std::string& warning : analysis::naming_warnings(report.job, report.top_sites(10)))
    warnings.push_back(std::move(warning));
  warnings.resize(std::min(warnings.size(), kPageWarnings));
  for (std::string& warning : warnings) warning = text::printable(warning);
  const auto [from_s, to_s] = report.leaks.window_s.value_or(std::pair(0.0, report.overview.duration_s));
  return {{"command", shown(command)},
          {"has_program", job.mode != Mode::system},
          {"headline", headline(report)},
          {"id", job.id},
          {"version", job.version},
          {"started_unix_s", job.started_unix_s},
          {"duration_s", report.overview.duration_s},
          {"judged_s", Json::array({std::max(from_s, 0.0), std::max(to_s, 0.0)})},
          {"tags", job.tags},
          {"warnings", warnings}};
}

Json page_leaks(const Report& report) {
  Json leaks = Json::array();
  for (const analysis::Leak& leak : report.leaks.found) {
    if (leaks.size() == kPageLeaks) break;
    const analysis::NamedOwner owner = leak.owner.value_or(analysis::NamedOwner());
    const analysis::Site site = leak.site ? report.sites[*leak.site] : owner.place.value_or(analysis::Site());
    std::vector<std::int64_t> rates(leak.rates.size());
    std::ranges::transform(leak.rates, rates.begin(), [](double rate) { return std::llround(rate); });
    leaks.push_back({{"site", json::or_null(leak.site)},
                     {"name", leak.site || owner.place ? shown(site.at.label()) : owner_phrase(owner)},
                     {"place", place_phrase(site.at)},
                     {"kind", leak.site ? kMemoryKindNames[index_of(site.kind)] : "resident"},
                     {"ranks", leak.ranks},
                     {"where", text::ranks_phrase(leak.ranks)},
                     {"fastest", fastest_rank(leak)},
                     {"rates", rates},
                     {"bytes_per_s", leak.bytes_per_s},
                     {"count_per_s", leak.count_per_s},
                     {"live", leak.live.value},
                     {"confidence", leak.is_sure ? "high" : "medium"},
                     {"seconds_to_limit", leak.forecast ? Json(leak.forecast->seconds) : Json()},
                     {"limit", leak.forecast ? limit_phrase(leak.forecast->limit, leak.forecast->source) : ""},
                     {"note", leak.note.empty() ? evidence_phrase(leak.grounds) : leak.note}});
  }
  return leaks;
}

void add_nodes_and_ranks(Json& data, const Report& report) {
  std::map<std::string_view, std::size_t> node_index;
  Json nodes = Json::array();
  for (const analysis::NodeOverview& node : report.overview.nodes) {
    node_index[node.host] = nodes.size();
    nodes.push_back({{"host", shown(node.host)},
                     {"peak", json::or_null(node.peak.bytes)},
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
                     {"parts", std::move(parts)}});
  }
  data["nodes"] = std::move(nodes);
  data["ranks"] = std::move(ranks);
  for (const analysis::PartOfPeak& part : analysis::kPartsOfPeak) data["parts"].push_back(part.label);
}

// What the rank's processes asked for together.
std::vector<std::optional<Bytes>> requested(const Rank& rank, analysis::Kinds kinds, const analysis::Grid& grid) {
  std::vector<std::optional<Bytes>> sums(grid.cells);
  for (const auto& [id, process] : rank.processes) {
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
    return analysis::highest_in_cells(rank.tree_pss, grid, rank.facts.end_s);
  });
  for (const auto& [name, kinds] : {std::pair("host", analysis::Kinds::of_host()),
                                    {"device", analysis::Kinds{MemoryKind::device, MemoryKind::managed}}}) {
    add(name, kOtherPoints,
        [chosen = kinds](const Rank& rank, const analysis::Grid& grid) { return requested(rank, chosen, grid); });
  }
  return figures;
}

// The nth mark of a name is one mark, at the time of the first rank that has it.
Json page_marks(const Job& job) {
  std::map<std::pair<std::string_view, int>, double> times;
  for (const auto& [number, rank] : job.ranks) {
    std::map<std::string_view, int> seen;
    for (const Mark& mark : rank.main().tables.marks) {
      if (times.size() < kPageMarks) times.try_emplace({mark.name, seen[mark.name]++}, mark.time_s);
    }
  }
  Json marks = Json::array();
  for (const auto& [key, time_s] : times) marks.push_back({{"name", shown(key.first)}, {"time_s", time_s}});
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
             {"origin", origin_phrase(site)},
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

std::string shown(std::string_view name) { return text::printable(name, 300); }

Json curve(const std::vector<std::optional<Bytes>>& values) {
  const Bytes top = std::max<Bytes>(0, std::ranges::max(values).value_or(0));
  Json steps = Json::array({top});
  const double scale = top == 0 ? 0 : 1000 / static_cast<double>(top);
  for (const auto& value : values)
    steps.push_back(value ? std::lround(static_cast<double>(std::max<Bytes>(*value, 0)) * scale) : -1);
  return steps;
}

Json data_of(const Report& report, std::size_t coarseness) {
  const std::vector<int> ranks = by_peak(report.job);
  std::vector<int> notable;
  if (!ranks.empty()) notable = {ranks[(ranks.size() - 1) / 2], ranks.back()};
  const std::optional<int> failed = analysis::first_failure(report.job);
  Json data{{"job", page_job(report)},
            {"verdict", verdict_of(report)},
            {"leaks", page_leaks(report)},
            {"leaks_found", report.leaks.found.size()},
            {"median_rank", ranks.empty() ? Json() : Json(notable[0])},
            {"largest_rank", ranks.empty() ? Json() : Json(notable[1])},
            {"failed_rank", json::or_null(failed)},
            {"figures", page_figures(report, coarseness)},
            {"marks", page_marks(report.job)},
            {"sites", page_sites(report)},
            {"sites_found", report.sites.all().size()}};
  add_nodes_and_ranks(data, report);
  if (failed) notable.push_back(*failed);
  for (const Json& leak : data["leaks"]) notable.push_back(leak["fastest"]);
  notable.insert(notable.end(), ranks.rbegin(), ranks.rend());
  add_stacks(data, report, notable, coarseness);
  data["regions"] = regions_of(report, notable);
  data["panels"] = panels_of(report, notable, coarseness);
  return data;
}

}  // namespace memtrace::cli::page
