#include "launcher/views/phrases.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "agent/text/printable.h"
#include "agent/text/units.h"

namespace memtrace {
namespace {

constexpr std::size_t kLongestName = 60;

std::string error_phrase(const Estimate& estimate) {
  if (estimate.error == 0) return "";
  const double percent = 100.0 * static_cast<double>(estimate.error) / static_cast<double>(estimate.value);
  return fmt::format(" ±{:.0f}%", std::max(percent, 1.0));
}

}  // namespace

std::string headline(const Report& report) {
  std::vector<std::pair<Bytes, int>> peaks;
  for (const auto& [number, rank] : report.job.ranks) {
    if (rank.facts.tree_pss.bytes > 0) peaks.emplace_back(rank.facts.tree_pss.bytes, number);
  }
  std::ranges::sort(peaks);
  const auto ranks = std::ssize(report.job.ranks);
  std::string text = ranks == report.job.facts.size
                         ? counted(ranks, "rank")
                         : fmt::format("{} of {}", ranks, counted(report.job.facts.size, "rank"));
  text += fmt::format(" on {}, {}", counted(std::ssize(report.overview.nodes), "node"),
                      format_time(report.overview.duration_s));
  if (peaks.empty()) return text;
  text += ", peak " + format_size(peaks.back().first);
  if (peaks.size() == 1) return text;
  return text + fmt::format(" on rank {} (median rank {})", peaks.back().second,
                            format_size(peaks[(peaks.size() - 1) / 2].first));
}

std::string failure_line(const Job& job) {
  const auto number = first_failure(job);
  if (!number) return "";
  const RankFacts& rank = job.ranks.at(*number).facts;
  const auto code = static_cast<int>(rank.end.code.value_or(0));
  const std::string how = rank.end.kind != EndKind::exit
                              ? fmt::format("was killed by signal {} ({})", code, strsignal(code))
                          : code != 0 ? fmt::format("exited with status {}", code)
                                      : "exited without MPI_Finalize";
  const std::string who = job.facts.size == 1 ? "The program" : fmt::format("Rank {}", *number);
  return fmt::format("  {} {} after {}.\n", who, how, format_time(rank.end_s));
}

std::string end_phrase(const End& end) {
  const char* kind = kEndKindNames[static_cast<std::size_t>(end.kind)];
  return end.code ? fmt::format("{} {}", kind, *end.code) : kind;
}

std::string size_phrase(const std::optional<Bytes>& bytes) { return bytes ? format_size(*bytes) : "unknown"; }

std::string size_phrase(const Estimate& bytes) {
  if (bytes.error >= bytes.value && bytes.error > 0) return "< " + format_size(bytes.value + bytes.error);
  return format_size(bytes.value) + error_phrase(bytes);
}

std::string count_phrase(const Estimate& count) {
  if (count.error >= count.value && count.error > 0) return "< " + format_count(count.value + count.error);
  return format_count(count.value) + error_phrase(count);
}

std::string function_phrase(const NamedFrame& frame) { return printable(frame.label(), kLongestName); }

std::string place_phrase(const NamedFrame& frame) {
  if (frame.line == 0) return frame.function.empty() ? "" : printable(frame.module(), kLongestName);
  return fmt::format("{}:{}", printable(file_name(frame.file), kLongestName), frame.line);
}

std::string warning_lines(const std::vector<std::string>& warnings) {
  std::string text;
  for (const std::string& warning : warnings) text += fmt::format("  Warning: {}.\n", printable(warning));
  return text;
}

}  // namespace memtrace
