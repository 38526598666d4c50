// Reads the pages that a running process has written to. Unlike a scan for holders it stops nothing, pins no page and
// brings none back from swap, since nobody has asked for it.
#pragma once

#include <span>

#include "share/lib/proc/proc.h"

namespace memtrace::agent {

struct Extent {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  [[nodiscard]] std::uint64_t size() const { return end - start; }
  auto operator<=>(const Extent&) const = default;
};

class PrivatePages {
 public:
  static constexpr std::size_t kLongestRead = 64 << 10;

  explicit PrivatePages(const proc::ProcessProbe& process);

  [[nodiscard]] bool is_forbidden() const { return is_forbidden_; }

  enum class Found : std::uint8_t {
    nothing,   // no page was ever touched, and `into` is left as it was
    contents,  // with zeros for pages that were not
    others,    // the same, but some are a file's, shared, in swap or gone
  };
  Found read(std::uint64_t address, std::span<std::byte> into) const;

 private:
  os::Descriptor memory_;
  bool is_forbidden_;
  os::Descriptor page_map_;
};

}  // namespace memtrace::agent
