#include "share/lib/protocol/codec.h"

#include "share/lib/protocol/tables_codec.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/user_error.h"

namespace memtrace::protocol {
namespace {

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

void encode(const ProcessFacts& facts, TreeExport& frames, wire::Process& message) {
  encode_row(facts, frames, *message.mutable_facts());
  for (const Peak& peak : facts.peaks) encode_row(peak, frames, *message.mutable_facts());
}

ProcessFacts decode_facts(const wire::Process& message, const TreeImport& import, double shift_s) {
  RowReader reader(message.facts(), import, shift_s);
  auto facts = reader.next<ProcessFacts>();
  for (Peak& peak : facts.peaks) peak = reader.next<Peak>();
  return facts;
}

void encode(const RankFacts& facts, TreeExport& frames, wire::Update& message) {
  encode_row(facts, frames, *message.mutable_facts());
  message.set_main_process(index_of(facts.main_process));
  for (const std::string& warning : facts.warnings) message.add_warnings(warning);
}

RankFacts decode_facts(const wire::Update& message, const TreeImport& import, double shift_s) {
  auto facts = RowReader(message.facts(), import, shift_s).next<RankFacts>();
  facts.main_process = ProcessId{message.main_process()};
  facts.warnings.assign(message.warnings().begin(), message.warnings().end());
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
