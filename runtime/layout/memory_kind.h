// The kinds of memory that are counted apart. The values are stored in job files: append only.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace memtrace {

// An mpi_object counts as one byte. A pool's block lies inside memory of another kind. `shared` is a mapped file in
// RAM.
enum class MemoryKind : std::uint8_t { heap, mapped, pinned, device, managed, mpi_object, pool, shared };

inline constexpr std::array kMemoryKindNames{"heap",    "mapped",     "pinned", "device",
                                             "managed", "mpi_object", "pool",   "shared"};
constexpr std::size_t kMemoryKinds = kMemoryKindNames.size();

constexpr std::size_t index_of(MemoryKind kind) { return static_cast<std::size_t>(kind); }

constexpr bool is_on_device(MemoryKind kind) { return kind == MemoryKind::device || kind == MemoryKind::managed; }

}  // namespace memtrace
