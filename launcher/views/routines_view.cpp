// `peak --tree`.
#include <fmt/core.h>

#include <algorithm>

#include "aggregator/analysis/peak/routines.h"
#include "launcher/views/json.h"
#include "launcher/views/phrases.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

constexpr int kDeepestIndent = 24;
constexpr std::size_t kSharedRoutines = 8;

std::string routine_phrase(const analysis::NamedFrame& frame) {
  if (frame.is_python) return fmt::format("{}  {}", function_phrase(frame), place_phrase(frame));
  if (!frame.function.empty() || frame.module_path.empty()) return function_phrase(frame);
  return fmt::format("(unnamed code of {})", text::printable(frame.module(), 60));
}

std::string routine_tables(const Report& report, const analysis::Routines& routines, std::string_view what) {
  const Bytes least = report.all ? 0 : routines.total / 100;
  const auto start = [] {
    TextTable table("rrrl");
    table.add({"total", "", "own", "routine"});
    return table;
  };
  const auto add = [&](TextTable& table, const analysis::Routine& routine) {
    table.add({text::format_size(routine.total),
               fmt::format("{:.0f}%", 100 * static_cast<double>(routine.total) / static_cast<double>(routines.total)),
               routine.own > 0 ? text::format_size(routine.own) : "",
               std::string(2 * static_cast<std::size_t>(std::min(routine.depth, kDeepestIndent)), ' ') +
                   routine_phrase(routine.frame)});
  };
  TextTable tree = start();
  for (const analysis::Routine& routine : routines.tree) {
    if (routine.total >= least) add(tree, routine);
  }
  std::string text = fmt::format("{} by routine, at each process's peak and summed over ranks: {}\n{}", what,
                                 text::format_size(routines.total), tree.render(2));
  if (const std::size_t left_out = routines.tree.size() + 1 - tree.rows(); left_out > 0)
    text += fmt::format("  --all shows {} more, each under 1%.\n", left_out);
  TextTable shared = start();
  for (const analysis::Routine& routine : routines.sums) {
    if (routine.total - routine.largest > least && (report.all || shared.rows() <= kSharedRoutines))
      add(shared, routine);
  }
  return shared.rows() == 1 ? text : text + "\nRoutines with several callers, over all of them\n" + shared.render(2);
}

json::Json of_routines(const std::vector<analysis::Routine>& routines, bool with_depth) {
  json::Json list = json::Json::array();
  for (const analysis::Routine& routine : routines) {
    json::Json& object = list.emplace_back(json::Json{{"function", json::or_null(routine.frame.function)},
                                                      {"module", json::or_null(routine.frame.module())},
                                                      {"total", routine.total},
                                                      {"own", routine.own}});
    if (with_depth) object["depth"] = routine.depth;
  }
  return list;
}

}  // namespace

std::string routines_text(const Report& report) {
  std::string text;
  for (const bool of_devices : {false, true}) {
    const analysis::Routines routines = analysis::routines_at_peak(report.job, report.sites, of_devices);
    if (routines.total > 0)
      text += (text.empty() ? "" : "\n") +
              routine_tables(report, routines, of_devices ? "Device memory" : "Resident heap and mappings");
  }
  return (text.empty() ? "No allocation was recorded at the peak.\n" : text) + warning_lines(report.overview.warnings);
}

json::Json json::of_routines_at_peak(const Report& report) {
  const analysis::Routines host = analysis::routines_at_peak(report.job, report.sites, false);
  return {{"tree", of_routines(host.tree, true)},
          {"routines", of_routines(host.sums, false)},
          {"device_tree", of_routines(analysis::routines_at_peak(report.job, report.sites, true).tree, true)}};
}

}  // namespace memtrace::cli
