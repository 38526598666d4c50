#include "aggregator/ingest/ingest.h"

#include <google/protobuf/arena.h>

#include <cmath>

#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/protocol/tables_codec.h"
#include "share/lib/text/rank_list.h"

namespace memtrace::aggregator {
namespace {

constexpr int kSamplesAhead = 16;

void require(bool condition) {
  if (!condition) throw std::out_of_range("malformed update");
}

void apply_points(const wire::Series& message, double origin_s, History& history) {
  const int count = message.bucket_size();
  require(count <= Series::kBuckets && message.min_size() == count && message.max_size() == count);
  if (count == 0) return;
  require(message.step_s() > 0 && std::isfinite(message.step_s()));
  if (message.full_state()) history = {message.step_s(), {}};
  require(message.step_s() == history.step_s);
  for (int i = 0; i < count; ++i) {
    require(message.bucket(i) < Series::kBuckets);
    const double time_s = origin_s + message.bucket(i) * message.step_s();
    while (!history.samples.empty() && history.samples.back().time_s >= time_s) history.samples.pop_back();
    // Doubling would leave a third of the model's memory unused.
    if (history.samples.size() == history.samples.capacity())
      history.samples.reserve(history.samples.size() + std::max(count - i, kSamplesAhead));
    history.samples.push_back({time_s, message.min(i), message.max(i)});
  }
}

void apply_process(const wire::Process& message, const TreeImport& import, double origin_s, Process& process) {
  if (process.usage.empty()) process.usage.reserve(message.usage_size());
  for (const wire::Usage& entry : message.usage()) {
    const Usage usage = protocol::decode(entry, import);
    if (entry.slot() == process.usage.size()) process.usage.emplace_back();
    process.usage.at(entry.slot()) = usage;
  }
  for (const wire::Series& entry : message.series()) {
    const SeriesKey key = protocol::decode_key(entry, import);
    if (entry.bucket().empty()) {
      process.series.erase(key);
    } else {
      apply_points(entry, origin_s, process.series[key]);
    }
  }
}

}  // namespace

Ingest::Result Ingest::apply(const wire::FromNode& message) {
  google::protobuf::Arena arena;  // an update is thousands of small messages
  auto& update = *google::protobuf::Arena::CreateMessage<wire::Update>(&arena);
  if (!update.ParseFromString(message.update())) return {Verdict::refused, -1};
  if (update.protocol() != protocol::kProtocolVersion) return {Verdict::other_release, update.rank()};
  try {
    return {apply(update, message), update.rank(), update.has_answer() ? std::optional(update.answer()) : std::nullopt,
            update.urgency()};
  } catch (const std::out_of_range&) {
    if (const auto stream = streams_.find(update.rank()); stream != streams_.end()) stream->second.sequence.reset();
    return {Verdict::refused, update.rank()};
  }
}

Ingest::Verdict Ingest::apply(const wire::Update& update, const wire::FromNode& message) {
  if (job_.facts.key.empty() && update.full_state()) {
    require(!update.job().key().empty() && update.job().size() > 0 && update.job().size() <= text::kMaxRanks);
    job_.facts = protocol::decode(update.job());
  }
  if (update.rank() < 0 || update.rank() >= job_.facts.size) return Verdict::refused;
  if (update.full_state() && update.job().key() != job_.facts.key) return Verdict::refused;

  const auto known = streams_.find(update.rank());
  if (known != streams_.end()) {
    if (known->second.incarnation != update.incarnation()) return Verdict::refused;
    if (job_.ranks.at(update.rank()).end_delivered) return Verdict::repeated;
    if (known->second.sequence >= update.sequence()) return Verdict::repeated;
  }
  if (update.full_state()) {
    // Built apart, so that a bad update costs nothing that is already known.
    Stream stream{update.incarnation(), std::nullopt, message.clock_offset_s(), {}};
    Rank rank;
    rank.host = message.host();
    apply_changes(update, stream, rank);
    streams_[update.rank()] = std::move(stream);
    job_.ranks[update.rank()] = std::move(rank);
    job_.nodes[message.host()].memory = message.memory() > 0 ? std::optional(message.memory()) : std::nullopt;
    return Verdict::applied;
  }
  if (known == streams_.end() || known->second.sequence != update.sequence() - 1) return Verdict::out_of_step;
  apply_changes(update, known->second, job_.ranks.at(update.rank()));
  return Verdict::applied;
}

void Ingest::apply_changes(const wire::Update& update, Stream& stream, Rank& rank) {
  const int frames = update.frame_parent_size();
  require(update.frame_module_size() == frames && update.frame_address_size() == frames);
  for (const wire::Module& module : update.modules())
    stream.import.add_module(job_.tree, {module.id(), module.path(), module.function()});
  for (int i = 0; i < frames; ++i) {
    stream.import.add_frame(job_.tree, FrameId{update.frame_parent(i)}, update.frame_module(i),
                            update.frame_address(i));
  }
  const RankFacts facts = protocol::decode_facts(update, stream.import, stream.shift_s);
  require(std::isfinite(facts.start_s) && std::isfinite(facts.end_s));
  apply_points(update.tree_pss(), facts.start_s, rank.tree_pss);
  for (const std::uint32_t id : update.dropped_processes()) rank.processes.erase(ProcessId{id});
  for (const wire::Process& message : update.processes()) {
    Process& process = rank.processes[ProcessId{message.id()}];
    process.facts = protocol::decode_facts(message, stream.import, stream.shift_s);
    apply_process(message, stream.import, facts.start_s, process);
    protocol::apply_tables(message.tables(), stream.import, stream.shift_s, process.tables);
  }
  protocol::apply_tables(update.tables(), stream.import, stream.shift_s, rank.tables);
  rank.facts = facts;
  rank.end_delivered = facts.end.kind != EndKind::running;
  stream.sequence = update.sequence();
}

}  // namespace memtrace::aggregator
