#include "agent/collect/ledger_reader.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace memtrace {
namespace {

// Far above any real figure, and far below overflow.
constexpr Bytes kMaxLiveBytes = Bytes{1} << 50;

void require(bool condition) {
  if (!condition) throw std::out_of_range("damaged ledger");
}

// Rounding can leave a sum of weights just below zero.
double sane(double value) {
  require(std::isfinite(value));
  return std::max(value, 0.0);
}

Bytes sane_level(Bytes bytes) {
  require(bytes >= 0 && bytes <= kMaxLiveBytes);
  return bytes;
}

}  // namespace

std::optional<LedgerReader> LedgerReader::open(Descriptor file) {
  LedgerReader reader(std::move(file));
  return reader.read_header() ? std::optional(std::move(reader)) : std::nullopt;
}

// By pread, since a mapping of a file that is cut short would kill the agent.
bool LedgerReader::read_header() {
  layout::Header header;
  if (pread(file_.get(), &header, sizeof header, 0) != sizeof header) return false;
  if (header.magic != layout::kLedgerMagic || header.version != layout::kLedgerVersion || header.pid <= 0) return false;
  header_ = header;
  return true;
}

template <typename Record, typename Visit>
void LedgerReader::read_records(const layout::Section& section, std::uint32_t limit, std::uint32_t first,
                                Visit visit) const {
  using Chunks = layout::Chunks<Record>;
  require(section.count <= limit && section.count >= first);
  std::array<Record, 65536 / sizeof(Record)> buffer;
  while (first < section.count) {
    const std::uint32_t chunk = Chunks::holding(first);
    const std::uint32_t within = first - Chunks::start(chunk);
    const auto count = std::min<std::size_t>({section.count - first, Chunks::length(chunk) - within, buffer.size()});
    const auto offset = static_cast<off_t>(section.chunk_offset.at(chunk) + within * sizeof(Record));
    const std::size_t bytes = count * sizeof(Record);
    require(section.chunk_offset[chunk] != 0 &&
            pread(file_.get(), buffer.data(), bytes, offset) == static_cast<ssize_t>(bytes));
    for (std::size_t i = 0; i < count; ++i) visit(first++, buffer[i]);
  }
}

Usage LedgerReader::usage_of(const layout::Stack& stack) const {
  // A later epoch than the header's began after the header was read. Its saved level is the best that is known.
  const bool saved = stack.epoch >= header_.totals.at(index_of(stack.kind)).epoch;
  const layout::Level& at_peak = saved ? stack.at_peak : stack.live;
  require(stack.allocated.bytes >= 0);
  return {.stack = import_.frame(stack.frame),
          .kind = stack.kind,
          .allocations = sane(stack.allocations),
          .live_blocks = sane(stack.live_blocks),
          .allocated = stack.allocated.bytes,
          .live = sane_level(stack.live.bytes),
          .at_peak = sane_level(at_peak.bytes),
          .allocations_variance = sane(stack.allocations_variance),
          .allocated_variance = sane(stack.allocated.variance),
          .live_variance = sane(stack.live.variance),
          .at_peak_variance = sane(at_peak.variance)};
}

bool LedgerReader::read(CallTree& tree, std::vector<Usage>& usage, bool settled) {
  // A record refers only to sections that were extended before it. So each count is taken from a later
  // reading of the header than the count of the records that refer to it.
  require(read_header());
  if (!settled && changes_read_ == header_.changes) return false;
  changes_read_ = header_.changes;
  const std::uint32_t stack_count = header_.stacks.count;
  require(read_header());
  const std::uint32_t frame_count = header_.frames.count;
  require(read_header());
  header_.stacks.count = stack_count;
  header_.frames.count = frame_count;
  for (const layout::Total& total : header_.totals) sane_level(total.peak);

  read_records<layout::Module>(
      header_.modules, layout::kMaxModules, import_.module_count(), [&](std::uint32_t, const layout::Module& module) {
        require(module.id.size <= module.id.bytes.size());
        const auto id =
            fmt::format("{:02x}", fmt::join(module.id.bytes.data(), module.id.bytes.data() + module.id.size, ""));
        import_.add_module(tree, {id, std::string(text_in(module.path))});
      });
  if (frame_count == 0) return false;  // it had no room even for the root
  read_records<layout::Frame>(header_.frames, layout::kMaxFrames, import_.frame_count(),
                              [&](std::uint32_t, const layout::Frame& frame) {
                                import_.add_frame(tree, frame.parent, frame.module, frame.address);
                              });
  Bytes all_live = 0;
  read_records<layout::Stack>(header_.stacks, layout::kMaxStacks, 0,
                              [&](std::uint32_t slot, const layout::Stack& stack) {
                                const Usage current = usage_of(stack);
                                all_live = sane_level(all_live + current.live);
                                if (slot == usage.size()) usage.push_back(current);
                                require(usage[slot].stack == current.stack && usage[slot].kind == current.kind);
                                usage[slot] = current;
                              });
  return true;
}

}  // namespace memtrace
