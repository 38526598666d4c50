// Resident bytes by owner, at one reading.
#pragma once

#include <map>

#include "share/lib/profile/tables.h"

namespace memtrace::agent {

// See Owner.
struct OwnerKey {
  OwnerKind owner = OwnerKind::unknown;
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  std::string label{};
  std::string path{};
  bool is_shared = false;  // a site's pages in a shared segment
  auto operator<=>(const OwnerKey&) const = default;
};

struct Held {
  Bytes resident = 0;
  Bytes requested = 0;       // by a site
  bool is_measured = false;  // a site's pages were looked up, rather than taken to be resident
  std::int64_t count = 0;
  std::int64_t in_use = 0;
  std::string example{};           // of files in RAM
  FrameId pinned_by = kRootFrame;  // the allocator's holes

  void add(const Held& more) {
    if (more.resident > resident) std::tie(example, pinned_by) = std::tie(more.example, more.pinned_by);
    resident += more.resident;
    requested += more.requested;
    is_measured |= more.is_measured;
    count += more.count;
    in_use += more.in_use;
  }
};

using Account = std::map<OwnerKey, Held>;

inline Bytes need_of(const Account& account) {
  Bytes need = 0;
  for (const auto& [key, held] : account) need += is_needed(key.owner) ? held.resident : 0;
  return need;
}

// Takes `bytes` off the owners that pass the test, in proportion, or all that they have. Returns what it took.
template <typename Test>
Bytes take_off(Account& account, Bytes bytes, Test test) {
  Bytes left = 0;
  for (const auto& [key, held] : account) left += test(key) ? held.resident : 0;
  const Bytes taken = bytes = std::clamp<Bytes>(bytes, 0, left);
  for (auto& [key, held] : account) {
    if (!test(key) || held.resident == 0) continue;
    const auto part = static_cast<Bytes>(static_cast<__int128_t>(bytes) * held.resident / left);
    left -= held.resident;
    bytes -= part;
    held.resident -= part;
  }
  return taken;
}

}  // namespace memtrace::agent
