// Reads a ledger while its process writes it. It takes no lock, and trusts nothing:
// the program may scribble on the file or cut it short, or die in the middle of a write.
#pragma once

#include <memory>
#include <vector>

#include "agent/history/level_history.h"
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
  // `usage` has one entry for each of the ledger's stacks. Throws std::out_of_range if the ledger is damaged.
  // While the process runs, a reading may be torn by one update; `settled` reads again regardless of the counter.
  bool read(CallTree& tree, std::vector<Usage>& usage, bool settled);

  // These three refer to `usage` as the last `read` left it, and throw as that does.
  // Calls `visit` with each mark that is new, and what each entry of `usage` held then.
  void read_marks(std::size_t stacks, const std::function<void(Mark, const std::vector<Level>&)>& visit);
  [[nodiscard]] std::vector<Failure> failures(const std::vector<Usage>& usage) const;
  [[nodiscard]] std::vector<PlacedBlock> large_blocks(const std::vector<Usage>& usage) const;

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

  // The switches are all that an agent ever writes.
  void set_paused(bool paused);
  void stop();
  void renew_lease(double until_s);

  [[nodiscard]] const layout::Header& header() const { return header_; }

 private:
  explicit LedgerReader(os::Descriptor file) : file_(std::move(file)) {}

  template <typename Value>
  void write_switch(Value layout::Switches::*member, Value value);
  bool read_header();
  void read_exactly(void* place, std::size_t bytes, std::uint64_t offset) const;
  template <typename Record>
  [[nodiscard]] std::uint32_t count_of() const {
    return header_.section<Record>().count;
  }
  template <typename Record, typename Visit>
  void read_records(std::uint32_t first, std::uint32_t end, Visit visit) const;
  [[nodiscard]] Usage usage_of(const layout::Stack& stack) const;

  os::Descriptor file_;
  layout::Header header_{};
  TreeImport import_;
  std::optional<std::uint64_t> changes_read_;
  // As they were before the stacks that they refer to were counted.
  std::uint32_t mark_count_ = 0;
  std::uint64_t failure_count_ = 0;
  std::uint32_t marks_read_ = 0;
  std::uint32_t levels_read_ = 0;
  std::vector<Level> marked_;
};

template <typename Record, typename Visit>
void LedgerReader::read_records(std::uint32_t first, std::uint32_t end, Visit visit) const {
  using Chunks = layout::Chunks<Record>;
  if (end > layout::kMostRecords<Record> || end < first) refuse_ledger();
  std::array<Record, 65536 / sizeof(Record)> buffer;
  while (first < end) {
    const std::uint32_t chunk = Chunks::holding(first);
    const std::uint32_t within = first - Chunks::start(chunk);
    const auto count = std::min<std::size_t>({end - first, Chunks::length(chunk) - within, buffer.size()});
    const std::uint64_t offset = header_.section<Record>().chunk_offset.at(chunk);
    if (offset == 0) refuse_ledger();
    read_exactly(buffer.data(), count * sizeof(Record), offset + within * sizeof(Record));
    for (std::size_t i = 0; i < count; ++i) visit(first++, buffer[i]);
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
