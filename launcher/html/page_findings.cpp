// What the page says in the text views' own words.
#include <fmt/core.h>

#include <cmath>
#include <sstream>

#include "launcher/html/page_data.h"
#include "launcher/views/arrays_view.h"
#include "launcher/views/frameworks_view.h"
#include "launcher/views/holders_view.h"
#include "launcher/views/phrases.h"
#include "launcher/views/regions_view.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"

namespace memtrace::cli::page {
namespace {

constexpr std::size_t kPageLeaks = 50;
constexpr std::size_t kPageWarnings = 20;
constexpr std::size_t kLongestSection = 64 << 10;  // which only --all reaches

// The opening sentence is the title, and the lines indented under it are the details.
Json finding(const char* kind, const std::string& lines, const std::string& more = "") {
  std::string title;
  std::string details;
  std::istringstream text(lines);
  for (std::string line; std::getline(text, line);) {
    const bool is_indented = line.starts_with("    ");
    if (is_indented || !details.empty())
      details += (is_indented ? line.substr(4) : std::string(text::trimmed(line))) + "\n";
    if (details.empty()) title += (title.empty() ? "" : " ") + std::string(text::trimmed(line));
  }
  return {{"kind", kind}, {"title", title}, {"details", text::trimmed(details + more)}};
}

// Empty if it has every rank of the job.
std::string some_ranks(const Job& job) {
  if (std::ssize(job.ranks) == job.facts.size) return "";
  std::vector<int> ranks;
  for (const auto& [number, rank] : job.ranks) ranks.push_back(number);
  return ranks.empty() ? "no rank" : text::ranks_phrase(ranks);
}

Json calm_finding(const Report& report) {
  const std::string some = some_ranks(report.job);
  if (report.leaks.verdict != analysis::Leaks::Verdict::none)
    return finding("unknown", fmt::format("No rank failed{}, and the run is too short to judge for leaks.",
                                          some.empty() ? "" : " among " + some));
  return finding("clear", some.empty()
                              ? "All clear: nothing keeps growing, and no rank ran out of memory."
                              : fmt::format("On {}, nothing keeps growing, and no rank ran out of memory.", some));
}

Json verdict_of(const Report& report, const std::string& file) {
  Json findings = Json::array();
  if (report.oom.ran_out()) {
    findings.push_back(finding("oom", oom_verdict_lines(report), oom_explanation(report, file)));
  } else if (was_cut_short(report)) {
    const std::string failure = failure_line(report.job);
    findings.push_back(
        finding("failed", failure.empty() ? "The job is dead." : failure, oom_explanation(report, file)));
  }
  if (const std::string faults = device_fault_lines(report, 1, 4); !faults.empty())
    findings.push_back(finding("failed", faults));
  if (!report.leaks.found.empty()) findings.push_back(finding("leak", worst_leak_lines(report)));
  if (report.leaks.verdict == analysis::Leaks::Verdict::incomplete || !young_rise_lines(report).empty())
    findings.push_back(finding("unknown", no_leak_lines(report)));
  if (findings.empty()) findings.push_back(calm_finding(report));
  return findings;
}

std::string scope_of(const Job& job) {
  std::vector<int> others;
  for (int number = 0; number < job.facts.size; ++number) {
    if (!job.ranks.contains(number)) others.push_back(number);
  }
  return others.empty() ? ""
                        : fmt::format("This page speaks of {} only. It says nothing of {}.", some_ranks(job),
                                      text::ranks_phrase(others));
}

Json page_leaks(const Report& report) {
  Json leaks = Json::array();
  for (const analysis::Leak& leak : report.leaks.found) {
    if (leaks.size() == kPageLeaks) break;
    const analysis::Site* site = report.site_of(leak);
    const analysis::NamedOwner owner = leak.owner.value_or(analysis::NamedOwner());
    std::vector<std::int64_t> rates(leak.rates.size());
    std::ranges::transform(leak.rates, rates.begin(), [](double rate) { return std::llround(rate); });
    leaks.push_back({{"site", json::or_null(leak.site)},
                     {"name", site != nullptr ? shown(site->at.label()) : owner_phrase(owner)},
                     {"place", site != nullptr ? place_phrase(site->at) : ""},
                     {"kind", leak.site ? name_of(site->kind) : "resident"},
                     {"is_on_device", leak.site && (is_on_device(site->kind) || site->named.is_on_device())},
                     {"ranks", leak.ranks},
                     {"where", text::ranks_phrase(leak.ranks)},
                     {"fastest", leak.ranks[std::ranges::max_element(leak.rates) - leak.rates.begin()]},
                     {"rates", rates},
                     {"rate", rate_phrase(report, leak)},
                     {"live", size_phrase(leak.live)},
                     {"since_s", std::max(leak.grounds.since_s, 0.0)},
                     {"state", holder_phrase(leak.holders)},
                     {"confidence", leak.is_sure ? "high" : "medium"},
                     {"seconds_to_limit", leak.forecast ? Json(leak.forecast->seconds) : Json()},
                     {"limit", leak.forecast ? limit_phrase(leak.forecast->limit, leak.forecast->source) : ""},
                     {"text", leak_entry(report, leaks.size())}});
  }
  return leaks;
}

Json page_gaps(const std::vector<analysis::JobGap>& all) {
  Json gaps = Json::array();
  for (const analysis::JobGap& gap : std::span(all).first(std::min(all.size(), kPageWarnings)))
    gaps.push_back({{"text", text::printable(gap.text())},
                    {"from_s", json::or_null(gap.from_s)},
                    {"to_s", json::or_null(gap.to_s)}});
  return gaps;
}

Json page_warnings(const Report& report, const std::vector<analysis::JobGap>& gaps) {
  std::istringstream lines(warning_lines(report.overview.warnings, gaps) +
                           warning_lines(analysis::naming_warnings(report.job, report.top_sites(10))));
  Json warnings = Json::array();
  for (std::string line; warnings.size() < kPageWarnings && std::getline(lines, line);)
    warnings.push_back(text::trimmed(line));
  return warnings;
}

// A text's sections are parted by empty lines, and each begins with its title.
void add_sections(Json& sections, const char* id, const std::string& text) {
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find("\n\n", start + 1), text.size());
    const std::string_view section = text::trimmed(std::string_view(text).substr(start, end - start));
    const std::size_t title = std::min(section.find('\n'), section.size());
    const std::string_view body = section.substr(std::min(title + 1, section.size()));
    if (!section.empty()) {
      sections.push_back({{"id", id},
                          {"title", section.substr(0, title)},
                          {"text", body.size() > kLongestSection
                                       ? std::string(body.substr(0, body.rfind('\n', kLongestSection))) + "\n  ..."
                                       : std::string(body)}});
    }
    start = end;
  }
}

}  // namespace

void add_findings(Json& data, const Report& report, const std::string& file) {
  const bool has_program = report.job.facts.mode != Mode::system;
  const analysis::PeakStory story = analysis::explain_peak(report.job, report.overview, report.sites);
  const std::vector<analysis::JobGap> gaps = report.gaps();
  Json sections = Json::array();
  add_sections(sections, "doubts", doubt_lines(report));
  add_sections(sections, "imbalance", imbalance_lines(report));
  add_sections(sections, "regions", regions_text(report));
  add_sections(sections, "way-up", story.rank < 0 ? "" : way_up_text(report, story.rank));
  add_sections(sections, "replicas", replicas_text(report));
  add_sections(sections, "numa", numa_text(report));
  add_sections(sections, "caches", caches_text(report));
  add_sections(sections, "copies", copies_text(report));
  data.update(
      {{"verdict", has_program ? verdict_of(report, file) : Json::array()},
       {"need", has_program ? need_lines(report, story) : ""},
       {"ran_out", report.oom.ran_out()},
       {"ran_out_on_device", report.oom.device != nullptr || report.oom.verdict == analysis::Oom::Verdict::device},
       {"scope", scope_of(report.job)},
       {"some_ranks", some_ranks(report.job)},
       {"leaks", page_leaks(report)},
       {"leaks_found", report.leaks.found.size()},
       {"gaps", page_gaps(gaps)},
       {"warnings", page_warnings(report, gaps)},
       {"sections", std::move(sections)}});
}

}  // namespace memtrace::cli::page
