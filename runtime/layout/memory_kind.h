// The kinds of memory that are counted apart, each with one row. The values are stored in job files: append only.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace memtrace {

enum class MemoryKind : std::uint8_t { heap, mapped, pinned, device, managed, mpi_object, pool, shared };

struct KindFacts {
  enum class Counts : std::uint8_t { bytes, objects };          // an object counts as one byte
  enum class Home : std::uint8_t { host, device, other_kind };  // the last lies inside memory that is counted already

  const char* name;
  Home home;
  Counts counts = Counts::bytes;
};

inline constexpr std::array kKindFacts{
    KindFacts{"heap", KindFacts::Home::host},
    KindFacts{"mapped", KindFacts::Home::host},
    KindFacts{"pinned", KindFacts::Home::host},
    KindFacts{"device", KindFacts::Home::device},
    KindFacts{"managed", KindFacts::Home::device},
    KindFacts{"mpi_object", KindFacts::Home::host, KindFacts::Counts::objects},
    KindFacts{"pool", KindFacts::Home::other_kind},
    KindFacts{"shared", KindFacts::Home::host},  // a mapped file in RAM
};
constexpr std::size_t kMemoryKinds = kKindFacts.size();

inline constexpr auto kMemoryKindNames = [] {
  std::array<const char*, kMemoryKinds> names{};
  for (std::size_t kind = 0; kind < kMemoryKinds; ++kind) names[kind] = kKindFacts[kind].name;
  return names;
}();
constexpr const auto& names_of(MemoryKind /*any*/) { return kMemoryKindNames; }

constexpr std::size_t index_of(MemoryKind kind) { return static_cast<std::size_t>(kind); }

constexpr bool is_on_device(MemoryKind kind) { return kKindFacts[index_of(kind)].home == KindFacts::Home::device; }
constexpr bool is_inside_another(MemoryKind kind) {
  return kKindFacts[index_of(kind)].home == KindFacts::Home::other_kind;
}
constexpr bool counts_objects(MemoryKind kind) {
  return kKindFacts[index_of(kind)].counts == KindFacts::Counts::objects;
}

}  // namespace memtrace
