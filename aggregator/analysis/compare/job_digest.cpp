#include "aggregator/analysis/compare/job_digest.h"

#include <fmt/core.h>

#include <algorithm>

namespace memtrace::analysis {
namespace {

bool is_interpreter(std::string_view word) {
  constexpr std::array kInterpreters{"python", "pypy", "sh", "bash", "zsh", "csh", "tcsh", "perl", "julia", "Rscript"};
  const std::string_view name = file_name(word);
  return std::ranges::count(kInterpreters, name.substr(0, name.find_first_of("0123456789"))) != 0;
}

bool may_name_a_program(std::string_view word) {
  return !word.starts_with('-') && word.find('=') == std::string_view::npos;
}

}  // namespace

SiteName Origin::name() const {
  // An array's name and a file's path may differ from run to run.
  const bool has_lasting_label = !place.space.empty() || place.kind == "static";
  return {{},
          fmt::format("{} {} {} {}", place.kind, owner, place.component,
                      place.function.empty() ? place.module : place.function),
          std::string(file_name(place.file)),
          has_lasting_label ? place.label : "",
          place.function.empty() ? static_cast<std::int64_t>(place.offset & INT64_MAX) : place.line};
}

std::string program_of(const Job& job) {
  constexpr std::size_t kKernelsName = 15;
  const std::vector<std::string>& words = job.facts.command;
  if (words.empty()) return "";
  const std::string_view running =
      job.ranks.empty() ? std::string_view() : job.ranks.begin()->second.main().facts.command;
  auto program = std::ranges::find_if(words, [&](const std::string& word) {
    return may_name_a_program(word) && (file_name(word).substr(0, kKernelsName) == running || is_interpreter(word));
  });
  if (program == words.end()) program = words.begin();
  if (!is_interpreter(*program)) return std::string(file_name(*program));
  const auto script = std::find_if(program + 1, words.end(), may_name_a_program);
  if (script != words.end() && script[-1] != "-e" && !(script[-1].starts_with('-') && script[-1].ends_with('c')))
    return std::string(file_name(*script));
  const ProcessFacts* largest = nullptr;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      if (largest == nullptr || process.facts.peak_rss > largest->peak_rss) largest = &process.facts;
    }
  }
  return largest == nullptr ? std::string(file_name(*program)) : largest->command;
}

}  // namespace memtrace::analysis
