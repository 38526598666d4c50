#include "aggregator/analysis/overview/overview.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::analysis {
namespace {

bool may_be_launchers_signal(const End& end) {
  return end == End{EndKind::signal, SIGTERM} || end == End{EndKind::signal, SIGKILL};
}

std::vector<NodeOverview> nodes_of(const Job& job) {
  std::vector<NodeOverview> nodes;
  std::map<std::string_view, std::size_t> index;
  std::map<std::size_t, Bytes> sums;
  for (const auto& [number, rank] : job.ranks) {
    const auto [entry, is_new] = index.try_emplace(rank.host, nodes.size());
    if (is_new) nodes.push_back({rank.host, {}, job.nodes.at(rank.host), {}, rank.limits()});
    nodes[entry->second].ranks.push_back(number);
    nodes[entry->second].peak.raise(rank.facts.node_pss.bytes, rank.facts.node_pss.at_s);
    sums[entry->second] += rank.facts.tree_pss.bytes;
  }
  // Each agent reads at its own time, so their sum may have a page twice that changed hands meanwhile.
  // A file of version 1 counts memtrace's memory otherwise, and keeps its figures.
  const bool has_sums = std::ssize(job.ranks) == job.facts.size &&
                        std::ranges::all_of(job.ranks, [](const auto& rank) { return rank.second.facts.own_is_apart; });
  for (std::size_t node = 0; node < nodes.size() && has_sums; ++node)
    nodes[node].peak.bytes = std::min(nodes[node].peak.bytes, sums[node]);
  return nodes;
}

// The other gaps have their warnings in the file.
void warn_of_gaps(const Job& job, Overview& overview) {
  const std::vector<JobGap> gaps = gaps_for(overview.gaps, Question::peak);
  overview.complete = job.finished && gaps.empty();
  if (!job.finished) overview.warnings.push_back(unfinished_warning(overview));
  for (const JobGap& gap : gaps) {
    if (gap.kind == GapKind::rank_missing) overview.missing_ranks = gap.ranks;
    if (gap.kind != GapKind::unfinished) overview.warnings.push_back(gap.text());
  }
}

}  // namespace

std::string unfinished_warning(const Overview& overview) {
  const std::string text = JobGap{GapKind::unfinished, {0}, {}, overview.duration_s}.text();
  return text.substr(0, text.find(". "));
}

Overview overview_of(const Job& job) {
  Overview overview;
  overview.nodes = nodes_of(job);
  overview.devices = devices_of(job);
  overview.gaps = find_gaps(job);
  std::map<std::string_view, std::vector<int>> rank_warnings;
  for (const auto& [number, rank] : job.ranks) {
    overview.duration_s = std::max<double>(overview.duration_s, rank.facts.end_s);
    for (const std::string& warning : rank.facts.warnings) rank_warnings[warning].push_back(number);
  }
  warn_of_gaps(job, overview);
  if (const auto outlines =
          std::ranges::count_if(job.ranks, [](const auto& rank) { return rank.second.is_outline(); })) {
    overview.warnings.push_back(fmt::format(
        "{} of {} are stored in outline. Their peaks are their own, and their stacks are those of a rank that is "
        "of their size and grows at the same lines",
        text::format_count(outlines), text::counted(std::ssize(job.ranks), "rank")));
  }
  if (const auto crowding = crowding_warning(overview.devices)) overview.warnings.push_back(*crowding);
  overview.warnings.insert(overview.warnings.end(), job.warnings.begin(), job.warnings.end());
  for (const auto& [warning, ranks] : rank_warnings) {
    overview.warnings.push_back(fmt::format("{}: {}", text::ranks_phrase(ranks), warning));
  }
  return overview;
}

std::vector<std::string> naming_warnings(const Job& job, std::span<const Site> sites) {
  std::set<std::string_view> paths;
  for (const Site& site : sites) {
    if (site.at.line == 0 && site.component != kMpiComponent && role_of(site.at, {}).kind == Role::user)
      paths.insert(site.at.module_path);
  }
  std::map<std::string_view, std::set<std::string_view>> by_problem;
  for (const auto& [module, problem] : job.module_problems) {
    const std::string& path = job.tree.modules()[module].path;
    if (paths.contains(path)) by_problem[problem].insert(file_name(path));
  }
  std::vector<std::string> warnings;
  warnings.reserve(by_problem.size());
  for (const auto& [problem, modules] : by_problem) {
    warnings.push_back(
        fmt::format("no lines in {} ({}). Build with -g, or name an unstripped copy or a debug file's folder: memtrace "
                    "symbolize FILE --search-dir DIR",
                    fmt::join(modules, ", "), problem));
  }
  return warnings;
}

std::optional<int> first_failure(const Job& job) {
  // Agents notice ends within a reading of each other, and a launcher may kill the rest at once. So of those that
  // ended together, one that the launcher cannot have ended comes first.
  constexpr double kTogetherS = 0.5;
  const auto moment = [](const RankFacts& rank) {
    return rank.end_s - (may_be_launchers_signal(rank.end) ? 0 : kTogetherS);
  };
  std::optional<int> first;
  for (const auto& [number, rank] : job.ranks) {
    if (rank.facts.failed() && (!first || moment(rank.facts) < moment(job.ranks.at(*first).facts))) first = number;
  }
  return first;
}

EndCause slurms_cause(const Rank& rank) {
  return rank.tables.slurm.empty() ? EndCause::none : rank.tables.slurm[0].end_cause;
}

bool was_ended_by_launcher(const Job& job, int rank, std::optional<int> first) {
  const RankFacts& facts = job.ranks.at(rank).facts;
  return first && rank != *first && job.ranks.at(rank).end_delivered &&
         (may_be_launchers_signal(facts.end) || facts.end.kind == EndKind::lost) &&
         facts.end_s >= job.ranks.at(*first).facts.end_s - 0.5;
}

}  // namespace memtrace::analysis
