// The mapped file behind a ledger. It keeps no descriptor, since the program may close any,
// and reserves each page before use, since a full tmpfs would otherwise kill the program with SIGBUS.
#pragma once

#include <array>
#include <cstddef>

#include "runtime/layout/ledger_layout.h"
#include "runtime/ledger/kernel.h"

namespace memtrace::runtime {

// Pages that threads use without the lock stay mapped in a forked child, since a signal handler may fork at any point
// of that use. They are never unmapped, for the same reason: empty ones take their place.
enum class Access : std::uint8_t { locked, unlocked };

class LedgerFile {
 public:
  [[nodiscard]] bool create(const char* folder);

  // New zeroed pages at the end of the file, or null.
  [[nodiscard]] void* extend(std::size_t bytes, std::uint64_t& offset, Access access = Access::locked);

  // Lets go of the file. Threads read the header without the lock, so empty pages take its place.
  void close();

  [[nodiscard]] layout::Header& header() const { return *header_; }
  [[nodiscard]] std::size_t bytes() const { return size_; }

 private:
  std::array<char, 512> path_{};
  layout::Header* header_ = nullptr;
  std::size_t size_ = 0;
  std::int64_t retry_at_ns_ = 0;
};

// The writer's view of one section.
template <typename Record, Access kAccess = Access::locked>
class SectionWriter {
  using Chunks = layout::Chunks<Record>;

 public:
  Record& operator[](std::uint32_t index) const {
    const std::uint32_t chunk = Chunks::holding(index);
    return chunks_[chunk][index - Chunks::start(chunk)];
  }

  // The new record's index, or -1 if there is no room.
  std::int32_t append(LedgerFile& file, const Record& record) {
    layout::Section& section = file.header().section<Record>();
    if (count_ == layout::kMostRecords<Record>) return -1;
    const std::uint32_t chunk = Chunks::holding(count_);
    if (chunks_[chunk] == nullptr) {
      void* pages = file.extend(Chunks::length(chunk) * sizeof(Record), section.chunk_offset[chunk], kAccess);
      if (pages == nullptr) return -1;
      chunks_[chunk] = static_cast<Record*>(pages);
    }
    (*this)[count_] = record;
    file.header().own_now.file += sizeof record;
    __atomic_store_n(&section.count, count_ + 1, __ATOMIC_RELEASE);
    return static_cast<std::int32_t>(count_++);
  }

  // For records that only the agent reads. Their pages stay in the file, and leave the program's RSS.
  std::int32_t hand_over(LedgerFile& file, const Record& record) {
    constexpr std::uint32_t kAtOnce = (128 << 10) / sizeof(Record);
    const std::int32_t index = append(file, record);
    if (index < 0 || count_ % kAtOnce != 0) return index;
    for (std::uint32_t chunk = Chunks::holding(count_ - kAtOnce); chunk <= Chunks::holding(index); ++chunk)
      syscall(SYS_madvise, chunks_[chunk], Chunks::length(chunk) * sizeof(Record), MADV_DONTNEED);
    file.header().own_now.file -= kAtOnce * sizeof(Record);
    return index;
  }

  [[nodiscard]] std::uint32_t size() const { return count_; }

  void close() {
    const auto let_go = kAccess == Access::locked ? kernel::unmap : kernel::blank;
    for (std::uint32_t chunk = 0; chunk < chunks_.size() && chunks_[chunk] != nullptr; ++chunk) {
      let_go(chunks_[chunk], Chunks::length(chunk) * sizeof(Record));
    }
    *this = {};
  }

 private:
  std::array<Record*, layout::Section::kChunks> chunks_{};
  std::uint32_t count_ = 0;  // a private copy, as the program may scribble on the file
};

}  // namespace memtrace::runtime
