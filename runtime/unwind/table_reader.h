// Reads a module's unwind tables without leaving their pages resident.
#pragma once

#include <atomic>

#include "runtime/ledger/page_loan.h"

namespace memtrace::runtime::unwind {

// Copies of the pages that were read last, since a loan costs several system calls. All threads share them, and none
// ever waits: a copy that is being written is passed over. It lies in fresh pages, whose zeros are its empty state.
class PageCopies {
 public:
  static constexpr std::size_t kPageBytes = 4096;

  // False unless the page that has this key is here.
  bool read(std::uint64_t key, std::size_t offset, std::span<std::uint8_t> into) const;
  void keep(std::uint64_t key, const void* page);

  [[nodiscard]] std::size_t bytes() const { return (filled_ + 1) * kPageBytes; }

 private:
  static constexpr int kSlotBits = 8;
  // Most programs read few pages, and do with a quarter of the slots.
  static constexpr std::size_t kFewCopies = 2048;
  struct Label {
    std::atomic<std::uint64_t> version;  // odd while it is being written
    std::atomic<std::uint64_t> key;
  };

  [[nodiscard]] std::size_t slot_of(std::uint64_t key) const {
    return key * 0x9e37'79b9'7f4a'7c15 >> (64 - kSlotBits + (copies_ < kFewCopies ? 2 : 0));
  }

  std::array<std::array<std::uint8_t, kPageBytes>, 1 << kSlotBits> pages_;
  std::array<Label, 1 << kSlotBits> labels_;
  std::atomic<std::size_t> filled_;
  std::atomic<std::size_t> copies_;
};

// A place in the tables. Whatever lies outside the module reads as 0, and makes the reader fail.
class TableReader {
 public:
  TableReader(const LoadedModule& module, std::uintptr_t start, PageCopies& copies, std::uint32_t era)
      : module_(module), loan_(module, start), copies_(copies), era_(era), position_(start) {}

  [[nodiscard]] std::uintptr_t position() const { return position_; }
  void seek(std::uintptr_t address) { position_ = address; }
  PageLoan& loan() { return loan_; }

  [[nodiscard]] bool has_failed() const { return has_failed_; }
  void fail() { has_failed_ = true; }

  template <typename Number>
  Number take() {
    Number number{};
    take({reinterpret_cast<std::uint8_t*>(&number), sizeof number});
    return number;
  }
  std::uint64_t take_unsigned() { return take_leb128(false); }
  std::int64_t take_signed() { return static_cast<std::int64_t>(take_leb128(true)); }
  // In one of the DW_EH_PE encodings.
  std::uintptr_t take_pointer(std::uint8_t encoding);

 private:
  void take(std::span<std::uint8_t> into);
  std::uint64_t take_leb128(bool is_signed);

  const LoadedModule& module_;
  PageLoan loan_;
  PageCopies& copies_;
  std::uint32_t era_;
  std::uintptr_t position_;
  bool has_failed_ = false;
};

}  // namespace memtrace::runtime::unwind
