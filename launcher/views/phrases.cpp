#include "launcher/views/phrases.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>
#include <utility>

#include "aggregator/analysis/sites/function_names.h"
#include "launcher/views/frameworks_view.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

std::string error_phrase(const analysis::Estimate& estimate) {
  if (estimate.error == 0) return "";
  const double percent = 100.0 * static_cast<double>(estimate.error) / static_cast<double>(estimate.value);
  return fmt::format(" ±{:.0f}%", std::max(percent, 1.0));
}

std::string slurms_end_line(const Job& job) {
  for (const auto& [number, rank] : job.ranks) {
    const EndCause cause = analysis::slurms_cause(rank);
    if (cause == EndCause::none) continue;
    return fmt::format("  The job {} after {}.\n",
                       cause == EndCause::time_limit ? "reached its time limit" : "was cancelled",
                       text::format_time(rank.facts.end_s));
  }
  return "";
}

// With no supervisor, nobody learns which signal it was.
std::string unexplained_end_line(const Job& job) {
  std::optional<std::pair<double, int>> first;
  for (const auto& [number, rank] : job.ranks) {
    const std::pair<double, int> end(rank.facts.end_s, number);
    if (rank.end_delivered && rank.facts.end.kind == EndKind::lost && rank.main().facts.has_ledger)
      first = std::min(first.value_or(end), end);
  }
  if (!first) return "";
  return fmt::format("  {} ended without an exit, as by a signal, after {}.\n",
                     job.facts.size == 1 ? "The program" : fmt::format("Rank {}", first->second),
                     text::format_time(first->first));
}

}  // namespace

std::string headline(const Report& report) {
  if (report.job.facts.mode == Mode::system)
    return fmt::format("{}, {}", text::counted(std::ssize(report.overview.nodes), "node"),
                       text::format_time(report.overview.duration_s));
  std::vector<std::pair<Bytes, int>> peaks;
  for (const auto& [number, rank] : report.job.ranks) {
    if (rank.facts.tree_pss.bytes > 0) peaks.emplace_back(rank.facts.tree_pss.bytes, number);
  }
  std::ranges::sort(peaks);
  const auto ranks = std::ssize(report.job.ranks);
  std::string text = ranks == report.job.facts.size
                         ? text::counted(ranks, "rank")
                         : fmt::format("{} of {}", ranks, text::counted(report.job.facts.size, "rank"));
  text += fmt::format(" on {}, {}", text::counted(std::ssize(report.overview.nodes), "node"),
                      text::format_time(report.overview.duration_s));
  if (peaks.empty()) return text;
  text += ", peak " + text::format_size(peaks.back().first);
  if (peaks.size() == 1) return text;
  return text + fmt::format(" on rank {} (median rank {})", peaks.back().second,
                            text::format_size(peaks[(peaks.size() - 1) / 2].first));
}

std::string failure_line(const Job& job) {
  const auto number = analysis::first_failure(job);
  std::string by_slurm = slurms_end_line(job);
  if (!number && by_slurm.empty()) return unexplained_end_line(job);
  if (!number || analysis::slurms_cause(job.ranks.at(*number)) != EndCause::none) return by_slurm;
  const RankFacts& rank = job.ranks.at(*number).facts;
  const auto code = static_cast<int>(rank.end.code.value_or(0));
  const std::string how = rank.end.kind == EndKind::oom ? "was killed by the kernel, for want of memory,"
                          : rank.end.kind != EndKind::exit
                              ? fmt::format("was killed by signal {} ({})", code, strsignal(code))
                          : code != 0 ? fmt::format("exited with status {}", code)
                                      : "exited without MPI_Finalize";
  const std::string who = job.facts.size == 1 ? "The program" : fmt::format("Rank {}", *number);
  return fmt::format("  {} {} after {}.\n", who, how, text::format_time(rank.end_s)) + by_slurm;
}

bool was_cut_short(const Report& report) {
  return report.oom.ran_out() || report.oom.aftermath.collection == Collection::dead ||
         !failure_line(report.job).empty();
}

std::string end_phrase(const End& end) {
  const char* kind = kEndKindNames[static_cast<std::size_t>(end.kind)];
  return end.code ? fmt::format("{} {}", kind, *end.code) : kind;
}

std::string size_phrase(const std::optional<Bytes>& bytes) { return bytes ? text::format_size(*bytes) : "unknown"; }

std::string size_phrase(const analysis::Estimate& bytes) {
  if (bytes.error >= bytes.value && bytes.error > 0) return "< " + text::format_size(bytes.value + bytes.error);
  return text::format_size(bytes.value) + error_phrase(bytes);
}

std::string count_phrase(const analysis::Estimate& count) {
  if (count.error >= count.value && count.error > 0) return "< " + text::format_count(count.value + count.error);
  return text::format_count(count.value) + error_phrase(count);
}

std::string name_phrase(std::string_view function, std::size_t limit) {
  return text::printable(analysis::shortened(function, limit), limit);
}

std::string function_phrase(const analysis::NamedFrame& frame) { return name_phrase(frame.label()); }

std::string array_phrase(const analysis::ArrayName& array) {
  if (!array.variable.empty()) return "array " + name_phrase(array.variable);
  return array.number == 0 ? "" : fmt::format("array {} of {}", array.number, array.count);
}

std::string place_phrase(const analysis::NamedFrame& frame) {
  if (frame.line == 0) return frame.function.empty() ? "" : text::printable(frame.module(), kLongestName);
  return fmt::format("{}:{}", text::printable(analysis::file_name(frame.file), kLongestName), frame.line);
}

std::string origin_phrase(const analysis::Site& site) {
  if (!site.named.empty()) return framework_phrase(site.named);
  if (site.cache == analysis::LibraryCache::tensor_cache) return "[PyTorch's cache]";
  if (site.cache != analysis::LibraryCache::none)
    return site.cache == analysis::LibraryCache::python_arenas ? "[Python's arenas]" : "[MPI's unexpected messages]";
  const bool says_anything = site.via && (!site.via->function.empty() || !site.at.is_python);
  std::string text = array_phrase(site.array);
  if (says_anything) text += (text.empty() ? "via " : " via ") + name_phrase(site.via->label(), 40);
  if (site.component != analysis::kAppComponent)
    text += fmt::format("{}[{}]", text.empty() ? "" : " ", text::printable(site.component));
  return text;
}

std::string owner_phrase(const analysis::NamedOwner& owner) {
  const std::string label = text::printable(owner.place_label(), kLongestName);
  const std::string module = text::printable(analysis::file_name(owner.path), kLongestName);
  switch (owner.kind) {
    case OwnerKind::site:
      return owner.place ? name_of(owner.place->kind) : "lesser sites";
    case OwnerKind::static_data:
      return !label.empty() ? "static " + label : module.empty() ? "lesser static data" : "static data of " + module;
    case OwnerKind::thread_stacks:
      return owner.label.empty() ? "stacks of " + text::counted(owner.count, "thread") : "the main thread's stack";
    case OwnerKind::code:
      return "code of " + (module.empty() ? "lesser libraries" : module);
    case OwnerKind::shared:
      return "shared memory " + label;
    case OwnerKind::files_in_ram:
      return fmt::format("{} in RAM, {}", text::counted(owner.count, "file"), label);
    case OwnerKind::copy_on_write:
      return "copied since a fork" + (label.empty() ? "" : ", of " + label);
    case OwnerKind::allocator:
      return "held by the allocator";
    case OwnerKind::page_tables:
      return "page tables";
    case OwnerKind::before_attach:
      return "from before the attach";
    case OwnerKind::file:
      return label.empty() ? "lesser mapped files" : "mapped file " + label;
    case OwnerKind::memtrace:
      return "memtrace itself";
    default:
      return "resident, of no known owner";
  }
}

std::string amount_phrase(const analysis::Site& site, const analysis::Estimate& amount) {
  return site.is_in_bytes() ? size_phrase(amount) : count_phrase(amount) + (amount.value == 1 ? " object" : " objects");
}

std::string pace_phrase(double per_s, bool of_objects) {
  const double pace = of_objects ? per_s : per_s / 1024;
  const auto [seconds, unit] = pace >= 10    ? std::pair(1, "s")
                               : pace >= 0.2 ? std::pair(60, "min")
                                             : std::pair(3600, "h");
  const std::int64_t amount = std::llround(per_s * seconds);
  return fmt::format("+{}/{}", of_objects ? text::counted(amount, "MPI object") : text::format_size(amount), unit);
}

std::string limit_phrase(std::int64_t limit, LimitSource source) {
  if (source == LimitSource::communicators)
    return fmt::format("MPI's limit of {} communicators", text::format_count(limit));
  if (source == LimitSource::max_map_count)
    return fmt::format("the limit of {} mappings (vm.max_map_count)", text::format_count(limit));
  static const std::map<LimitSource, const char*> kPhrases{
      {LimitSource::node, "the node's {} of memory"},       {LimitSource::cgroup, "the cgroup's limit of {}"},
      {LimitSource::slurm, "the {} asked of Slurm"},        {LimitSource::rlimit, "its ulimit -v of {}"},
      {LimitSource::rlimit_as, "its ulimit -v of {}"},      {LimitSource::rlimit_data, "its ulimit -d of {}"},
      {LimitSource::dev_shm, "the {} that /dev/shm holds"}, {LimitSource::device, "the device's {} of memory"}};
  const auto phrase = kPhrases.find(source);
  return fmt::format(fmt::runtime(phrase == kPhrases.end() ? "the limit of {}" : phrase->second),
                     text::format_size(limit));
}

std::string slurm_size(Bytes bytes) {
  const Bytes mebibytes = bytes >> 20;
  return mebibytes % 1024 == 0 ? fmt::format("{}G", mebibytes / 1024) : fmt::format("{}M", mebibytes);
}

std::string command_phrase(const std::vector<std::string>& words) {
  std::string command;
  for (const std::string& word : words) command += (command.empty() ? "" : " ") + text::shell_word(word);
  return command;
}

void add_call_path(TextTable& table, const analysis::NamedStack& stack, const analysis::Place& site,
                   std::size_t limit) {
  std::vector<analysis::NamedFrame> frames = stack.frames;
  const auto at = std::ranges::find_if(frames, [&](const analysis::NamedFrame& frame) { return site.is_at(frame); });
  if (at != frames.end()) frames.erase(frames.begin(), at);
  if (std::ranges::any_of(frames, &analysis::NamedFrame::is_python)) {
    std::erase_if(frames, [](const analysis::NamedFrame& frame) {
      return !frame.is_python && analysis::role_of(frame, {}).kind != analysis::Role::user;
    });
  }
  for (std::size_t index = 0; index < std::min(frames.size(), limit); ++index)
    table.add({function_phrase(frames[index]), place_phrase(frames[index])});
  if (frames.size() > limit) table.add({fmt::format("... {} more", frames.size() - limit)});
  if (stack.cut) table.add({"... deeper frames were cut"});
}

std::string share_lines(const analysis::Sites& sites, const std::vector<analysis::Share>& shares, std::size_t indent,
                        const char* sign) {
  TextTable table("rllll");
  for (const auto& [id, bytes] : shares) {
    const analysis::Site& site = sites[id];
    table.add({sign + text::format_size(bytes), kMemoryKindNames[index_of(site.kind)], function_phrase(site.at),
               place_phrase(site.at), origin_phrase(site)});
  }
  return table.render(indent);
}

std::string owner_lines(std::span<const analysis::OwnerShare> shares, std::size_t indent) {
  TextTable table("rllll");
  for (const auto& [owner, bytes, ranks] : shares) {
    table.add({text::format_size(bytes), owner_phrase(owner)});
    if (!owner.place) continue;
    const char* how = owner.kind == OwnerKind::allocator ? "pinned by " : "";
    for (std::string cell :
         {how + function_phrase(owner.place->at), place_phrase(owner.place->at), origin_phrase(*owner.place)})
      table.extend(table.rows() - 1, std::move(cell));
  }
  return table.render(indent);
}

std::string untouched_phrase(const Report& report, std::size_t site) {
  const Bytes requested = report.sites[site].usage.at_peak().value;
  const bool is_touched = requested - report.resident[site] <= std::max<Bytes>(requested / 4, 1 << 20);
  return is_touched ? "" : fmt::format("only {} resident", text::format_size(report.resident[site]));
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

std::string warning_lines(const std::vector<std::string>& warnings, const std::vector<analysis::JobGap>& said) {
  std::string text;
  for (const std::string& warning : warnings) {
    const auto says_it = [&](const analysis::JobGap& gap) {
      return gap.kind == GapKind::unfinished ? warning.starts_with("the data runs to") : gap.text() == warning;
    };
    if (std::ranges::none_of(said, says_it)) text += fmt::format("  Warning: {}.\n", text::printable(warning));
  }
  return text;
}

std::string gap_lines(const std::vector<analysis::JobGap>& gaps, std::size_t indent) {
  std::string text;
  for (const analysis::JobGap& gap : gaps)
    text += fmt::format("{:{}}Gap: {}.\n", "", indent, text::printable(gap.text()));
  return text;
}

std::string gap_lines(const std::vector<FileGap>& gaps) {
  std::string text;
  for (const auto& [file, gap] : gaps)
    text += fmt::format("  Gap in {}: {}.\n", text::printable(file), text::printable(gap.text()));
  return text;
}

}  // namespace memtrace::cli
