#include "agent/ledger/ledger_reader.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace memtrace::agent {
namespace {

// Far above any real figure, and far below overflow.
constexpr Bytes kMaxLiveBytes = Bytes{1} << 50;

// It runs ten times for each stack, so the throw is kept apart.
[[gnu::always_inline]] inline void require(bool condition) {
  if (!condition) refuse_ledger();
}

// Rounding can leave a sum of weights just below zero.
double sane(double value) {
  require(std::isfinite(value));
  return std::max(value, 0.0);
}

}  // namespace

void refuse_ledger() { throw std::out_of_range("damaged ledger"); }

Bytes sane_level(Bytes bytes) {
  require(bytes >= 0 && bytes <= kMaxLiveBytes);
  return bytes;
}

std::string id_of(const layout::Device& device) {
  std::string id(text_in(device.id));
  if (id.size() > 4 && id[4] == ':')
    std::ranges::transform(id, id.begin(), [](unsigned char c) { return std::tolower(c); });
  return id;
}

void LedgerReader::read_exactly(void* place, std::size_t bytes, std::uint64_t offset) const {
  require(pread(file_.get(), place, bytes, static_cast<off_t>(offset)) == static_cast<ssize_t>(bytes));
}

std::optional<LedgerReader> LedgerReader::open(os::Descriptor file) {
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

Usage LedgerReader::usage_of(const layout::Stack& stack) const {
  // A later epoch than the header's began after the header was read. Its saved level is the best that is known.
  const bool saved = stack.epoch >= header_.totals.at(index_of(stack.kind)).epoch;
  const layout::Level& at_peak = saved ? stack.at_peak : stack.live;
  require(stack.allocated.bytes >= 0);
  return {.stack = import_.frame(FrameId{stack.frame}),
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
  mark_count_ = count_of<layout::Mark>();
  failure_count_ = header_.failure_count;
  require(read_header());
  const std::uint32_t stack_count = count_of<layout::Stack>();
  require(read_header());
  const std::uint32_t frame_count = count_of<layout::Frame>();
  require(read_header());
  for (const layout::Total& total : header_.totals) sane_level(total.peak);

  read_records<layout::Module>(
      import_.module_count(), count_of<layout::Module>(), [&](std::uint32_t, const layout::Module& module) {
        require(module.id.size <= module.id.bytes.size());
        const auto id =
            fmt::format("{:02x}", fmt::join(module.id.bytes.data(), module.id.bytes.data() + module.id.size, ""));
        import_.add_module(tree, {id, std::string(text_in(module.path)), std::string(text_in(module.function))});
      });
  if (frame_count == 0) return false;  // it had no room even for the root
  read_records<layout::Frame>(import_.frame_count(), frame_count, [&](std::uint32_t, const layout::Frame& frame) {
    import_.add_frame(tree, FrameId{frame.parent}, frame.module, frame.address);
  });
  Bytes all_live = 0;
  read_records<layout::Stack>(0, stack_count, [&](std::uint32_t slot, const layout::Stack& stack) {
    const Usage current = usage_of(stack);
    all_live = sane_level(all_live + current.live);
    if (slot == usage.size()) usage.push_back(current);
    require(usage[slot].stack == current.stack && usage[slot].kind == current.kind);
    usage[slot] = current;
  });
  return true;
}

void LedgerReader::read_marks(std::size_t stacks, const std::function<void(Mark, const std::vector<Level>&)>& visit) {
  if (mark_count_ == marks_read_) return;
  marked_.resize(stacks);
  const auto take_level = [&](std::uint32_t, const layout::MarkedLevel& level) {
    marked_.at(level.stack) = {sane_level(level.live.bytes), sane(level.live.variance)};
  };
  read_records<layout::Mark>(std::exchange(marks_read_, mark_count_), mark_count_,
                             [&](std::uint32_t, const layout::Mark& mark) {
                               read_records<layout::MarkedLevel>(

                                   std::exchange(levels_read_, mark.levels_end), mark.levels_end, take_level);
                               visit({std::string(text_in(mark.name)), seconds(mark.at_ns)}, marked_);
                             });
}

std::vector<Failure> LedgerReader::failures(const std::vector<Usage>& usage) const {
  const auto limit = [](Bytes bytes) { return bytes > 0 ? std::optional(bytes) : std::nullopt; };
  std::vector<Failure> found;
  for (std::size_t slot = 0; slot < std::min<std::uint64_t>(failure_count_, layout::kFailures); ++slot) {
    const layout::Failure& failure = header_.failures[slot];
    if (failure.stack >= usage.size()) continue;  // newer than the stacks that were read
    found.push_back({seconds(failure.at_ns), std::string(text_in(failure.call)), usage[failure.stack].stack,
                     usage[failure.stack].kind, static_cast<double>(failure.size), failure.error,
                     sane_level(failure.heap), sane_level(failure.rss), sane_level(failure.virtual_size),
                     limit(failure.address_limit), limit(failure.data_limit), failure.mappings});
    if (failure.device.number == 0) continue;
    const auto pages = pages_at<layout::DevicePages>(header_.device_pages_offset);
    require(pages != nullptr);
    const layout::Device& device = pages->devices.at(static_cast<std::size_t>(failure.device.number) - 1);
    found.back().device = id_of(device);
    found.back().device_live = sane_level(failure.device.live);
    found.back().device_total = limit(sane_level(failure.device.total != 0 ? failure.device.total : device.total));
    if (failure.device.total != 0) found.back().device_free = sane_level(failure.device.free);
  }
  std::ranges::sort(found, {}, &Failure::time_s);
  return found;
}

std::vector<PlacedBlock> LedgerReader::large_blocks(const std::vector<Usage>& usage) const {
  std::vector<layout::LargeBlock> slots(header_.large_blocks_offset == 0 ? 0 : layout::kLargeBlocks);
  const auto bytes = static_cast<ssize_t>(slots.size() * sizeof slots[0]);
  if (pread(file_.get(), slots.data(), bytes, static_cast<off_t>(header_.large_blocks_offset)) != bytes) return {};
  std::vector<PlacedBlock> blocks;
  for (const auto& [address, size, stack] : slots) {
    if (size == 0 || size > kMaxLiveBytes || address > kMaxLiveBytes || stack >= usage.size()) continue;
    blocks.push_back({address, address + size, usage[stack].stack, usage[stack].kind});
  }
  return blocks;
}

template <typename Value>
void LedgerReader::write_switch(Value layout::Switches::*member, Value value) {
  Value& field = header_.switches.*member;
  if (pwrite(file_.get(), &value, sizeof value, reinterpret_cast<char*>(&field) - reinterpret_cast<char*>(&header_)) >
      0)
    field = value;
}

layout::OwnMemory LedgerReader::own_memory() const {
  layout::OwnMemory own{};
  if (pread(file_.get(), &own, sizeof own, offsetof(layout::Header, own_now)) != sizeof own) return {};
  for (std::int64_t* bytes : {&own.tables, &own.unwinding, &own.file})
    *bytes = *bytes < 0 || *bytes > kMaxLiveBytes ? 0 : *bytes;
  return own;
}

void LedgerReader::set_paused(bool paused) { write_switch(&layout::Switches::paused, paused ? 1 : 0); }

void LedgerReader::stop() { write_switch(&layout::Switches::stopped, 1); }

void LedgerReader::renew_lease(double until_s) {
  write_switch(&layout::Switches::lease_until_ns, static_cast<std::int64_t>(until_s * 1e9));
}

}  // namespace memtrace::agent
