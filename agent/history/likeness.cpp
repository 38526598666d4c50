#include "agent/history/likeness.h"

#include <bit>
#include <cmath>

namespace memtrace::agent {
namespace {

constexpr double kSizeClassesInDoubling = 4;
// Half of what the verdict needs of a stack, and of pages.
constexpr Bytes kLeastStackRise = 512 << 10;
constexpr Bytes kLeastResidentRise = 2 << 20;

std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  return std::rotl((hash ^ word) * 0x9e37'79b9'7f4a'7c15 + 1, 31);
}

std::uint64_t mixed(std::uint64_t hash, std::string_view text) {
  for (const unsigned char letter : text) hash = mixed(hash, letter);
  return hash;
}

// Each rank numbers its frames in its own order.
std::uint64_t hash_of_stack(const CallTree& tree, FrameId stack, MemoryKind kind) {
  std::uint64_t hash = index_of(kind);
  for (; stack != kRootFrame; stack = tree.frames()[stack].parent) {
    const Location& at = tree.locations()[tree.frames()[stack].location];
    if (at.module >= 0) hash = mixed(mixed(hash, tree.modules()[at.module].id), at.address);
  }
  return hash;
}

// Four times as much is another class.
std::uint64_t with_rise(std::uint64_t what, Bytes rise, Bytes least) {
  return rise < least ? 0 : mixed(what, (std::bit_width(static_cast<std::uint64_t>(rise / least)) - 1) / 2);
}

std::int64_t positive(std::uint64_t hash) { return static_cast<std::int64_t>(hash >> 1 | 1); }

}  // namespace

// Sums, since the order of rows is each rank's own too.
std::uint64_t LikenessGauge::growth_in(const RankRecord& record, double age_s) {
  std::erase_if(signs_, [&](const auto& sign) { return !record.processes.contains(sign.first); });
  std::uint64_t sum = 0;
  for (const auto& [id, process] : record.processes) {
    GrowthSign& sign = signs_[id];
    if (process.facts.end.kind == EndKind::running) sign.look(process.usage, age_s);
    const double seen_s = std::min(age_s, process.facts.end_s - record.facts.start_s);
    sum += with_rise(1, sign.total().kept_rise(seen_s), kLeastResidentRise);
    for (std::size_t row = 0; row < sign.stacks().size(); ++row) {
      const Usage& usage = process.usage[row];
      const Bytes rise = sign.stacks()[row].kept_rise(seen_s);
      if (rise >= kLeastStackRise)
        sum += with_rise(hash_of_stack(record.tree, usage.stack, usage.kind), rise, kLeastStackRise);
    }
  }
  if (const auto points = record.tree_pss.points(); !points.empty()) resident_.goes_on(points.back().max, age_s);
  return sum + with_rise(2, resident_.kept_rise(age_s), kLeastResidentRise);
}

Likeness LikenessGauge::look(const RankRecord& record, double now_s) {
  const RankFacts& facts = record.facts;
  const bool works = facts.end.kind == EndKind::running && !facts.mpi_at(layout::MpiMoment::finalize_called) &&
                     record.processes.at(facts.main_process).facts.end.kind == EndKind::running;
  if (works) growth_ = growth_in(record, now_s - facts.start_s);
  std::uint64_t trouble = growth_ + (facts.nears_limit ? 3 : 0);
  if (facts.failed()) trouble += mixed(static_cast<std::uint64_t>(facts.end.kind), facts.end.code.value_or(0));
  for (const auto& [id, process] : record.processes) {
    for (const Failure& failure : process.tables.failures)
      trouble += hash_of_stack(record.tree, failure.stack, failure.kind);
    for (const CallEnd& call : process.tables.call_ends)
      trouble += call.is_pending ? 0 : hash_of_stack(record.tree, call.stack, {});
  }
  const ProcessFacts& main = record.processes.at(facts.main_process).facts;
  std::uint64_t whole = mixed(trouble, main.command);
  for (const Bytes peak : {facts.tree_pss.bytes, main.peaks[index_of(MemoryKind::device)].bytes})
    whole = mixed(whole, std::lround(kSizeClassesInDoubling * std::log2(static_cast<double>(peak + 1))));
  return {positive(whole), trouble == 0 ? 0 : positive(trouble)};
}

}  // namespace memtrace::agent
