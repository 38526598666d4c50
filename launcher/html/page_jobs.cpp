// The data of the page of many jobs: the text's tables, and the figures of its plots.
#include "launcher/html/page_data.h"
#include "launcher/views/jobs_view.h"

namespace memtrace::cli::page {
namespace {

constexpr std::size_t kTableRows = 50'000;
constexpr std::size_t kPlottedRuns = 100'000;

Json bars_of(const std::vector<analysis::Account>& accounts) {
  Json bars = Json::array();
  for (const analysis::Account& account : accounts) {
    if (account.with_request > 0) bars.push_back({account.charge.asked, account.charge.used});
  }
  return bars;
}

Json runs_of(const analysis::ManyJobs& many, std::size_t most) {
  std::map<std::size_t, const analysis::PeakMove*> moves;
  for (const analysis::PeakMove& move : many.moves) moves[move.to] = &move;
  std::map<std::pair<std::string_view, std::string_view>, Json> runs;
  for (std::size_t index = many.jobs.size() - std::min(many.jobs.size(), most); index < many.jobs.size(); ++index) {
    const analysis::JobDigest& job = many.jobs[index];
    if (!job.peak) continue;
    runs[{job.program, job.user}].push_back({{"file", shown(job.file)},
                                             {"tags", shown(tags_phrase(job.tags))},
                                             {"started_unix_s", std::round(job.started_unix_s)},
                                             {"verdict", name_of(job.verdict)},
                                             {"peak", *job.peak},
                                             {"requested", json::or_null(job.requested)},
                                             {"site", job.blamed() == nullptr ? "" : origin_words(*job.blamed())},
                                             {"move", moves.contains(index) ? move_phrase(*moves.at(index)) : ""}});
  }
  std::multimap<std::size_t, Json, std::greater<>> by_count;
  for (auto& [names, its_runs] : runs) {
    const std::string name = shown(names.first) + (many.accounts.users.size() > 1 ? " of " + shown(names.second) : "");
    const std::size_t count = its_runs.size();
    by_count.emplace(count, Json{{"name", name}, {"runs", std::move(its_runs)}});
  }
  Json programs = Json::array();
  for (auto& [count, program] : by_count) programs.push_back(std::move(program));
  return programs;
}

}  // namespace

Json data_of(const analysis::ManyJobs& many, std::size_t coarseness) {
  Json tables = Json::array();
  for (const auto& [id, title, table, left_out, note] : jobs_tables(many, kTableRows / coarseness)) {
    tables.push_back({{"id", id},
                      {"title", title},
                      {"alignment", table.alignment()},
                      {"rows", table.cells()},
                      {"left_out", left_out},
                      {"note", note}});
  }
  return {{"headline", jobs_headline(many)},
          {"tables", std::move(tables)},
          {"programs", runs_of(many, kPlottedRuns / coarseness)},
          {"bars", {{"users", bars_of(many.accounts.users)}, {"programs", bars_of(many.accounts.programs)}}}};
}

}  // namespace memtrace::cli::page
