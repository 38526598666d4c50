// Reads another process's memory, and leaves its pages as they are.
#pragma once

#include <functional>
#include <span>

#include "share/lib/os/descriptor.h"

namespace memtrace::agent::holders {

using Address = std::uint64_t;
constexpr Address kWord = sizeof(Address);

struct Span {
  Address start = 0;
  Address end = 0;

  [[nodiscard]] Address size() const { return end - start; }
  [[nodiscard]] bool has(Address address) const { return address >= start && address < end; }
};

// A copy of some whole pages. Those that were never touched are zeros.
struct Window : Span {
  Address* words = nullptr;

  [[nodiscard]] Address& at(Address address) const { return words[(address - start) / kWord]; }
};

class RemoteMemory {
 public:
  // Throws UserError if the process may not be read.
  explicit RemoteMemory(int pid);

  [[nodiscard]] bool read(Address address, void* into, std::size_t bytes) const;

  // Zero if it cannot be read.
  template <typename Value = Address>
  [[nodiscard]] Value get(Address address) const {
    Value value{};
    return read(address, &value, sizeof value) ? value : Value{};
  }

  // Calls `visit` with each window of the span that has a page in RAM or in swap, and touches no other page.
  // False if one of them could not be read.
  bool read_touched(Span span, const std::function<void(const Window&)>& visit);

  // By `read_touched`.
  [[nodiscard]] std::int64_t bytes_read() const { return bytes_read_; }

 private:
  bool fill(const Window& window, std::span<const std::uint64_t> pages);

  int pid_;
  os::Descriptor memory_;
  os::Descriptor page_map_;
  Address* buffer_;  // aligned as the pages are, or some processors copy several times slower
  std::int64_t bytes_read_ = 0;
};

}  // namespace memtrace::agent::holders
