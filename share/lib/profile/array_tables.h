// The rows of tables.h that say what a process's large arrays are called, what they hold, and where they lie.
#pragma once

#include "share/lib/profile/columns.h"

namespace memtrace {

constexpr Bytes kLeastArrayBytes = 512 << 10;

// The large blocks of one stack that have one name and size, when that stack held most. Or one static variable.
// A hash is 0 if all that it covers is zeros.
struct LargeArray {
  static constexpr const char* kTable = "arrays";
  static constexpr Summing kSumming{Summing::dropped};
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  std::string name{};  // of the variable that points to it, or that it is
  std::string path{};  // of a static variable's module
  std::int64_t blocks = 1;
  Bytes size = 0;  // of all its blocks
  std::optional<std::int64_t> sample_hash{};
  Bytes sampled = 0;
  std::optional<std::int64_t> whole_hash{};
  std::optional<Bytes> local{};  // resident on its rank's NUMA nodes, and on others, by a sample of its pages
  std::optional<Bytes> remote{};
  bool operator==(const LargeArray&) const = default;
  void columns(auto column) {
    column("stack", stack);
    column("kind", kind);
    column("name", name);
    column("path", path);
    column("blocks", blocks);
    column("size", size, kBytes);
    column("sample_hash", sample_hash);
    column("sampled", sampled, kBytes);
    column("whole_hash", whole_hash);
    column("local", local, kBytes);
    column("remote", remote, kBytes);
  }

  [[nodiscard]] bool is_static() const { return !path.empty(); }
};

// All the looks that an agent has had at a process's arrays and NUMA nodes.
struct Survey {
  static constexpr const char* kTable = "surveys";
  static constexpr Summing kSumming{Summing::dropped};
  std::int64_t count = 0;
  Duration cpu_s{};
  std::string problem{};     // why its memory could not be read
  std::string numa_nodes{};  // those that it ran on, as a list
  std::optional<Bytes> local{};
  std::optional<Bytes> remote{};
  bool operator==(const Survey&) const = default;
  void columns(auto column) {
    column("count", count);
    column("cpu_s", cpu_s);
    column("problem", problem);
    column("numa_nodes", numa_nodes);
    column("local", local, kBytes);
    column("remote", remote, kBytes);
  }
};

}  // namespace memtrace
