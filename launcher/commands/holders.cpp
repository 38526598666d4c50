#include "launcher/commands/holders.h"

#include <fmt/core.h>

#include <set>

#include "launcher/views/holders_view.h"
#include "share/lib/os/log.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

// Of those that answered.
std::vector<int> ranks_to_scan(const Report& report, const wire::Answers& running, bool are_named) {
  std::set<int> leaking;
  for (const analysis::Leak& leak : report.leaks.found) {
    if (analysis::can_have_holders(leak, report.sites)) leaking.insert(leak.ranks.begin(), leak.ranks.end());
  }
  std::vector<int> ranks;
  for (const wire::Answer& answer : running.answers()) {
    if (are_named || leaking.contains(answer.rank())) ranks.push_back(answer.rank());
  }
  std::ranges::sort(ranks);
  return ranks;
}

std::string why_none_is_scanned(const Report& report) {
  const char* reason = report.leaks.verdict == analysis::Leaks::Verdict::too_short ? "it is too soon to tell which leak"
                       : report.leaks.found.empty()                                ? "none has a leak"
                                                    : "none that runs leaks heap blocks or mappings";
  return fmt::format("No rank was scanned: {}. --ranks scans some all the same.\n", reason);
}

// Warns of the others.
std::vector<int> ranks_scanned(const wire::Answers& answers) {
  std::vector<int> scanned;
  std::map<std::string, std::vector<int>> problems;
  for (const wire::Answer& answer : answers.answers())
    (answer.problem().empty() ? scanned : problems[answer.problem()]).push_back(answer.rank());
  for (const int rank : answers.silent_ranks()) problems["there is no answer"].push_back(rank);
  for (const int rank : answers.ended_ranks()) problems["it has ended"].push_back(rank);
  for (auto& [problem, ranks] : problems) {
    std::ranges::sort(ranks);
    os::log_warning(fmt::format("cannot scan {}: {}", text::ranks_phrase(ranks), text::printable(problem)));
  }
  std::ranges::sort(scanned);
  return scanned;
}

}  // namespace

int scan_for_holders(wire::ControlRequest request, const ControlArguments& arguments, const SendRequest& send) {
  const std::string& file = arguments.files.back();
  ReportOptions options = options_from(arguments);
  options.ranks.clear();  // they choose what is scanned, and a leak is judged among all
  wire::ControlRequest snapshot = request;
  snapshot.set_verb(wire::ControlRequest::SNAPSHOT);
  const wire::Answers running = send(snapshot);
  std::unique_ptr<Report> report = load_report(file, options);
  const bool are_named = !request.ranks().empty();
  const std::vector<int> ranks = ranks_to_scan(*report, running, are_named);
  if (ranks.empty() && !are_named) {
    print(arguments.json ? leaks_json(*report, {}) : why_none_is_scanned(*report));
    return 0;
  }
  if (!are_named) request.set_ranks(text::format_rank_list(ranks));
  const wire::Answers answers = send(request);
  const std::vector<int> scanned = ranks_scanned(answers);
  if (scanned.empty()) return os::kExitFailure;

  report.reset();
  report = load_report(file, options);
  double pause_s = 0;
  for (const wire::Answer& answer : answers.answers()) pause_s = std::max(pause_s, answer.pause_s());
  const std::string found = holders_text(*report);
  print(arguments.json ? leaks_json(*report, {})
                       : fmt::format("Scanned {}, with a pause of {}{}.\n{}", text::ranks_phrase(scanned),
                                     text::format_time(pause_s), scanned.size() > 1 ? " at most" : "",
                                     found.empty() ? "No leak is known there yet. `memtrace leaks` will use this scan "
                                                     "if one is found.\n"
                                                   : found));
  return std::ssize(scanned) == answers.answers_size() && answers.silent_ranks().empty() ? 0 : os::kExitFailure;
}

}  // namespace memtrace::cli
