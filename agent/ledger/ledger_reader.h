// Reads a ledger while its process writes it. It takes no lock, and trusts nothing:
// the program may scribble on the file or cut it short, or die in the middle of a write.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "agent/history/level_history.h"
#include "agent/ledger/hot_reading.h"
#include "agent/ledger/stack_rows.h"
#include "share/lib/os/descriptor.h"

namespace memtrace::agent {

struct PlacedBlock {
  std::uint64_t start;
  std::uint64_t end;
  FrameId stack;
  MemoryKind kind;
};

// Throws std::out_of_range.
[[noreturn]] void refuse_ledger();

class LedgerReader {
 public:
  // Null if the file is not a ledger, or not yet.
  static std::optional<LedgerReader> open(os::Descriptor file);

  // Brings the header and `usage` up to date, and returns whether any stack may have changed.
  // `usage` has the rows of StackRows. Throws std::out_of_range if the ledger is damaged.
  // While the process runs, a reading may be torn by one update; `settled` reads again regardless of the counter.
  bool read(StackRoom room, std::vector<Usage>& usage, bool settled);

  // These refer to `usage` as the last `read` left it, and throw as that does.
  // Calls `visit` with each mark that is new, and what each entry of `usage` held then.
  void read_marks(std::size_t rows, const std::function<void(Mark, const std::vector<Level>&)>& visit);
  [[nodiscard]] std::vector<Failure> failures(const std::vector<Usage>& usage) const;
  [[nodiscard]] std::vector<PlacedBlock> large_blocks(const std::vector<Usage>& usage) const;
  // The call that started each thread, by an address in its stack.
  [[nodiscard]] std::map<std::uint64_t, FrameId> started_threads(const std::vector<Usage>& usage) const;
  // As of the last answer to `ask_for_pins`. The root if none is known.
  [[nodiscard]] FrameId largest_pin(const std::vector<Usage>& usage) const;

  // The row that one of the ledger's stacks counts in. Null if it is newer than the last `read`.
  [[nodiscard]] std::optional<std::uint32_t> row_of(std::uint32_t slot) const;

  // Copies of the ledger's other parts, whose references are still to be checked. They throw as `read` does.
  template <typename Pages>
  [[nodiscard]] std::unique_ptr<Pages> pages_at(std::uint64_t offset) const {
    auto pages = offset == 0 ? nullptr : std::make_unique<Pages>();
    if (pages) read_exactly(pages.get(), sizeof *pages, offset);
    return pages;
  }
  template <typename Record>
  [[nodiscard]] std::vector<Record> records_of() const {
    std::vector<Record> records;
    read_records<Record>(0, count_of<Record>(),
                         [&](std::uint32_t, const Record& record) { records.push_back(record); });
    return records;
  }

  // As it is now, whenever the header was last read. Zeros if the file has been cut short.
  [[nodiscard]] layout::OwnMemory own_memory() const;
  [[nodiscard]] std::uint32_t endings() const;

  template <typename Record>
  [[nodiscard]] std::uint32_t count_of() const {
    return header_.section<Record>().count;
  }
  template <typename Record>
  void read_run(std::uint32_t first, std::span<Record> records) const;
  template <typename Record, typename Visit>
  void read_records(std::uint32_t first, std::uint32_t end, Visit visit) const;
  template <typename Record>
  [[nodiscard]] Record record_at(std::uint32_t index) const {
    if (index >= count_of<Record>()) refuse_ledger();
    Record record{};
    read_run(index, std::span<Record>(&record, 1));
    return record;
  }

  // The switches are all that an agent ever writes.
  void set_paused(bool paused);
  void stop();
  void ask_for_pins();
  void renew_lease(double until_s);
  void tell_of_scan(const layout::ScanAtEnd& word);

  [[nodiscard]] const layout::Header& header() const { return header_; }

 private:
  explicit LedgerReader(os::Descriptor file) : file_(std::move(file)) {}

  template <typename Value>
  void write_switch(Value layout::Switches::*member, Value value);
  bool read_header();
  [[nodiscard]] bool is_unchanged() const;
  void read_exactly(void* place, std::size_t bytes, std::uint64_t offset) const;

  [[nodiscard]] Usage usage_of(const layout::Stack& stack) const;

  os::Descriptor file_;
  layout::Header header_{};
  StackRows rows_;
  HotReading hot_;
  std::uint32_t stack_count_ = 0;
  std::optional<std::uint64_t> changes_read_;
  // As they were before the stacks that they refer to were counted.
  std::uint32_t mark_count_ = 0;
  std::uint64_t failure_count_ = 0;
  std::uint32_t marks_read_ = 0;
};

template <typename Record>
void LedgerReader::read_run(std::uint32_t first, std::span<Record> records) const {
  using Chunks = layout::Chunks<Record>;
  if (first + records.size() > layout::kMostRecords<Record>) refuse_ledger();
  while (!records.empty()) {
    const std::uint32_t chunk = Chunks::holding(first);
    const std::uint32_t within = first - Chunks::start(chunk);
    const auto count = std::min<std::size_t>(records.size(), Chunks::length(chunk) - within);
    const std::uint64_t offset = header_.section<Record>().chunk_offset.at(chunk);
    if (offset == 0) refuse_ledger();
    read_exactly(records.data(), count * sizeof(Record), offset + within * sizeof(Record));
    records = records.subspan(count);
    first += count;
  }
}

template <typename Record, typename Visit>
void LedgerReader::read_records(std::uint32_t first, std::uint32_t end, Visit visit) const {
  if (end > layout::kMostRecords<Record> || end < first) refuse_ledger();
  std::array<Record, 65536 / sizeof(Record)> buffer;
  while (first < end) {
    const auto run = std::span<Record>(buffer).first(std::min<std::size_t>(end - first, buffer.size()));
    read_run(first, run);
    for (const Record& record : run) visit(first++, record);
  }
}

// The text in a field of the ledger, which need not end in a null.
template <std::size_t kSize>
std::string_view text_in(const std::array<char, kSize>& field) {
  const std::string_view all(field.data(), kSize);
  return all.substr(0, all.find('\0'));
}

// Throws std::out_of_range for a figure that no real ledger has.
Bytes sane_level(Bytes bytes);

inline double seconds(std::int64_t ns) { return static_cast<double>(ns) * 1e-9; }

// As the drivers' monitors write it.
std::string id_of(const layout::Device& device);

}  // namespace memtrace::agent
