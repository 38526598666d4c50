// Converts facts to and from their messages. Decoding trusts nothing: it throws std::out_of_range on a bad value.
// `shift_s` turns the sender's times into the job's.
#pragma once

#include <stdexcept>

#include "share/lib/profile/facts.h"
#include "share/lib/profile/series.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::protocol {

void encode(const Usage& usage, TreeExport& frames, wire::Usage& message);
// The series' points: all of them, or those not yet sent.
void encode(const Series& series, bool full_state, wire::Series& message);
void encode(const SeriesKey& key, TreeExport& frames, wire::Series& message);
void encode(const ProcessFacts& facts, TreeExport& frames, wire::Process& message);
void encode(const RankFacts& facts, TreeExport& frames, wire::Update& message);

Usage decode(const wire::Usage& message, const TreeImport& import);
SeriesKey decode_key(const wire::Series& message, const TreeImport& import);
ProcessFacts decode_facts(const wire::Process& message, const TreeImport& import, double shift_s);
RankFacts decode_facts(const wire::Update& message, const TreeImport& import, double shift_s);
JobFacts decode(const wire::JobFacts& message);

// Null if the bytes are absent or are no such message.
template <typename Message>
std::optional<Message> parse(std::optional<std::string_view> bytes) {
  Message message;
  if (!bytes || !message.ParseFromArray(bytes->data(), static_cast<int>(bytes->size()))) return std::nullopt;
  return message;
}

}  // namespace memtrace::protocol
