// One line for each stack, outermost frame first, as flame graph tools read it.
#include <fmt/core.h>

#include <algorithm>

#include "launcher/export/exports.h"

namespace memtrace::cli {

void write_folded(const Export& from, Sink& sink) {
  analysis::CallPaths paths(from.report.job);
  for (const auto& [stack, bytes] : sum_by_stack(from, from.at_end ? &Usage::live : &Usage::at_peak)) {
    const std::vector<analysis::CallPaths::Line>& path = paths.of(stack);
    for (auto line = path.rbegin(); line != path.rend(); ++line) {
      std::string label = line_label(paths.lines()[*line]);
      std::ranges::replace(label, ';', ':');  // the format has no way to escape its separator
      sink.write((line == path.rbegin() ? "" : ";") + label);
    }
    sink.write(fmt::format(" {}\n", bytes));
  }
}

}  // namespace memtrace::cli
