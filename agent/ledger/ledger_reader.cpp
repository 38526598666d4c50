#include "agent/ledger/ledger_reader.h"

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

bool LedgerReader::is_unchanged() const {
  std::uint64_t changes = 0;
  read_exactly(&changes, sizeof changes, offsetof(layout::Header, changes));
  return changes == changes_read_;
}

Usage LedgerReader::usage_of(const layout::Stack& stack) const {
  // A later epoch than the header's began after the header was read. Its saved level is the best that is known.
  const bool saved = stack.epoch >= header_.totals.at(index_of(stack.kind)).epoch;
  const layout::Level& at_peak = saved ? stack.at_peak : stack.live;
  require(stack.allocated.bytes >= 0);
  return {.kind = stack.kind,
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

bool LedgerReader::read(StackRoom room, std::vector<Usage>& usage, bool settled) {
  // A record refers only to sections that were extended before it. So each count is taken from a later
  // reading of the header than the count of the records that refer to it.
  require(read_header());
  if (!settled && changes_read_ == header_.changes && count_of<layout::HotSum>() == 0) return false;
  changes_read_ = header_.changes;
  mark_count_ = count_of<layout::Mark>();
  failure_count_ = header_.failure_count;
  require(read_header());
  const std::uint32_t stack_count = count_of<layout::Stack>();
  require(read_header());
  for (const layout::Total& total : header_.totals) sane_level(total.peak);
  if (count_of<layout::Frame>() == 0) return false;  // it had no room even for the root
  if (stack_count < stack_count_) refuse_ledger();

  // Summed apart, so that damage leaves the last good reading.
  StackRows::Reading reading{{*this, room.tree()}, room, {}};
  reading.usage.reserve(usage.size());
  for (const Usage& row : usage) reading.usage.push_back({.stack = row.stack, .kind = row.kind});
  const auto failures = std::span(header_.failures).first(std::min<std::uint64_t>(failure_count_, layout::kFailures));
  hot_.begin(*this);
  Bytes all_live = 0;
  read_records<layout::Stack>(0, stack_count, [&](std::uint32_t slot, const layout::Stack& stack) {
    Usage figures = usage_of(stack);
    hot_.correct(slot, stack, figures);
    all_live = sane_level(all_live + figures.live);
    Usage weighed = figures;
    if (std::ranges::count(failures, slot, &layout::Failure::stack) != 0) weighed.at_peak = kMaxLiveBytes;
    Usage& row = reading.usage[rows_.place(slot, stack, weighed, reading)];
    require(figures.allocated <= INT64_MAX - row.allocated);
    add_usage(row, figures);
    sane_level(row.at_peak);
  });
  hot_.raise_peak(*this, is_unchanged(), header_.totals[index_of(MemoryKind::heap)], reading.usage);
  usage = std::move(reading.usage);
  stack_count_ = stack_count;
  return true;
}

std::optional<std::uint32_t> LedgerReader::row_of(std::uint32_t slot) const {
  if (slot >= stack_count_) return std::nullopt;
  if (const auto row = rows_.own_row(slot)) return row;
  const auto stack = record_at<layout::Stack>(slot);
  return rows_.folded_row(record_at<layout::Frame>(stack.frame), stack.kind);
}

// From the first mark on, as nothing is kept for each stack between readings.
void LedgerReader::read_marks(std::size_t rows, const std::function<void(Mark, const std::vector<Level>&)>& visit) {
  if (mark_count_ == marks_read_) return;
  struct Marked {
    Level level;
    std::optional<std::uint32_t> row;
  };
  std::vector<Marked> stacks(stack_count_);
  const std::uint32_t first_new = std::exchange(marks_read_, mark_count_);
  std::uint32_t levels_read = 0;
  read_records<layout::Mark>(0, mark_count_, [&](std::uint32_t number, const layout::Mark& mark) {
    read_records<layout::MarkedLevel>(std::exchange(levels_read, mark.levels_end), mark.levels_end,
                                      [&](std::uint32_t, const layout::MarkedLevel& level) {
                                        Marked& stack = stacks.at(level.stack);
                                        stack = {{sane_level(level.live.bytes), sane(level.live.variance)},
                                                 stack.row ? stack.row : row_of(level.stack)};
                                      });
    if (number < first_new) return;
    std::vector<Level> levels(rows);
    for (const auto& [level, row] : stacks) {
      if (row)
        levels.at(*row) = {sane_level(levels.at(*row).live + level.live), levels.at(*row).variance + level.variance};
    }
    visit({std::string(text_in(mark.name)), seconds(mark.at_ns)}, levels);
  });
}

std::vector<Failure> LedgerReader::failures(const std::vector<Usage>& usage) const {
  const auto limit = [](Bytes bytes) { return bytes > 0 ? std::optional(bytes) : std::nullopt; };
  std::vector<Failure> found;
  for (std::size_t slot = 0; slot < std::min<std::uint64_t>(failure_count_, layout::kFailures); ++slot) {
    const layout::Failure& failure = header_.failures[slot];
    const auto row = row_of(failure.stack);
    if (!row) continue;
    found.push_back({seconds(failure.at_ns), std::string(text_in(failure.call)), usage[*row].stack, usage[*row].kind,
                     static_cast<double>(failure.size), failure.error, sane_level(failure.heap),
                     sane_level(failure.rss), sane_level(failure.virtual_size), limit(failure.address_limit),
                     limit(failure.data_limit), failure.mappings});
    found.back().stack_limit = limit(failure.stack_limit);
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

std::vector<PlacedBlock> LedgerReader::large_blocks(const std::vector<Usage>& usage) const try {
  std::vector<layout::LargeBlock> slots(header_.large_blocks_offset == 0 ? 0 : layout::kLargeBlocks);
  const auto bytes = static_cast<ssize_t>(slots.size() * sizeof slots[0]);
  if (pread(file_.get(), slots.data(), bytes, static_cast<off_t>(header_.large_blocks_offset)) != bytes) return {};
  for (const layout::HotSlot& slot : records_of<layout::HotSlot>())
    slots.push_back({slot.address, static_cast<std::uint64_t>(slot.held.size()), slot.held.stack()});
  std::vector<PlacedBlock> blocks;
  for (const auto& [address, size, stack] : slots) {
    if (size == 0 || size > kMaxLiveBytes || address > kMaxLiveBytes) continue;
    if (const auto row = row_of(stack))
      blocks.push_back({address, address + size, usage[*row].stack, usage[*row].kind});
  }
  return blocks;
} catch (const std::out_of_range&) {
  return {};  // the next reading finds the damage
}

std::map<std::uint64_t, FrameId> LedgerReader::started_threads(const std::vector<Usage>& usage) const try {
  std::map<std::uint64_t, FrameId> threads;
  for (const layout::StartedThread& thread : records_of<layout::StartedThread>()) {
    if (const auto row = row_of(thread.stack)) threads[thread.address] = usage[*row].stack;
  }
  return threads;
} catch (const std::out_of_range&) {
  return {};
}

FrameId LedgerReader::largest_pin(const std::vector<Usage>& usage) const try {
  constexpr Bytes kLeastPin = 1 << 20;
  const auto row = header_.pins[0].bytes >= kLeastPin ? row_of(header_.pins[0].stack) : std::nullopt;
  return row ? usage[*row].stack : kRootFrame;
} catch (const std::out_of_range&) {
  return kRootFrame;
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

std::uint32_t LedgerReader::endings() const {
  std::uint32_t count = 0;
  return pread(file_.get(), &count, sizeof count, offsetof(layout::Header, endings)) == sizeof count ? count : 0;
}

void LedgerReader::tell_of_scan(const layout::ScanAtEnd& word) { write_switch(&layout::Switches::scan, word); }

void LedgerReader::set_paused(bool paused) { write_switch(&layout::Switches::paused, paused ? 1 : 0); }

void LedgerReader::stop() { write_switch(&layout::Switches::stopped, 1); }

void LedgerReader::ask_for_pins() { write_switch(&layout::Switches::pins_asked, header_.pins_answered + 1); }

void LedgerReader::renew_lease(double until_s) {
  write_switch(&layout::Switches::lease_until_ns, static_cast<std::int64_t>(until_s * 1e9));
}

}  // namespace memtrace::agent
