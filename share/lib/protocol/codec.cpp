#include "share/lib/protocol/codec.h"

#include <cmath>

#include "share/lib/text/rank_list.h"
#include "share/lib/text/user_error.h"

namespace memtrace::protocol {
namespace {

std::optional<std::int64_t> when(bool present, std::int64_t value) {
  return present ? std::optional(value) : std::nullopt;
}

void encode(const End& end, wire::End& message) {
  message.set_kind(static_cast<std::uint32_t>(end.kind));
  if (end.code) message.set_code(*end.code);
}

End decode(const wire::End& message) {
  return {enum_from<EndKind>(message.kind()), when(message.has_code(), message.code())};
}

void encode(const Peak& peak, wire::Peak& message) {
  if (peak.bytes == 0) return;
  message.set_bytes(peak.bytes);
  message.set_at_s(peak.at_s);
}

Peak decode(const wire::Peak& message, double shift_s) {
  return message.bytes() == 0 ? Peak{} : Peak{message.bytes(), message.at_s() + shift_s};
}

std::map<std::string, std::string> decode(const google::protobuf::RepeatedPtrField<wire::Pair>& pairs) {
  std::map<std::string, std::string> values;
  for (const wire::Pair& pair : pairs) values[pair.name()] = pair.value();
  return values;
}

std::vector<int> chosen_ranks(const std::string& list) try {
  return list.empty() ? std::vector<int>() : text::parse_rank_list(list);
} catch (const UserError& error) {
  throw std::out_of_range(error.what());
}

}  // namespace

void encode(const Usage& usage, TreeExport& frames, wire::Usage& message) {
  message.set_stack(index_of(frames.frame(usage.stack)));
  message.set_kind(index_of(usage.kind));
  message.set_allocations(usage.allocations);
  message.set_live_blocks(usage.live_blocks);
  message.set_allocated(usage.allocated);
  message.set_live(usage.live);
  message.set_at_peak(usage.at_peak);
  message.set_allocations_variance(usage.allocations_variance);
  message.set_allocated_variance(usage.allocated_variance);
  message.set_live_variance(usage.live_variance);
  message.set_at_peak_variance(usage.at_peak_variance);
}

Usage decode(const wire::Usage& message, const TreeImport& import) {
  return {.stack = import.frame(FrameId{message.stack()}),
          .kind = enum_from<MemoryKind>(message.kind()),
          .allocations = message.allocations(),
          .live_blocks = message.live_blocks(),
          .allocated = message.allocated(),
          .live = message.live(),
          .at_peak = message.at_peak(),
          .allocations_variance = message.allocations_variance(),
          .allocated_variance = message.allocated_variance(),
          .live_variance = message.live_variance(),
          .at_peak_variance = message.at_peak_variance()};
}

void encode(const Series& series, bool full_state, wire::Series& message) {
  const auto points = full_state ? series.points() : series.unsent();
  message.set_full_state(points.size() == series.points().size());
  message.set_step_s(series.step_s());
  for (const Series::Point& point : points) {
    message.add_bucket(point.bucket);
    message.add_min(point.min);
    message.add_max(point.max);
  }
}

void encode(const SeriesKey& key, TreeExport& frames, wire::Series& message) {
  message.set_subject(static_cast<std::uint32_t>(key.subject));
  message.set_kind(index_of(key.kind));
  message.set_stack(index_of(frames.frame(key.stack)));
}

SeriesKey decode_key(const wire::Series& message, const TreeImport& import) {
  return {enum_from<Subject>(message.subject()), enum_from<MemoryKind>(message.kind()),
          import.frame(FrameId{message.stack()})};
}

void encode(const ProcessFacts& facts, wire::ProcessFacts& message) {
  message.set_pid(facts.pid);
  message.set_parent_pid(facts.parent_pid);
  message.set_command(facts.command);
  message.set_count(facts.count);
  message.set_start_s(facts.start_s);
  message.set_end_s(facts.end_s);
  encode(facts.end, *message.mutable_end());
  if (facts.peak_rss) message.set_peak_rss(*facts.peak_rss);
  if (facts.peak_pss) message.set_peak_pss(*facts.peak_pss);
  if (facts.peak_swap) message.set_peak_swap(*facts.peak_swap);
  if (facts.peak_virtual) message.set_peak_virtual(*facts.peak_virtual);
  message.set_has_ledger(facts.has_ledger);
  for (const Peak& peak : facts.peaks) encode(peak, *message.add_peaks());
  message.set_largest_interval(facts.largest_interval);
  message.set_sampled_frees(facts.sampled_frees);
  message.set_own_bytes(facts.own_bytes);
  message.set_own_cpu_s(facts.own_cpu_s);
  message.set_at_tree_peak(facts.at_tree_peak);
  message.set_baseline(facts.baseline);
  message.set_failures(facts.failures);
}

ProcessFacts decode(const wire::ProcessFacts& message, double shift_s) {
  ProcessFacts facts{.pid = message.pid(),
                     .parent_pid = message.parent_pid(),
                     .command = message.command(),
                     .count = message.count(),
                     .start_s = message.start_s() + shift_s,
                     .end_s = message.end_s() + shift_s,
                     .end = decode(message.end()),
                     .peak_rss = when(message.has_peak_rss(), message.peak_rss()),
                     .peak_pss = when(message.has_peak_pss(), message.peak_pss()),
                     .peak_swap = when(message.has_peak_swap(), message.peak_swap()),
                     .peak_virtual = when(message.has_peak_virtual(), message.peak_virtual()),
                     .has_ledger = message.has_ledger(),
                     .peaks = {},
                     .largest_interval = message.largest_interval(),
                     .sampled_frees = message.sampled_frees(),
                     .own_bytes = message.own_bytes(),
                     .own_cpu_s = message.own_cpu_s(),
                     .at_tree_peak = message.at_tree_peak(),
                     .baseline = message.baseline(),
                     .failures = message.failures()};
  for (int kind = 0; kind < message.peaks_size(); ++kind) facts.peaks.at(kind) = decode(message.peaks(kind), shift_s);
  return facts;
}

void encode(const RankFacts& facts, wire::RankFacts& message) {
  message.set_main_process(index_of(facts.main_process));
  message.set_start_s(facts.start_s);
  message.set_end_s(facts.end_s);
  encode(facts.end, *message.mutable_end());
  encode(facts.tree_pss, *message.mutable_tree_pss());
  encode(facts.tree_rss, *message.mutable_tree_rss());
  encode(facts.node_pss, *message.mutable_node_pss());
  for (const auto& moment : facts.mpi_s) message.add_mpi_s(moment.value_or(NAN));
  for (const std::string& warning : facts.warnings) message.add_warnings(warning);
}

RankFacts decode(const wire::RankFacts& message, double shift_s) {
  RankFacts facts{.main_process = ProcessId{message.main_process()},
                  .start_s = message.start_s() + shift_s,
                  .end_s = message.end_s() + shift_s,
                  .end = decode(message.end()),
                  .tree_pss = decode(message.tree_pss(), shift_s),
                  .tree_rss = decode(message.tree_rss(), shift_s),
                  .node_pss = decode(message.node_pss(), shift_s),
                  .mpi_s = {},
                  .warnings = {message.warnings().begin(), message.warnings().end()}};
  for (int moment = 0; moment < message.mpi_s_size(); ++moment) {
    if (!std::isnan(message.mpi_s(moment))) facts.mpi_s.at(moment) = message.mpi_s(moment) + shift_s;
  }
  return facts;
}

JobFacts decode(const wire::JobFacts& message) {
  return {.key = message.key(),
          .id = message.id(),
          .size = message.size(),
          .mode = enum_named<Mode>(message.mode()),
          .sampling = message.sampling(),
          .version = message.version(),
          .directory = message.directory(),
          .started_unix_s = message.started_unix_s(),
          .command = {message.command().begin(), message.command().end()},
          .chosen = chosen_ranks(message.chosen()),
          .tags = decode(message.tags()),
          .environment = decode(message.environment())};
}

}  // namespace memtrace::protocol
