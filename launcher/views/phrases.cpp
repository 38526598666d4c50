#include "launcher/views/phrases.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <sstream>
#include <utility>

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

std::string slurms_end_line(const Job& job) {
  for (const auto& [number, rank] : job.ranks) {
    const std::string cause = slurms_cause(rank);
    if (cause.empty()) continue;
    return fmt::format("  The job {} after {}.\n", cause == "time_limit" ? "reached its time limit" : "was cancelled",
                       format_time(rank.facts.end_s));
  }
  return "";
}

// With no supervisor, nobody learns which signal it was.
std::string unexplained_end_line(const Job& job) {
  std::optional<std::pair<double, int>> first;
  for (const auto& [number, rank] : job.ranks) {
    const std::pair end(rank.facts.end_s, number);
    if (rank.whole && rank.facts.end.kind == EndKind::lost && rank.main().facts.has_ledger)
      first = std::min(first.value_or(end), end);
  }
  if (!first) return "";
  return fmt::format("  {} ended without an exit, as by a signal, after {}.\n",
                     job.facts.size == 1 ? "The program" : fmt::format("Rank {}", first->second),
                     format_time(first->first));
}

}  // namespace

std::string headline(const Report& report) {
  if (report.job.facts.mode == kSystemMode)
    return fmt::format("{}, {}", counted(std::ssize(report.overview.nodes), "node"),
                       format_time(report.overview.duration_s));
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
  std::string by_slurm = slurms_end_line(job);
  if (!number && by_slurm.empty()) return unexplained_end_line(job);
  if (!number || !slurms_cause(job.ranks.at(*number)).empty()) return by_slurm;
  const RankFacts& rank = job.ranks.at(*number).facts;
  const auto code = static_cast<int>(rank.end.code.value_or(0));
  const std::string how = rank.end.kind == EndKind::oom ? "was killed by the kernel, for want of memory,"
                          : rank.end.kind != EndKind::exit
                              ? fmt::format("was killed by signal {} ({})", code, strsignal(code))
                          : code != 0 ? fmt::format("exited with status {}", code)
                                      : "exited without MPI_Finalize";
  const std::string who = job.facts.size == 1 ? "The program" : fmt::format("Rank {}", *number);
  return fmt::format("  {} {} after {}.\n", who, how, format_time(rank.end_s)) + by_slurm;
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

std::string origin_phrase(const Site& site) {
  if (site.pool != Pool::none)
    return site.pool == Pool::python_arenas ? "[Python's arenas]" : "[MPI's unexpected messages]";
  const bool says_anything = site.via && (!site.via->function.empty() || !site.at.is_python);
  std::string text = says_anything ? "via " + printable(site.via->label(), 40) : "";
  if (site.component != kAppComponent)
    text += fmt::format("{}[{}]", text.empty() ? "" : " ", printable(site.component));
  return text;
}

std::string amount_phrase(const Site& site, const Estimate& amount) {
  return site.is_in_bytes() ? size_phrase(amount) : count_phrase(amount) + (amount.value == 1 ? " object" : " objects");
}

std::string limit_phrase(std::int64_t limit, const std::string& source) {
  if (source == "communicators") return fmt::format("MPI's limit of {} communicators", format_count(limit));
  if (source == "max_map_count") return fmt::format("the limit of {} mappings (vm.max_map_count)", format_count(limit));
  static const std::map<std::string, const char*> kPhrases{
      {"node", "the node's {} of memory"},       {"cgroup", "the cgroup's limit of {}"},
      {"slurm", "the {} asked of Slurm"},        {"rlimit", "its ulimit -v of {}"},
      {"rlimit_as", "its ulimit -v of {}"},      {"rlimit_data", "its ulimit -d of {}"},
      {"dev_shm", "the {} that /dev/shm holds"}, {"device", "the device's {} of memory"}};
  const auto phrase = kPhrases.find(source);
  return fmt::format(fmt::runtime(phrase == kPhrases.end() ? "the limit of {}" : phrase->second), format_size(limit));
}

void add_call_path(TextTable& table, const NamedStack& stack, const Place& site, std::size_t limit) {
  std::vector<NamedFrame> frames = stack.frames;
  const auto at = std::ranges::find_if(frames, [&](const NamedFrame& frame) { return site.is_at(frame); });
  if (at != frames.end()) frames.erase(frames.begin(), at);
  if (std::ranges::any_of(frames, &NamedFrame::is_python)) {
    std::erase_if(frames,
                  [](const NamedFrame& frame) { return !frame.is_python && role_of(frame, {}).kind != Role::user; });
  }
  for (std::size_t index = 0; index < std::min(frames.size(), limit); ++index)
    table.add({function_phrase(frames[index]), place_phrase(frames[index])});
  if (frames.size() > limit) table.add({fmt::format("... {} more", frames.size() - limit)});
  if (stack.cut) table.add({"... deeper frames were cut"});
}

std::string share_lines(const Sites& sites, const std::vector<Share>& shares, std::size_t indent, const char* sign) {
  TextTable table("rllll");
  for (const auto& [id, bytes] : shares) {
    const Site& site = sites[id];
    table.add({sign + format_size(bytes), kMemoryKindNames[index_of(site.kind)], function_phrase(site.at),
               place_phrase(site.at), origin_phrase(site)});
  }
  return table.render(indent);
}

std::string wrapped(std::string_view text, std::size_t indent) {
  constexpr std::size_t kWidth = 100;
  std::string lines;
  std::string line;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word; line += (line.empty() ? "" : " ") + word) {
    if (!line.empty() && indent + line.size() + word.size() >= kWidth)
      lines += std::string(indent, ' ') + std::exchange(line, "") + "\n";
  }
  return line.empty() ? lines : lines + std::string(indent, ' ') + line + "\n";
}

std::string warning_lines(const std::vector<std::string>& warnings) {
  std::string text;
  for (const std::string& warning : warnings) text += fmt::format("  Warning: {}.\n", printable(warning));
  return text;
}

}  // namespace memtrace
